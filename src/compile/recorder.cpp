#include "compile/recorder.h"

#include <algorithm>
#include <exception>
#include <new>
#include <span>
#include <string_view>

#include "autograd/history.h"
#include "compile/at_exit.h"
#include "compile/passes.h"
#include "compile/trace.h"
#include "core/backlog.h"
#include "core/fail.h"
#include "core/tensor_impl.h"

namespace rushlight::tracing {
namespace {

constexpr const char* kReadsValue = "reads the value of a tensor";
constexpr const char* kLeavesFunction =
    "runs a backward pass through operators that were called outside it";

/// The bits of a tensor's offset in bytes that an operator looks at.
std::int64_t offset_bits_of(const Call& call) {
  const std::string_view name = call.info.name;
  if (name.starts_with("as_strided") || name == "set_") return -1;
  const bool changes_dtype =
      name == "view" && call.info.parameters.back().type == ParameterType::DType;
  return changes_dtype || name == "view_as_complex" ? 15 : 0;
}

/// Throws only for a lack of memory.
std::optional<Obstacle> obstacle_in(FunctionRef<void()> action) {
  try {
    action();
    return std::nullopt;
  } catch (const Obstacle& obstacle) {
    return obstacle;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const OutOfMemoryError&) {
    throw;
  } catch (const std::exception& error) {
    return text("could not be traced ({})", error.what());
  }
}

}  // namespace

Recorder::Recorder(detail::Invocation& invocation)
    : invocation_(invocation),
      first_node_(autograd::GraphNode::next_sequence_number()),
      outside_(invocation.tensors()),
      outer_observer_(thread_modes.observer) {
  for (const Tensor& stand_in : outside_.stand_ins()) handles_.insert(&TensorImpl::of(stand_in));
  thread_modes.observer = this;
  thread_modes.trace_hook = this;
}

Recorder::~Recorder() {
  thread_modes.observer = outer_observer_;
  thread_modes.trace_hook = nullptr;
  try {
    std::vector<Tensor> none;
    outside_.dismiss_stand_ins(none);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): only after another error.
  }
}

Recorder* Recorder::active() {
  auto* recorder = static_cast<Recorder*>(trace_hook());
  return recorder != nullptr && !recorder->obstacle_ && !recorder->is_paused_ ? recorder : nullptr;
}

void Recorder::attempt(FunctionRef<void()> action) noexcept {
  if (obstacle_ || is_paused_) return;
  // Paused, it still hears of what is freed.
  is_paused_ = true;
  try {
    obstacle_ = obstacle_in(action);
    if (obstacle_) location_ = invocation_.location();
  } catch (const std::exception&) {
    if (!obstacle_) obstacle_ = lack_of_memory_;
  }
  is_paused_ = false;
}

void Recorder::notice(const Tensor& tensor) {
  if (!tensor.defined()) return;
  if (tensor.layout() != kStrided) throw Obstacle{"uses a sparse tensor"};
  if (!handles_.contains(&TensorImpl::of(tensor))) outside_.capture(tensor);
}

void Recorder::guard_form(const Tensor& tensor) {
  attempt([&] {
    // The language's own tracer looks at the arguments, which are guarded anyway.
    if (!outside_.is_argument(tensor)) notice(tensor);
  });
}

void Recorder::guard_offset(const Tensor& tensor) {
  attempt([&] {
    notice(tensor);
    if (!allocations_.buffer_of(tensor)) needs_.offset_bits = -1;
  });
}

void Recorder::notice_arguments(const Call& call) {
  for (std::size_t position = 0; position < call.info.parameters.size(); ++position) {
    for (const Tensor& tensor : call.tensors(position)) {
      if (!tensor.defined()) continue;
      notice(tensor);
      if (!allocations_.buffer_of(tensor)) {
        if (std::string_view(call.info.name) == "_whole_storage")
          throw Obstacle{"uses the storage of a tensor from outside"};
        needs_.offset_bits |= offset_bits_of(call);
      } else if (call.info.invoke != nullptr) {
        // What the host has put there must be copied before the operator's own steps.
        allocations_.view_of(tensor);
      }
    }
  }
}

