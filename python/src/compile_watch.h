#pragma once

// Shows an `Observer` of rushlight/_compile/observer.py the functions that a traced call runs.

#include "errors.h"

namespace rushlight::python {

/// Is the thread's profiler during its lifetime, and passes all events on to the one before it.
class Watch {
 public:
  explicit Watch(nb::handle observer);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// Whether it gets the thread's events, which a debugger or another profiler may prevent.
  static bool sees_all();
  /// That of the calling thread, or None.
  static nb::object current_observer();

 private:
  static int on_event(PyObject* object, PyFrameObject* frame, int event, PyObject* argument);
  void observe(PyFrameObject* frame, int event, PyObject* argument);

  nb::object observer_;
  nb::object on_frame_;
  nb::object on_builtin_;
  Watch* outer_;
  Py_tracefunc other_profiler_;
  /// The collector is off meanwhile, or its callbacks and finalisers would pass for the function's.
  bool was_collecting_;
  bool installed_ = false;
  /// Nothing is shown until this frame returns.
  PyFrameObject* skipped_ = nullptr;
};

}  // namespace rushlight::python
