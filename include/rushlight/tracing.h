#pragma once

// What `compile` is made of, in any language. It may change in any release.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "rushlight/export.h"
#include "rushlight/tensor.h"

namespace rushlight {

/// How the calls of a compiled function went.
struct CompileStats {
  /// Calls that ran the function and recorded it.
  std::int64_t traces = 0;
  /// Calls that repeated a trace, and did not run the function.
  std::int64_t replays = 0;
  /// Calls that only ran the function.
  std::int64_t eager_calls = 0;
  /// The traces that it holds.
  std::int64_t cached = 0;
  /// The passes over memory in the trace that was used last, as recorded and as replayed.
  std::int64_t recorded_steps = 0;
  std::int64_t steps = 0;
};

namespace detail {

/// What a language knows of a traced call beside its tensors: the other arguments, what else the
/// function read, and how its result is put together.
class Circumstances {
 public:
  virtual ~Circumstances() = default;
};

/// One call of a compiled function. `TraceCache::call` ends it with `run_eagerly` or `deliver`.
class Invocation {
 public:
  struct Traced {
    /// Some may be undefined.
    std::vector<Tensor> results;
    std::shared_ptr<Circumstances> circumstances;
    /// If it is not empty, the function changed something that it also reads, and this completes
    /// "the function ...". It may do so only at first, so it is traced again a few times.
    std::string unsettled = {};
  };

  virtual ~Invocation() = default;

  /// The tensors among the arguments. All are defined.
  virtual TensorList tensors() const = 0;
  /// Whether all else is as it was in an earlier call.
  virtual bool fits(const Circumstances& earlier) = 0;

  virtual void run_eagerly() = 0;
  /// Runs the function with these in the places of `tensors()`, and keeps none of its tensors.
  virtual Traced run_traced(TensorList stand_ins) = 0;
  /// Puts the result together.
  virtual void deliver(const Circumstances& circumstances, std::vector<Tensor> results) = 0;

  /// Calls `work`, which needs no interpreter and is of about that many bytes.
  virtual void run_replay(std::int64_t /*bytes*/, const std::function<void()>& work) { work(); }
  /// Whether the tensor's wrapper, of which see binding.h, lives only because the tensor does.
  virtual bool is_wrapper_forgotten(const Tensor& /*tensor*/) const { return false; }
  /// Frees the tensors that only garbage refers to.
  virtual void collect_garbage() {}
  /// Where the running function is, as in "model.py:12", or nothing. It may be called from within
  /// an operator, and must not throw.
  virtual std::string location() = 0;
  /// Is called at most once for each function, after its call is complete.
  virtual void warn(const std::string& message) = 0;
};

/// The traces of one function. Many threads may use it at once.
class RUSHLIGHT_API TraceCache {
 public:
  TraceCache();
  TraceCache(const TraceCache&) = delete;
  TraceCache& operator=(const TraceCache&) = delete;
  ~TraceCache();

  /// Replays a trace that fits, or makes one, or runs the function as it is.
  void call(Invocation& invocation);
  void clear();
  CompileStats stats() const;
  /// For a garbage collector: visits those that nothing else holds.
  void visit(const std::function<void(const Circumstances&)>& visitor) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Whether the calling thread is being traced.
RUSHLIGHT_API bool is_tracing();

/// Ends the thread's trace, if it has one: the function goes on, and runs eagerly from now on.
/// `what` completes "the function ...".
RUSHLIGHT_API void stop_tracing(const std::string& what);

/// Calls `work` unseen by the thread's trace. Each replay calls it at the same point, with that
/// call's `tensors` and with every `grad` up to date. It may read and write those, and any tensor
/// from outside the function, but must not replace a `grad`. The trace keeps a copy of `work`.
RUSHLIGHT_API void run_untraced(const std::function<void(TensorList)>& work, TensorList tensors);

}  // namespace detail
}  // namespace rushlight
