#pragma once

// Giving up and taking the interpreter's lock, also while the interpreter shuts down.

#include <Python.h>

#include "rushlight/tensor.h"

namespace rushlight::python {

/// Lets other Python threads run during its lifetime.
class ReleasedGil {
 public:
  ReleasedGil() noexcept;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

  /// Whether any thread has one. The answer stays the same while the caller holds the lock.
  static bool anywhere();

 private:
  PyThreadState* state_;
};

/// Runs `work`, which must not touch Python objects, while other Python threads run.
template <class Work>
auto without_gil(const Work& work) {
  const ReleasedGil released;
  return work();
}

/// Work on this many elements ends sooner than another thread could make use of the lock, and
/// taking the lock back from one that tried would cost milliseconds.
inline constexpr std::int64_t kFewElements = 2048;

inline bool is_small_cpu(const Tensor& tensor) {
  return tensor.is_cpu() && tensor.numel() <= kFewElements;
}

/// Runs a pass over the tensor, without the lock unless the tensor is small and on the CPU.
template <class Work>
auto work_on(const Tensor& tensor, const Work& work) {
  return is_small_cpu(tensor) ? work() : without_gil(work);
}

/// These take a `PyObject*` and may be called on any thread, with or without the lock. Once the
/// interpreter shuts down they do nothing on threads that it does not know, so the object leaks.
void retain_object(void* object) noexcept;
void release_object(void* object) noexcept;

}  // namespace rushlight::python
