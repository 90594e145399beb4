#pragma once

// Python's indexing, in libtorch's spelling:
//
//   using namespace rushlight::indexing;
//   x.index({0, Slice(1, None, 2), None, Ellipsis, positions});  // x[0, 1::2, None, ...,
//   positions] x.index_put_({x < 0}, 0);                                    // x[x < 0] = 0
//
// The result is a view unless an index is a bool, a mask or a tensor of positions.

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "rushlight/export.h"
#include "rushlight/tensor.h"

namespace rushlight::indexing {

// NOLINTBEGIN(readability-identifier-naming): these are Python's names.
inline constexpr std::nullopt_t None = std::nullopt;

inline constexpr struct EllipsisIndexType {
} Ellipsis;
// NOLINTEND(readability-identifier-naming)

/// `start:stop:step`. The step must be positive.
class Slice {
 public:
  Slice(std::optional<std::int64_t> start = None, std::optional<std::int64_t> stop = None,
        std::optional<std::int64_t> step = None)
      : start_(start.value_or(0)),
        stop_(stop.value_or(std::numeric_limits<std::int64_t>::max())),
        step_(step.value_or(1)) {}

  std::int64_t start() const { return start_; }
  std::int64_t stop() const { return stop_; }
  std::int64_t step() const { return step_; }
  bool operator==(const Slice& other) const = default;

 private:
  std::int64_t start_;
  std::int64_t stop_;
  std::int64_t step_;
};

/// One of the items between the brackets.
class RUSHLIGHT_API TensorIndex {
 public:
  TensorIndex(std::nullopt_t /*none*/) : kind_(Kind::NewDim) {}
  TensorIndex(EllipsisIndexType /*ellipsis*/) : kind_(Kind::Dots) {}
  /// Throws unless the text is "...".
  TensorIndex(const char* ellipsis);
  template <std::integral T>
  TensorIndex(T value)
      : kind_(std::same_as<T, bool> ? Kind::Boolean : Kind::Integer),
        integer_(static_cast<std::int64_t>(value)) {}
  TensorIndex(Slice slice) : kind_(Kind::Slice), slice_(slice) {}
  /// Positions as int32 or int64, or a mask. It may be on the CPU whatever it indexes.
  TensorIndex(Tensor tensor) : kind_(Kind::Tensor), tensor_(std::move(tensor)) {}

  bool is_none() const { return kind_ == Kind::NewDim; }
  bool is_ellipsis() const { return kind_ == Kind::Dots; }
  bool is_integer() const { return kind_ == Kind::Integer; }
  bool is_boolean() const { return kind_ == Kind::Boolean; }
  bool is_slice() const { return kind_ == Kind::Slice; }
  bool is_tensor() const { return kind_ == Kind::Tensor; }

  std::int64_t integer() const { return integer_; }
  bool boolean() const { return integer_ != 0; }
  const Slice& slice() const { return slice_; }
  const Tensor& tensor() const { return tensor_; }

 private:
  enum class Kind : std::uint8_t { NewDim, Dots, Integer, Boolean, Slice, Tensor };

  Kind kind_;
  std::int64_t integer_ = 0;
  Slice slice_;
  Tensor tensor_;
};

}  // namespace rushlight::indexing
