#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "autograd/graph.h"
#include "compile/inputs.h"
#include "core/tensor_impl.h"

namespace rushlight::tracing {

/// The inputs of a function that is being traced, as they come to light.
///
/// The function gets stand-ins for its arguments: other handles to the same elements and history.
/// So a tensor that it has also captured is known as both.
class Outside {
 public:
  struct Seen {
    /// What the function works on.
    const Tensor& used() const { return stand_in.defined() ? stand_in : tensor; }

    /// Undefined only for a `grad`.
    Tensor tensor;
    /// Only for an argument, until the function has returned.
    Tensor stand_in;
    Input input;
    // As they were at first.
    autograd::Edge edge = {};
    std::uintptr_t address = 0;
    std::int64_t version = 0;
    /// Kept, so that its address means nothing else if the tensor is given other memory.
    std::optional<StorageRef> storage = std::nullopt;
    /// Where code that is not traced has left it.
    std::uintptr_t latest_address = 0;
  };

  explicit Outside(TensorList arguments);

  const std::vector<Seen>& all() const { return seen_; }
  std::vector<Tensor> stand_ins() const;
  /// Whether it is an argument itself, which the function does not get.
  bool is_argument(const Tensor& tensor) const;
  std::optional<std::size_t> find(const Tensor& tensor) const;
  std::optional<std::size_t> find(const autograd::Edge& edge) const;
  std::optional<std::size_t> find(const autograd::TensorState& state) const;
  /// An input in the same storage whose bytes include all of the tensor's.
  std::size_t anchor_of(const Tensor& tensor) const;

  std::size_t capture(const Tensor& tensor);
  void watch_gradient(std::size_t owner);
  /// Those that are defined now.
  std::vector<Tensor> watched_gradients() const;
  /// The inputs whose `grad` has been replaced since the last call, each with the new one.
  std::vector<std::pair<std::size_t, Tensor>> replaced_gradients();

  /// To be called around code that is not traced, which may give captured tensors other memory.
  void check_unmoved() const;
  /// Returns whether any has moved.
  bool accept_moves();

  /// Passes on to an argument and its stand-in any history that the other has gained.
  void share_histories();
  /// Gives the arguments all that was done to their stand-ins, and puts them back in `results`.
  void dismiss_stand_ins(std::vector<Tensor>& results);
  /// Throws if an input is no longer what it was, but for its values and an argument's history.
  void accept_changes();

  /// Makes a buffer of each set of inputs that overlap, and moves the steps' places from the
  /// buffers that stand for all memory of a device to those.
  std::vector<Input> divide_memory(Program& program) const;

 private:
  std::size_t add(Input input, const Tensor& tensor);

  std::vector<Seen> seen_;
  std::size_t argument_count_;
  std::unordered_map<const TensorImpl*, std::size_t> by_handle_;
  /// What the `grad` of each watched input held when it was last looked at.
  std::map<std::size_t, std::weak_ptr<Tensor>> gradients_;
};

}  // namespace rushlight::tracing
