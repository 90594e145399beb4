#include "gil.h"

#include <unistd.h>

#include <csignal>

#include "claims.h"

namespace rushlight::python {
namespace {

/// Guarded by the lock itself.
int released_count = 0;
constinit thread_local int own_released_count = 0;

bool can_take_gil() {
  return Py_IsInitialized() != 0 || PyGILState_GetThisThreadState() != nullptr;
}

}  // namespace

void park_thread() noexcept {
  while (true) pause();
}

PyGILState_STATE take_gil() noexcept { return run_or_park(PyGILState_Ensure); }

ReleasedGil::ReleasedGil() noexcept {
  ++released_count;
  ++own_released_count;
  state_ = PyEval_SaveThread();
}

ReleasedGil::~ReleasedGil() {
  run_or_park([this] { PyEval_RestoreThread(state_); });
  --own_released_count;
  --released_count;
}

bool ReleasedGil::anywhere() { return released_count != 0; }

void ReleasedGil::forget_other_threads() { released_count = own_released_count; }

void raise_if_interrupted() {
  if (Py_IsInitialized() == 0) return;
  const HeldGil lock;
  const nb::object signals = nb::steal(PyImport_GetModule(nb::str("_signal").ptr()));
  if (!signals || !signals.attr("getsignal")(SIGINT).is(signals.attr("default_int_handler")))
    return;
  if (PyOS_InterruptOccurred() == 0) return;
  PyErr_SetNone(PyExc_KeyboardInterrupt);
  throw nb::python_error();
}

void retain_object(void* object) noexcept {
  if (!can_take_gil()) return;
  const HeldGil lock;
  Py_INCREF(static_cast<PyObject*>(object));
}

void release_object(void* object) noexcept {
  if (!can_take_gil()) return;
  const HeldGil lock;
  auto* const released = static_cast<PyObject*>(object);
  if (Py_REFCNT(released) > 1) return Py_DecRef(released);
  // A finaliser may run.
  const Claim::Suspended suspended;
  run_or_park([released] { Py_DecRef(released); });
}

}  // namespace rushlight::python