void Recorder::enter(const Call& call) {
  if (outer_observer_ != nullptr) outer_observer_->enter(call);
  attempt([&] {
    notice_arguments(call);
    frames_.push_back({&call.info, thread_modes, std::uncaught_exceptions(), program_.steps.size(),
                       writes_.size(), program_.buffers.size()});
  });
}

void Recorder::leave(const Call& call, ArrayRef<const Tensor*> results) noexcept {
  try {
    if (call.info.form == CallForm::Inplace) outside_.share_histories();
  } catch (...) {
    failure_ = std::current_exception();
  }
  attempt([&] {
    const Frame frame = frames_.back();
    frames_.pop_back();
    if (!frames_.empty()) frames_.back().needs_host |= frame.needs_host;
    for (const Tensor* result : results) notice(*result);
    if (!frame.is_whole) return;
    if (std::uncaught_exceptions() > frame.exceptions)
      throw Obstacle{"catches an operator's error"};
    if (!modes_.are_shared_ones_current()) throw Obstacle{"changes a default dtype or precision"};
    replace_steps(frame, call, results);
  });
  if (outer_observer_ != nullptr) outer_observer_->leave(call, results);
}

WholeCall::Argument Recorder::describe_argument(const Frame& frame, const Tensor& tensor,
                                                ArrayRef<const Tensor*> returned) {
  if (!tensor.defined()) return {};
  const View view = allocations_.view_of(tensor);
  if (!view.place) return {view};
  const Access access{*view.place, view.geometry.bytes(), true};
  const bool is_written =
      std::ranges::any_of(returned,
                          [&](const Tensor* result) { return result->is_same(tensor); }) ||
      std::ranges::any_of(std::span(writes_).subspan(frame.writes),
                          [&](const Access& write) { return write.overlaps(access); });
  return {view, is_written};
}

WholeCall::Result Recorder::describe_result(const Frame& frame, const Tensor& tensor,
                                            BufferId buffer) {
  const Buffer& own = program_.buffers[buffer];
  const std::int64_t bytes = own.bytes;
  const auto ordinal = std::ranges::count_if(
      std::span(program_.buffers).subspan(frame.buffers, buffer - frame.buffers),
      [&](const Buffer& other) {
        return other.role == own.role && other.device == own.device && other.bytes == bytes;
      });
  return {allocations_.view_of(tensor), bytes, byte_offset(tensor), static_cast<int>(ordinal)};
}

void Recorder::replace_steps(const Frame& frame, const Call& call,
                             ArrayRef<const Tensor*> results) {
  const std::size_t buffer_count = program_.buffers.size();
  std::unordered_set<BufferId> outputs;
  const auto add_output = [&](BufferId buffer) {
    allocations_.mark_written(buffer, /*varies=*/true);
    outputs.insert(buffer);
  };
  ArrayRef<const Tensor*> returned;
  if (call.info.form != CallForm::Functional) returned = std::exchange(results, {});

  WholeCall whole{.call = BoxedCall(call), .modes = frame.modes, .needs_host = frame.needs_host};
  for (Tensor& slot : whole.call.tensors()) {
    const WholeCall::Argument& argument = whole.arguments.emplace_back(
        describe_argument(frame, std::exchange(slot, Tensor()), returned));
    if (argument.is_written) add_output(argument.view->place->buffer);
  }
  for (const Tensor* tensor : results) {
    const std::optional<BufferId> buffer =
        tensor->defined() ? allocations_.buffer_of(*tensor) : std::nullopt;
    const bool is_new = buffer && *buffer >= frame.buffers;
    if (is_new) add_output(*buffer);
    whole.results.push_back(is_new ? describe_result(frame, *tensor, *buffer)
                                   : WholeCall::Result());
  }
  for (auto id = static_cast<BufferId>(frame.buffers); id < buffer_count; ++id) {
    if (!outputs.contains(id)) allocations_.hide(id);
    // The step that copied it goes with the others.
    program_.buffers[id].starts_as.reset();
  }

  program_.steps.erase(program_.steps.begin() + static_cast<std::ptrdiff_t>(frame.steps),
                       program_.steps.end());
  program_.steps.emplace_back(std::move(whole));
  for (const Access& access : accesses_of(program_.steps.back())) {
    if (access.writes) writes_.push_back(access);
  }
}

