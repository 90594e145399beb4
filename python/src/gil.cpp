#include "gil.h"

#include <unistd.h>

namespace rushlight::python {
namespace {

/// Guarded by the lock itself.
int released_count = 0;

/// Before 3.14, Python ends a daemon thread that asks for the lock during shutdown by unwinding its
/// stack, which would abort the process at the first `noexcept` frame. Such a thread sleeps here
/// until the process ends instead, as it does in later versions.
template <class Step>
void run_or_park(const Step& step) noexcept {
  try {
    step();
  } catch (...) {
    while (true) pause();
  }
}

template <class Step>
void with_gil(const Step& step) noexcept {
  if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) return;
  run_or_park([&] {
    const PyGILState_STATE state = PyGILState_Ensure();
    step();
    PyGILState_Release(state);
  });
}

}  // namespace

ReleasedGil::ReleasedGil() noexcept {
  ++released_count;
  state_ = PyEval_SaveThread();
}

ReleasedGil::~ReleasedGil() {
  run_or_park([this] { PyEval_RestoreThread(state_); });
  --released_count;
}

bool ReleasedGil::anywhere() { return released_count != 0; }

void retain_object(void* object) noexcept {
  with_gil([object] { Py_INCREF(static_cast<PyObject*>(object)); });
}

void release_object(void* object) noexcept {
  with_gil([object] { Py_DECREF(static_cast<PyObject*>(object)); });
}

}  // namespace rushlight::python
