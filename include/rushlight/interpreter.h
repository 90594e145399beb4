#pragma once

// What a binding needs in order to let go of its interpreter's lock while the library works. It may
// change in any release.

#include <cstdint>

#include "rushlight/export.h"
#include "rushlight/tensor.h"

namespace rushlight::detail {

/// What is about to change in a tensor that exists already, beside its values.
enum class Change : std::uint8_t {
  /// Its place in the graph, or that of its base.
  History,
  /// Which elements it stands for, and perhaps its history.
  Form,
  /// The same, and the memory moves that it shares with other tensors.
  Storage,
};

/// They are called on any thread, which holds no lock that one with the interpreter's could want.
struct InterpreterHooks {
  /// Keeps other threads away from the tensor until `end_change` is given the result.
  int (*begin_change)(const Tensor& tensor, Change change);
  void (*end_change)(int begun) noexcept;
  /// Throws if the user has asked to stop. Long work in the main thread calls it now and then.
  void (*check_interrupt)();
};

RUSHLIGHT_API void set_interpreter_hooks(InterpreterHooks hooks);

RUSHLIGHT_API bool have_one_storage(const Tensor& first, const Tensor& second);
/// False if writing the values of one can change neither the values nor the indices of the other.
RUSHLIGHT_API bool may_share_memory(const Tensor& first, const Tensor& second);

}  // namespace rushlight::detail
