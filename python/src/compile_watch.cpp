#include "compile_watch.h"

#include <utility>

#include "rushlight/tracing.h"

namespace rushlight::python {
namespace {

thread_local Watch* current = nullptr;

/// The profiler's object stays, so `sys.getprofile` gives what it gave before.
void set_profiler(Py_tracefunc function) {
  const nb::object object = nb::borrow(PyThreadState_Get()->c_profileobj);
  PyEval_SetProfile(function, object.ptr());
}

}  // namespace

Watch::Watch(nb::handle observer)
    : observer_(nb::borrow(observer)),
      on_frame_(observer.attr("on_frame")),
      on_builtin_(observer.attr("on_builtin")),
      outer_(std::exchange(current, this)),
      other_profiler_(PyThreadState_Get()->c_profilefunc),
      was_collecting_(PyGC_Disable() != 0) {
  if (other_profiler_ == on_event) {
    other_profiler_ = outer_->other_profiler_;
  } else {
    set_profiler(on_event);
    installed_ = true;
  }
}

Watch::~Watch() {
  current = outer_;
  if (was_collecting_) PyGC_Enable();
  if (installed_ && PyThreadState_Get()->c_profilefunc == on_event) set_profiler(other_profiler_);
}

bool Watch::sees_all() {
  const PyThreadState* thread = PyThreadState_Get();
  return thread->c_profilefunc == on_event && thread->tracing == 0;
}

nb::object Watch::current_observer() {
  return current == nullptr ? nb::none() : current->observer_;
}

int Watch::on_event(PyObject* object, PyFrameObject* frame, int event, PyObject* argument) {
  Watch* watch = current;
  if (watch == nullptr) return 0;
  try {
    watch->observe(frame, event, argument);
  } catch (...) {
    set_python_error();
    return -1;
  }
  const Py_tracefunc other = watch->other_profiler_;
  return other == nullptr ? 0 : other(object, frame, event, argument);
}

void Watch::observe(PyFrameObject* frame, int event, PyObject* argument) {
  if (skipped_ != nullptr) {
    if (event == PyTrace_RETURN && frame == skipped_) skipped_ = nullptr;
  } else if (event == PyTrace_CALL) {
    const nb::handle frame_object = reinterpret_cast<PyObject*>(frame);
    if (!nb::cast<bool>(on_frame_(frame_object, detail::is_tracing()))) skipped_ = frame;
  } else if (event == PyTrace_C_CALL && detail::is_tracing()) {
    on_builtin_(nb::handle(argument));
  }
}

}  // namespace rushlight::python
