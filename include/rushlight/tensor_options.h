#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

#include "rushlight/device.h"
#include "rushlight/devices.h"
#include "rushlight/dtype.h"
#include "rushlight/export.h"

namespace rushlight {

/// How a tensor's elements are stored: all of them, or some with their coordinates, by compressed
/// rows or by compressed columns.
enum class Layout : std::uint8_t { Strided, Sparse, SparseCsr, SparseCsc };
inline constexpr Layout kStrided = Layout::Strided;
inline constexpr Layout kSparse = Layout::Sparse;
inline constexpr Layout kSparseCsr = Layout::SparseCsr;
inline constexpr Layout kSparseCsc = Layout::SparseCsc;

/// Its name in Python, such as "sparse_coo".
RUSHLIGHT_API std::string_view to_string(Layout layout);

/// The order of a dense tensor's dimensions in memory. `Preserve` asks a copy for its source's.
enum class MemoryFormat : std::uint8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

/// The dtype, device and layout of a tensor to be made. A factory chooses those left out.
class TensorOptions {
 public:
  constexpr TensorOptions() = default;
  constexpr TensorOptions(ScalarType dtype) : dtype_(dtype) {}
  constexpr TensorOptions(Layout layout) : layout_(layout) {}

  template <std::convertible_to<Device> T>
  constexpr TensorOptions(const T& device) : device_(device) {}

  [[nodiscard]] constexpr TensorOptions dtype(std::optional<ScalarType> dtype) const {
    TensorOptions changed = *this;
    changed.dtype_ = dtype;
    return changed;
  }
  [[nodiscard]] constexpr TensorOptions device(std::optional<Device> device) const {
    TensorOptions changed = *this;
    changed.device_ = device;
    return changed;
  }
  [[nodiscard]] TensorOptions device(DeviceType type, int index) const {
    return device(Device(type, index));
  }
  [[nodiscard]] constexpr TensorOptions layout(std::optional<Layout> layout) const {
    TensorOptions changed = *this;
    changed.layout_ = layout;
    return changed;
  }

  [[nodiscard]] constexpr TensorOptions requires_grad(bool requires_grad) const {
    TensorOptions changed = *this;
    changed.requires_grad_ = requires_grad;
    return changed;
  }

  ScalarType dtype() const { return dtype_ ? *dtype_ : get_default_dtype(); }
  Device device() const { return device_ ? *device_ : get_default_device(); }
  constexpr Layout layout() const { return layout_.value_or(kStrided); }
  constexpr bool requires_grad() const { return requires_grad_; }

  constexpr std::optional<ScalarType> dtype_opt() const { return dtype_; }
  constexpr std::optional<Device> device_opt() const { return device_; }
  constexpr std::optional<Layout> layout_opt() const { return layout_; }

 private:
  std::optional<ScalarType> dtype_;
  std::optional<Device> device_;
  std::optional<Layout> layout_;
  bool requires_grad_ = false;
};

/// These start a chain such as `dtype(kDouble).device("cuda")`.
constexpr TensorOptions dtype(ScalarType dtype) { return dtype; }
constexpr TensorOptions device(Device device) { return device; }
constexpr TensorOptions requires_grad(bool requires_grad = true) {
  return TensorOptions().requires_grad(requires_grad);
}

}  // namespace rushlight
