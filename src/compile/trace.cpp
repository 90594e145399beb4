#include "compile/trace.h"

#include <algorithm>

#include "autograd/history.h"
#include "compile/at_exit.h"
#include "compile/modes.h"
#include "compile/optimize.h"
#include "core/backlog.h"
#include "core/fail.h"

namespace rushlight::tracing {

Trace::Trace(Program program, std::vector<Input> inputs, Inputs::Needs needs, Deliveries deliveries)
    : inputs_(std::move(inputs), program.buffers, std::move(needs)),
      deliveries_(std::move(deliveries)),
      spent_gradients_(find_spent_gradients(program)),
      recorded_steps_(std::ssize(program.steps)),
      steps_(recorded_steps_),
      bases_(program.buffers.size()),
      storages_(program.buffers.size()),
      made_(deliveries_.recipes.size()) {
  for (BufferId id = 0; id < program.buffers.size(); ++id) {
    const Buffer& buffer = program.buffers[id];
    if (buffer.role == Buffer::Role::Lasting) lasting_.push_back({id, buffer.device, buffer.bytes});
  }
  program_ = std::move(program);
}

std::vector<std::size_t> Trace::find_spent_gradients(const Program& program) const {
  const std::span<const Input> inputs = inputs_.all();
  std::vector<bool> is_read(program.buffers.size());
  for (const Step& step : program.steps) {
    for (const Access& access : accesses_of(step)) is_read[access.place.buffer] = true;
  }
  for (const Recipe& recipe : deliveries_.recipes) {
    if (recipe.source != Recipe::Source::Input && recipe.source != Recipe::Source::InputMemory)
      continue;
    if (const auto& place = inputs[recipe.index].place) is_read[place->buffer] = true;
  }
  const auto& replaced = deliveries_.stops.front().gradients;
  std::vector<std::size_t> spent;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = inputs[i];
    const bool is_unread =
        input.source == Input::Source::Gradient && input.place && !is_read[input.place->buffer];
    if (is_unread && std::ranges::any_of(replaced, [&](const auto& change) {
          return change.first == input.index;
        })) {
      spent.push_back(i);
    }
  }
  return spent;
}

void Trace::prepare() {
  // If this throws, the trace is abandoned.
  std::optional<Program> program = std::exchange(program_, std::nullopt);
  optimize(*program);
  executor_.emplace(*std::move(program));
  try {
    bases_.resize(executor_->buffer_count());
  } catch (...) {
    executor_.reset();
    throw;
  }
  steps_.store(executor_->step_count(), std::memory_order_relaxed);
}

Trace::Outcome Trace::replay(detail::Invocation& invocation, std::vector<Tensor>& results) {
  if (is_busy_.exchange(true, std::memory_order_acquire)) return Outcome::Busy;
  const AtExit end_call([this] {
    inputs_.release();
    for (const Lasting& lasting : lasting_) storages_[lasting.buffer].reset();
    for (Tensor& tensor : made_) tensor = Tensor();
    is_busy_.store(false, std::memory_order_release);
  });
  if (inputs_.are_abandoned(invocation)) return Outcome::Abandoned;
  if (!inputs_.bind(invocation.tensors(), bases_)) return Outcome::Unfit;
  std::optional<BacklogScope> compiling;
  if (program_) {
    compiling.emplace();
    prepare();
  }
  if (!executor_) return Outcome::Abandoned;

  begin_call();
  invocation.run_replay(executor_->bytes(), [this] {
    executor_->run(bases_,
                   [this](const Pause& pause) { run_pause(deliveries_.stops[pause.number]); });
  });
  if (compiling) clear_backlog();
  results = deliver(deliveries_.stops.back());
  if (deliveries_.graph != nullptr) record_history();
  return Outcome::Replayed;
}

void Trace::begin_call() {
  for (const std::size_t id : deliveries_.differentiable) {
    if (deliveries_.recipes[id].source == Recipe::Source::Input)
      autograd::check_overwritable(make(id));
  }
  const std::span<const Input> inputs = inputs_.all();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].is_written) TensorImpl::of(*inputs_.tensor(i)).storage()->count_write();
    if (inputs[i].becomes_leaf) inputs_.tensor(i)->requires_grad_();
  }
  // Their memory can then hold the new ones.
  for (const std::size_t spent : spent_gradients_) {
    inputs_.tensor(inputs[spent].index)->set_grad(Tensor());
    inputs_.release_gradient(spent);
  }
  for (const auto& [buffer, device, bytes] : lasting_) {
    bases_[buffer] = storages_[buffer].emplace(Storage::allocate(device, bytes))->data();
  }
}

void Trace::run_pause(const Delivery& delivery) {
  const std::vector<Tensor> tensors = deliver(delivery);
  const ModesScope scope(delivery.modes);
  const BacklogPause at_once;
  delivery.work(tensors);
  if (!inputs_.bind_again(bases_)) {
    fail(
        "compile: an optimiser or scheduler changed the shape, dtype or device of a tensor that "
        "the function uses; expected it to change only values");
  }
}

Tensor Trace::make(RecipeId id) {
  if (!id) return {};
  if (made_[*id].defined()) return made_[*id];
  const Recipe& recipe = deliveries_.recipes[*id];
  const Geometry& geometry = recipe.geometry;
  Tensor tensor;
  switch (recipe.source) {
    case Recipe::Source::Input: return *inputs_.tensor(recipe.index);
    case Recipe::Source::InputMemory: {
      const Tensor& anchor = *inputs_.tensor(recipe.index);
      tensor = geometry.on(TensorImpl::of(anchor).storage(), byte_offset(anchor) + recipe.offset);
      break;
    }
    case Recipe::Source::Buffer:
      tensor = geometry.on(*storages_[recipe.index], recipe.offset);
      break;
    case Recipe::Source::Nothing:
      tensor = geometry.on(Storage::allocate(geometry.device, geometry.bytes()), 0);
      break;
  }
  TensorImpl& impl = TensorImpl::of(tensor);
  impl.counts_writes = recipe.counts_writes;
  if (recipe.base) {
    impl.set_base(make(recipe.base));
    impl.follows_base = recipe.follows_base;
  }
  return made_[*id] = std::move(tensor);
}

std::vector<Tensor> Trace::deliver(const Delivery& delivery) {
  for (const auto& [owner, gradient] : delivery.gradients)
    inputs_.tensor(owner)->set_grad(make(gradient));
  std::vector<Tensor> tensors;
  tensors.reserve(delivery.tensors.size());
  for (const RecipeId& id : delivery.tensors) tensors.push_back(make(id));
  return tensors;
}

void Trace::record_history() {
  std::vector<autograd::Edge> edges;
  for (const std::size_t input : deliveries_.graph->inputs())
    edges.push_back(autograd::edge_of(*inputs_.tensor(input)));
  std::vector<Tensor> saved;
  saved.reserve(deliveries_.saved.size());
  for (const std::size_t id : deliveries_.saved) saved.push_back(make(id));
  const auto node = deliveries_.graph->record(std::move(edges), std::move(saved));
  for (const std::size_t id : deliveries_.differentiable) {
    const Tensor tensor = make(id);
    const bool is_input = deliveries_.recipes[id].source == Recipe::Source::Input;
    (is_input ? autograd::rewrite_history : autograd::set_history)(tensor,
                                                                   node->add_output(tensor));
  }
}

}  // namespace rushlight::tracing
