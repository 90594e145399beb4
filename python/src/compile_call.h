#pragma once

// One call of a compiled Python function, as `TraceCache` sees it.

#include "compile_guards.h"
#include "compile_structure.h"
#include "overrides.h"
#include "rushlight/tracing.h"

namespace rushlight::python {

struct PythonCircumstances final : detail::Circumstances {
  int traverse(visitproc visit, void* arg) const;

  Structure arguments;
  /// The tensor arguments that must be these very objects, which the guards keep alive.
  std::vector<std::pair<std::size_t, const void*>> pinned;
  Guards guards;
  Structure result;
};

class PythonCall final : public detail::Invocation {
 public:
  /// `compiled` is the `Compiled` of rushlight/_compile/function.py that wraps `function`. The rest
  /// is as in a vectorcall.
  PythonCall(nb::handle compiled, nb::handle function, PyObject* const* values, std::size_t count,
             PyObject* keywords);

  /// What rules out a trace of these arguments and completes "the function ...", or null.
  const char* obstacle() const;
  /// Lets earlier calls of other threads finish that write the arguments, or wait for replays.
  void wait_for_turn() const;
  bool ran_eagerly() const { return ran_eagerly_; }
  nb::object take_result() { return std::move(result_); }

  TensorList tensors() const override { return parts_.tensors; }
  bool fits(const detail::Circumstances& earlier) override;
  void run_eagerly() override;
  Traced run_traced(TensorList stand_ins) override;
  void deliver(const detail::Circumstances& circumstances, std::vector<Tensor> results) override;
  void run_replay(std::int64_t bytes, const std::function<void()>& work) override;
  bool is_wrapper_forgotten(const Tensor& tensor) const override;
  void collect_garbage() override;
  std::string location() override;
  void warn(const std::string& message) override;

 private:
  nb::object call_with(const nb::list& values, nb::handle observer) const;
  Structure take_apart(nb::handle result, nb::handle observer, std::vector<Tensor>& tensors);

  nb::handle compiled_;
  nb::handle function_;
  PyObject* const* values_;
  std::size_t count_;
  PyObject* keywords_;
  Structure arguments_;
  Structure::Parts parts_;
  /// The result of this call, if it holds objects that no later one may return.
  nb::object unrepeatable_;
  nb::object result_;
  bool is_running_ = false;
  bool ran_eagerly_ = false;
};

}  // namespace rushlight::python
