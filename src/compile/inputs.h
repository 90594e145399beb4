#pragma once

// The tensors that come from outside a function, and the guards on them.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "compile/program.h"
#include "core/tensor_impl.h"
#include "rushlight/traced_flag.h"
#include "rushlight/tracing.h"

namespace rushlight::tracing {

/// What may change the work that is done on a tensor.
struct Form {
  explicit Form(const Tensor& tensor);
  bool describes(const Tensor& tensor) const;

  Geometry geometry;
  bool requires_grad;
  bool is_leaf;
  bool is_read_only;
  bool counts_writes;
  /// Whether it is a view that gains no history from its base.
  bool ignores_base;
};

/// What two tensors that overlap share beside memory, which decides where histories go.
enum class Kinship : std::uint8_t { None, Base, Identity };

Kinship kinship_of(const Tensor& first, const Tensor& second);

struct Input {
  enum class Source : std::uint8_t { Argument, Captured, Gradient };

  Source source;
  /// An argument's position, or the input whose `grad` it is.
  std::size_t index = 0;
  /// Shared by all traces, so that it shows when no one else has the tensor any more.
  std::shared_ptr<const Tensor> captured = nullptr;
  /// None for a `grad` that is undefined.
  std::optional<Form> form = std::nullopt;
  /// The first input that is the same tensor.
  std::size_t twin = 0;
  /// The earlier inputs that it overlaps.
  std::vector<std::pair<std::size_t, Kinship>> neighbours = {};
  /// None if it has no elements.
  std::optional<Place> place = std::nullopt;
  /// In its storage, in bytes.
  std::int64_t offset = 0;
  /// Whether the function raises its version.
  bool is_written = false;
  /// Whether the function makes it require grad, as one does that differentiates by an argument.
  bool becomes_leaf = false;
};

/// The base of a view, and any other tensor itself.
const TensorImpl* owner_of(const Tensor& tensor);

std::shared_ptr<const Tensor> share_captured(const Tensor& tensor);

/// Finds the inputs of one call, and checks that a trace holds for them.
class Inputs {
 public:
  struct Needs {
    /// The bits of each input's offset that the function depends on.
    std::int64_t offset_bits = 0;
    /// Whether it runs a backward pass, which would call hooks.
    bool no_hooks = false;
    /// The flags that it read, and what they were.
    std::map<std::shared_ptr<const detail::TracedFlag::State>, detail::TracedFlag::State> flags;

    bool are_flags_unchanged() const {
      return std::ranges::all_of(flags,
                                 [](const auto& flag) { return *flag.first == flag.second; });
    }
  };

  Inputs(std::vector<Input> inputs, std::span<const Buffer> buffers, Needs needs);

  std::span<const Input> all() const { return inputs_; }
  /// Whether a captured tensor has been dropped, or replaced in its variable.
  bool are_abandoned(const detail::Invocation& invocation) const;

  /// Sets the address of each outside buffer if the trace holds. They must be released either way.
  [[nodiscard]] bool bind(TensorList arguments, std::span<std::byte*> bases);
  /// The same for a call under way, after other code has had the chance to move its tensors.
  [[nodiscard]] bool bind_again(std::span<std::byte*> bases);
  /// That of the call that is bound. Null for a `grad` that is undefined or has been released.
  const Tensor* tensor(std::size_t input) const { return tensors_[input]; }
  void release_gradient(std::size_t input);
  void release();

 private:
  /// The bytes of an outside buffer that its inputs span.
  struct Region {
    BufferId buffer;
    Device device;
    std::int64_t begin;
    std::int64_t end;
  };

  const Tensor* find(std::size_t input, TensorList arguments);
  bool admits(const Input& input, const Tensor* tensor) const;
  bool are_apart(std::span<std::byte*> bases);

  std::vector<Input> inputs_;
  Needs needs_;
  /// By address, as of the last call.
  std::vector<Region> regions_;
  std::vector<const Tensor*> tensors_;
  std::vector<std::shared_ptr<Tensor>> gradients_;
};

/// Whether a backward pass that reaches the tensor would call something.
bool has_hooks(const Tensor& tensor);

}  // namespace rushlight::tracing
