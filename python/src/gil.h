#pragma once

// Giving up and taking the interpreter's lock, also while the interpreter shuts down.

#include <Python.h>

#include "errors.h"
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
  /// For a forked child.
  static void forget_other_threads();

 private:
  PyThreadState* state_;
};

/// Marks a binding whose function runs without the lock.
using Unlocked = nanobind::call_guard<ReleasedGil>;

/// Runs `work` while other Python threads run. It must touch no Python object, nor a tensor that
/// those can reach; claims.h has a form for that.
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

/// Takes the lock on any thread, whether or not that has it. `PyGILState_Release` undoes it.
PyGILState_STATE take_gil() noexcept;

class HeldGil {
 public:
  HeldGil() noexcept : state_(take_gil()) {}
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

/// Before 3.14, Python ends a daemon thread that asks for the lock during shutdown by unwinding its
/// stack, which would run destructors without the lock and abort the process at the first
/// `noexcept` frame. Such a thread sleeps here until the process ends, as it does in later
/// versions.
[[noreturn]] void park_thread() noexcept;

/// `step` calls into CPython, throws nothing, and has no object with a destructor.
template <class Step>
auto run_or_park(const Step& step) noexcept {
  try {
    return step();
  } catch (...) {
    park_thread();
  }
}

/// The same as `PyObject_Vectorcall`, for code that may run for long.
inline PyObject* vectorcall(PyObject* function, PyObject* const* values, std::size_t count,
                            PyObject* keywords) noexcept {
  return run_or_park([&] { return PyObject_Vectorcall(function, values, count, keywords); });
}

/// The same for arguments that are Python objects. It throws the function's error.
template <class... Objects>
nb::object call_python(nb::handle function, const Objects&... arguments) {
  PyObject* const values[] = {arguments.ptr()..., nullptr};
  return checked(vectorcall(function.ptr(), values, sizeof...(arguments), nullptr));
}

/// Throws `KeyboardInterrupt` after Ctrl-C. A program's own handler is left for later, since it
/// could do anything. The thread need not have the lock.
void raise_if_interrupted();

/// These take a `PyObject*` and may be called on any thread, with or without the lock. Once the
/// interpreter shuts down they do nothing on threads that it does not know, so the object leaks.
void retain_object(void* object) noexcept;
void release_object(void* object) noexcept;

}  // namespace rushlight::python