void Recorder::memory_changed(Device device, std::int64_t bytes) noexcept {
  if (outer_observer_ != nullptr) outer_observer_->memory_changed(device, bytes);
}

void Recorder::made(const Storage& storage) {
  attempt([&] { allocations_.add(storage); });
}

void Recorder::made(const TensorImpl& tensor) {
  attempt([&] { handles_.insert(&tensor); });
}

void Recorder::used(const Tensor& tensor) {
  attempt([&] { notice(tensor); });
}

void Recorder::written(const Tensor& tensor) {
  attempt([&] {
    const auto [geometry, place] = allocations_.view_of(tensor);
    if (place) writes_.push_back({*place, geometry.bytes(), true});
  });
}

void Recorder::add_pass(std::optional<Pass> pass) {
  if (!pass) {
    make_whole(false, "does work outside any operator");
    return;
  }
  const Accesses accesses = accesses_of(program_.steps.emplace_back(*std::move(pass)));
  const bool varies = std::ranges::any_of(
      accesses, [&](const Access& access) { return allocations_.varies(access.place.buffer); });
  for (const Access& access : accesses) {
    if (!access.writes) continue;
    allocations_.mark_written(access.place.buffer, varies);
    writes_.push_back(access);
  }
}

void Recorder::mapped(Device device, MapFunction function, const MapPlan& plan) {
  const auto place_of = [&](const std::byte* address) {
    return allocations_.place_of(device, address);
  };
  attempt([&] { add_pass(pass_of(device, function, plan, place_of)); });
}

void Recorder::reduced(Device device, Reduction reduction, const ReducePlan& plan) {
  const auto place_of = [&](const std::byte* address) {
    return allocations_.place_of(device, address);
  };
  attempt([&] { add_pass(pass_of(device, reduction, plan, place_of)); });
}

Recorder::Frame& Recorder::make_whole(bool needs_fixed_shapes, const char* otherwise) {
  const auto frame = std::find_if(frames_.rbegin(), frames_.rend(), [&](const Frame& each) {
    return each.info->invoke != nullptr && (each.info->has_fixed_shapes || !needs_fixed_shapes);
  });
  if (frame == frames_.rend()) {
    throw Obstacle{frames_.empty() ? otherwise
                                   : text("{} in {}", otherwise, frames_.front().info->name)};
  }
  frame->is_whole = true;
  return *frame;
}

void Recorder::worked() {
  attempt([&] { add_pass(std::nullopt); });
}

void Recorder::drew_random_numbers() {
  attempt(
      [&] { make_whole(false, "draws random numbers outside any operator").needs_host = true; });
}

bool Recorder::is_constant(const Tensor& tensor) {
  if (active() == nullptr) return true;
  const std::optional<BufferId> buffer = allocations_.buffer_of(tensor);
  return buffer && !allocations_.varies(*buffer);
}

void Recorder::exposed(const Tensor& tensor, Exposure exposure) {
  const bool is_harmless = exposure == Exposure::Values && is_constant(tensor);
  attempt([&] {
    if (exposure == Exposure::Values) {
      if (!is_harmless) make_whole(true, kReadsValue).needs_host = true;
    } else if ((frames_.empty() || !frames_.back().is_whole) &&
               !allocations_.lend_to_host(tensor)) {
      make_whole(true, kReadsValue);
    }
  });
}

