#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "compile/allocations.h"
#include "compile/handover.h"
#include "compile/modes.h"
#include "compile/obstacle.h"
#include "compile/outside.h"
#include "core/trace_hook.h"
#include "rushlight/tracing.h"

namespace rushlight::tracing {

class Trace;

/// Writes down what its thread does while it lives. The work is also done as usual, so at an
/// obstacle the recorder only has to stop, and the function goes on.
class Recorder final : public TraceHook, public CallObserver {
 public:
  explicit Recorder(detail::Invocation& invocation);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() override;

  /// That of the calling thread, if it is recording.
  static Recorder* active();

  std::vector<Tensor> stand_ins() const { return outside_.stand_ins(); }
  void guard(const std::shared_ptr<const detail::TracedFlag::State>& flag) {
    needs_.flags.emplace(flag, *flag);
  }
  void guard_form(const Tensor& tensor);
  void guard_offset(const Tensor& tensor);
  void run_untraced(const std::function<void(TensorList)>& work, TensorList tensors);
  /// Makes the results fit for the caller. Gives null if there was an obstacle.
  std::unique_ptr<Trace> finish(std::vector<Tensor>& results);

  const std::optional<Obstacle>& obstacle() const { return obstacle_; }
  /// Where the function was when it met that.
  const std::string& location() const { return location_; }

  void enter(const Call& call) override;
  void leave(const Call& call, ArrayRef<const Tensor*> results) noexcept override;
  void memory_changed(Device device, std::int64_t bytes) noexcept override;

  void made(const Storage& storage) override;
  void freed(const Storage& storage) noexcept override { allocations_.remove(storage); }
  void made(const TensorImpl& tensor) override;
  void freed(const TensorImpl& tensor) noexcept override { handles_.erase(&tensor); }
  void used(const Tensor& tensor) override;
  void written(const Tensor& tensor) override;
  void mapped(Device device, MapFunction function, const MapPlan& plan) override;
  void reduced(Device device, Reduction reduction, const ReducePlan& plan) override;
  void worked() override;
  void drew_random_numbers() override;
  bool is_constant(const Tensor& tensor) override;
  void exposed(const Tensor& tensor, Exposure exposure) override;
  void obstructed(const char* what) override;
  void touches_grad(const Tensor& tensor) override;
  void touches_grad(const autograd::TensorState& state) override;
  void differentiates(const autograd::GraphNode& node) override;

 private:
  /// An operator that is running.
  struct Frame {
    const OperatorInfo* info;
    ThreadModes modes;
    int exceptions;
    // How many of each there were when it began.
    std::size_t steps;
    std::size_t writes;
    std::size_t buffers;
    /// Whether a replay must call it, instead of repeating its steps.
    bool is_whole = false;
    bool needs_host = false;
  };

  /// Runs `action` unseen, unless the recorder has stopped or is paused. An obstacle stops it.
  void attempt(FunctionRef<void()> action) noexcept;
  void notice(const Tensor& tensor);
  void notice_arguments(const Call& call);
  void add_pass(std::optional<Pass> pass);
  /// Has a replay call the innermost running operator that can be called again, and has fixed
  /// shapes if those are needed. If there is none, `otherwise` is the obstacle.
  Frame& make_whole(bool needs_fixed_shapes, const char* otherwise);
  /// `returned` are the arguments that the operator gave back as its results.
  WholeCall::Argument describe_argument(const Frame& frame, const Tensor& tensor,
                                        ArrayRef<const Tensor*> returned);
  WholeCall::Result describe_result(const Frame& frame, const Tensor& tensor, BufferId buffer);
  /// Puts one call of the operator in place of the steps that it took.
  void replace_steps(const Frame& frame, const Call& call, ArrayRef<const Tensor*> results);
  void check_ending();
  void check_nothing_escaped();

  detail::Invocation& invocation_;
  Modes modes_;
  std::uint64_t first_node_;
  Program program_;
  Allocations allocations_{program_};
  Outside outside_;
  Handover handover_{program_, allocations_, outside_};
  Inputs::Needs needs_;

  std::vector<Frame> frames_;
  std::vector<Access> writes_;
  /// The live tensors that the function was given or has made.
  std::unordered_set<const TensorImpl*> handles_;
  /// How many steps there were when code that is not traced first moved an input.
  std::optional<std::size_t> first_move_;
  std::optional<Obstacle> obstacle_;
  std::string location_;
  /// Made beforehand, since there may be no memory for its text later.
  const Obstacle lack_of_memory_{"runs out of memory while it is traced", /*may_pass=*/true};
  /// An error that spoils the call's results, and could not be thrown where it arose.
  std::exception_ptr failure_;
  bool is_paused_ = false;

  Watching watching_;
  CallObserver* outer_observer_;
};

}  // namespace rushlight::tracing