void Recorder::obstructed(const char* what) {
  attempt([&] { throw Obstacle{what}; });
}

void Recorder::touches_grad(const Tensor& tensor) {
  attempt([&] {
    notice(tensor);
    if (const auto input = outside_.find(tensor)) outside_.watch_gradient(*input);
  });
}

void Recorder::touches_grad(const autograd::TensorState& state) {
  attempt([&] {
    if (const auto input = outside_.find(state)) return outside_.watch_gradient(*input);
    // The edge of a view may be made late, and lead straight to a base that was never seen.
    if (node_of(state.edge).sequence_number() < first_node_) throw Obstacle{kLeavesFunction};
  });
}

void Recorder::differentiates(const autograd::GraphNode& node) {
  attempt([&] {
    needs_.no_hooks = true;
    if (node.sequence_number() < first_node_ && !node.next_edges().empty())
      throw Obstacle{kLeavesFunction};
  });
}

void Recorder::run_untraced(const std::function<void(TensorList)>& work, TensorList tensors) {
  attempt([&] {
    for (const Tensor& tensor : tensors) notice(tensor);
    outside_.check_unmoved();
    handover_.pause(work, tensors);
  });
  {
    is_paused_ = true;
    // What it makes, such as an optimiser's state, must not be left unwritten by a later failure.
    const BacklogPause at_once;
    const AtExit resume([this] { is_paused_ = false; });
    work(tensors);
  }
  attempt([&] {
    if (outside_.accept_moves() && !first_move_) first_move_ = program_.steps.size();
    if (!outside_.replaced_gradients().empty())
      throw Obstacle{"replaces a grad in code that is not traced"};
  });
}

void Recorder::check_ending() {
  if (!modes_.are_current()) throw Obstacle{"leaves a mode changed, such as grad mode", true};
  if (!needs_.are_flags_unchanged())
    throw Obstacle{"changes a module's mode, or drops one that it used", true};
  // Later steps could mean the tensor's old memory or its new.
  for (std::size_t i = first_move_.value_or(program_.steps.size()); i < program_.steps.size();
       ++i) {
    for (const Access& access : accesses_of(program_.steps[i])) {
      if (program_.buffers[access.place.buffer].role != Buffer::Role::Outside) continue;
      throw Obstacle{"goes on after a step that gives tensors other memory", true};
    }
  }
  outside_.accept_changes();
  const auto is_hooked = [](const Outside::Seen& seen) {
    return seen.tensor.defined() && has_hooks(seen.tensor);
  };
  if (needs_.no_hooks && std::ranges::any_of(outside_.all(), is_hooked)) {
    throw Obstacle{"runs a backward pass that calls hooks"};
  }
}

void Recorder::check_nothing_escaped() {
  const auto any_escaped = [&] {
    return std::ranges::any_of(
        handles_, [&](const TensorImpl* handle) { return !handover_.accounts_for(handle); });
  };
  if (!any_escaped()) return;
  invocation_.collect_garbage();
  if (any_escaped()) throw Obstacle{"keeps a tensor that it does not return", true};
}

std::unique_ptr<Trace> Recorder::finish(std::vector<Tensor>& results) {
  if (failure_) std::rethrow_exception(failure_);
  attempt([&] {
    for (const Tensor& result : results) notice(result);
    check_ending();
    handover_.end(results, first_node_);
  });
  outside_.dismiss_stand_ins(results);
  std::unique_ptr<Trace> trace;
  attempt([&] {
    check_nothing_escaped();
    std::vector<Input> inputs = outside_.divide_memory(program_);
    trace =
        std::make_unique<Trace>(std::move(program_), std::move(inputs), needs_, handover_.take());
  });
  return trace;
}

}  // namespace rushlight::tracing
