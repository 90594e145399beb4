// The backward pass. It runs on the calling thread and keeps all its state in one object, so a hook
// or a custom function may start another, and so may other threads.

#include "autograd/engine.h"

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "autograd/accumulate.h"
#include "autograd/history.h"
#include "autograd/pass_streams.h"
#include "core/fail.h"
#include "core/interrupt.h"
#include "core/modes.h"
#include "core/trace_hook.h"
#include "rushlight/binding.h"
#include "rushlight/generated/functions.h"
#include "rushlight/profiler.h"

namespace rushlight::autograd {
namespace {

Tensor run_hooks(const GraphNode::Output& output, Tensor gradient) {
  output.hooks.for_each([&](const Hook& hook) {
    Tensor replacement = hook(gradient);
    if (!replacement.defined()) return;
    if (replacement.sizes() != output.sizes || replacement.dtype() != output.dtype ||
        replacement.device() != output.device) {
      fail("backward: a hook returned {} of shape {} on {}; expected {} of shape {} on {}",
           replacement.dtype(), replacement.sizes(), replacement.device(), output.dtype,
           output.sizes, output.device);
    }
    gradient = std::move(replacement);
  });
  return gradient;
}

void collect_and_tell(const GraphNode::Output& output, TensorState& state, Tensor gradient) {
  if (TraceHook* hook = trace_hook()) hook->touches_grad(state);
  collect(state, std::move(gradient));
  output.hooks_after_collection.for_each([](const Hook& hook) { hook(Tensor()); });
}

/// Lets the hooks before or after a node replace gradients: those that it takes, or `results`.
void run_node_hooks(GraphNode& node, tensor_list& gradients, tensor_list* results) {
  tensor_list& shown = results != nullptr ? *results : gradients;
  node.hooks(results != nullptr).for_each([&](const detail::NodeHook& hook) {
    std::optional<tensor_list> replacement = hook(shown, gradients);
    if (!replacement) return;
    const auto is_alike = [](const Tensor& given, const Tensor& old) {
      return !given.defined() || (old.defined() && given.sizes() == old.sizes() &&
                                  given.dtype() == old.dtype() && given.device() == old.device());
    };
    if (!std::ranges::equal(*replacement, shown, is_alike)) {
      fail("backward: a hook of {} gave {} gradients; expected {}, each like the one it replaces",
           node.name(), replacement->size(), shown.size());
    }
    shown = *std::move(replacement);
  });
}

class Pass {
 public:
  /// With `targets`, only what leads to them is run, and no `grad()` is changed.
  Pass(std::vector<Edge> roots, std::vector<Edge> targets)
      : roots_(std::move(roots)), targets_(std::move(targets)), captured_(targets_.size()) {
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      const GraphNode& node = node_of(targets_[i]);
      tasks_[&node].captures.push_back(i);
      if (i == 0 || node.sequence_number() < oldest_target_)
        oldest_target_ = node.sequence_number();
    }
    for (const Edge& root : roots_) explore(node_of(root));
  }

  /// Returns the targets' gradients.
  tensor_list run(tensor_list root_gradients, bool retain_graph) && {
    for (std::size_t i = 0; i < roots_.size(); ++i) {
      Task& task = tasks_.at(&node_of(roots_[i]));
      if (task.gradients.empty() && task.waits_for == 0) ready_.push(&task);
      deliver(roots_[i], task, std::move(root_gradients[i]));
    }
    while (!ready_.empty()) {
      check_interrupt();
      Task& task = *ready_.top();
      ready_.pop();
      std::optional<profiler::RecordFunction> profiled;
      if (is_any_thread_watched() && task.is_needed) profiled.emplace(task.node->name());
      execute(task, retain_graph);
    }
    streams_.finish(captured_);
    return std::move(captured_);
  }

 private:
  struct Task {
    /// Null until the node is found from a root.
    GraphNode* node = nullptr;
    /// The edges into it along which nothing has come yet.
    std::size_t waits_for = 0;
    /// Whether its gradients are of use: it is a target, or leads to one.
    bool is_needed = false;
    /// The positions among the targets of those that are its outputs.
    std::vector<std::size_t> captures;
    tensor_list gradients;
  };

  /// Going from the last operation to the first frees saved tensors soonest. Leaves come before
  /// all, so that their gradients do not pile up.
  struct RunsLater {
    static auto rank(const Task* task) {
      return std::pair(task->node->next_edges().empty(), task->node->sequence_number());
    }
    bool operator()(const Task* first, const Task* second) const {
      return rank(first) < rank(second);
    }
  };

  /// Depth first, with a stack of its own.
  void explore(GraphNode& root) {
    struct Visit {
      Task* task;
      std::size_t next_edge;
    };
    std::vector<Visit> path;
    const auto reach = [&](GraphNode& node) -> Task& {
      Task& task = tasks_[&node];
      if (task.node == nullptr) {
        task.node = &node;
        task.is_needed = targets_.empty() || !task.captures.empty();
        // Edges lead to older nodes, so the history before all targets need not be walked.
        if (node.sequence_number() >= oldest_target_) path.push_back({&task, 0});
      }
      return task;
    };

    reach(root);
    while (!path.empty()) {
      Task& task = *path.back().task;
      const std::size_t index = path.back().next_edge++;
      if (index == task.node->next_edges().size()) {
        path.pop_back();
        if (!path.empty()) path.back().task->is_needed |= task.is_needed;
      } else if (const Edge& edge = task.node->next_edges()[index]; edge.function != nullptr) {
        Task& next = reach(node_of(edge));
        ++next.waits_for;
        task.is_needed |= next.is_needed;
      }
    }
  }

  void deliver(const Edge& edge, Task& task, Tensor gradient) {
    task.gradients.resize(task.node->outputs().size());
    streams_.use(task.gradients[edge.input_nr]);
    if (gradient.defined()) add_to(task.gradients[edge.input_nr], std::move(gradient));
  }

  /// Shows a node's complete gradients to hooks, and keeps those that were asked for.
  void publish(const Task& task, tensor_list& gradients) {
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i].defined())
        gradients[i] = run_hooks(task.node->outputs()[i], std::move(gradients[i]));
    }
    run_node_hooks(*task.node, gradients, nullptr);
    const bool is_leaf = task.node->next_edges().empty();
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (!gradients[i].defined()) continue;
      const GraphNode::Output& output = task.node->outputs()[i];
      const std::shared_ptr<TensorState> collector =
          targets_.empty() ? output.collector.get().lock() : nullptr;
      if (collector != nullptr)
        collect_and_tell(output, *collector, is_leaf ? std::move(gradients[i]) : gradients[i]);
    }
    for (const std::size_t target : task.captures)
      captured_[target] = gradients[targets_[target].input_nr];
  }

  void execute(Task& task, bool retain_graph) {
    if (!task.is_needed) return;
    GraphNode& node = *task.node;
    tensor_list gradients = std::move(task.gradients);
    streams_.move_to(node, gradients);
    publish(task, gradients);

    const std::vector<Edge>& edges = node.next_edges();
    std::vector<bool> wanted(edges.size());
    for (std::size_t i = 0; i < edges.size(); ++i) {
      wanted[i] = edges[i].function != nullptr && tasks_.at(&node_of(edges[i])).is_needed;
    }
    if (!edges.empty() && std::find(wanted.begin(), wanted.end(), true) == wanted.end()) return;

    if (TraceHook* hook = trace_hook()) hook->differentiates(node);
    const bool has_gradient =
        std::any_of(gradients.begin(), gradients.end(), std::mem_fn(&Tensor::defined));
    // A hook must see this node's part alone.
    const bool is_watched = !node.hooks(true).empty();
    const auto take_so_far = [&](std::size_t i) {
      tensor_list& totals = tasks_.at(&node_of(edges[i])).gradients;
      if (totals.empty() || is_watched) return Tensor();
      streams_.use(totals[edges[i].input_nr]);
      return take_if_exclusive(totals[edges[i].input_nr]);
    };
    tensor_list results =
        has_gradient ? node.apply(gradients, wanted, take_so_far) : tensor_list(edges.size());
    if (!is_watched) gradients.clear();
    if (!retain_graph) node.release_saved();

    for (std::size_t i = 0; i < edges.size(); ++i) {
      if (wanted[i] && results[i].defined())
        results[i] = conform(std::move(results[i]), edges[i], node);
    }
    if (is_watched) run_node_hooks(node, gradients, &results);

    for (std::size_t i = 0; i < edges.size(); ++i) {
      if (!wanted[i]) continue;
      Task& next = tasks_.at(&node_of(edges[i]));
      deliver(edges[i], next, std::move(results[i]));
      if (--next.waits_for == 0) ready_.push(&next);
    }
  }

  /// These keep every node alive.
  std::vector<Edge> roots_;
  std::vector<Edge> targets_;
  std::uint64_t oldest_target_ = 0;
  tensor_list captured_;
  std::unordered_map<const GraphNode*, Task> tasks_;
  std::priority_queue<Task*, std::vector<Task*>, RunsLater> ready_;
  PassStreams streams_;
};

/// Formulas work in the dtypes that the forward pass chose.
class WithoutAutocast {
 public:
  WithoutAutocast() { std::swap(dtypes_, thread_modes.autocast_dtype); }
  WithoutAutocast(const WithoutAutocast&) = delete;
  WithoutAutocast& operator=(const WithoutAutocast&) = delete;
  ~WithoutAutocast() { std::swap(dtypes_, thread_modes.autocast_dtype); }

 private:
  decltype(ThreadModes::autocast_dtype) dtypes_ = {};
};

/// Spans a call of `backward`. The outermost in a thread holds what `after_backward` is given.
class Epilogue {
 public:
  Epilogue() {
    if (outermost_ == nullptr) outermost_ = this;
  }
  Epilogue(const Epilogue&) = delete;
  Epilogue& operator=(const Epilogue&) = delete;
  ~Epilogue() {
    if (outermost_ == this) outermost_ = nullptr;
  }

  static bool exists() { return outermost_ != nullptr; }

  static void add(std::function<void()> action) {
    outermost_->actions_.push_back(std::move(action));
  }

  void run() {
    while (!actions_.empty()) {
      for (const auto& action : std::exchange(actions_, {})) action();
    }
  }

 private:
  static inline thread_local Epilogue* outermost_ = nullptr;
  std::vector<std::function<void()>> actions_;
};

std::vector<Edge> edges_of(const tensor_list& tensors, const char* role) {
  std::vector<Edge> edges;
  for (const Tensor& tensor : tensors) {
    note_use(tensor);
    edges.push_back(edge_of(tensor));
    if (edges.back().function == nullptr) {
      fail(
          "element {} of {} does not require grad and does not have a grad_fn; expected one that "
          "does",
          edges.size() - 1, role);
    }
  }
  return edges;
}

Tensor root_gradient(const Tensor& root, const Tensor& given) {
  if (!given.defined()) {
    if (root.numel() != 1 || root.is_complex()) {
      fail("the output is {} of shape {}; grad can be implicitly created only for {}scalar outputs",
           root.dtype(), root.sizes(), root.numel() == 1 ? "real " : "");
    }
    return ones_like(root);
  }
  if (given.sizes() != root.sizes() || given.is_complex() != root.is_complex()) {
    fail<ShapeError>(
        "the gradient is {} of shape {}; expected it to match its output, {} of shape {}",
        given.dtype(), given.sizes(), root.dtype(), root.sizes());
  }
  return (root.layout() == kStrided ? given.to_dense(std::nullopt, false) : given).to(root);
}

tensor_list run_pass(const char* caller, const tensor_list& roots, const tensor_list& given,
                     const tensor_list& targets, bool retain_graph) {
  // Only the checks are named so: an error in a hook is that of the operator that it called.
  std::optional<detail::ErrorContext> context(std::in_place, caller);
  if (!given.empty() && given.size() != roots.size()) {
    fail("got {} gradients; expected {}, one for each output", given.size(), roots.size());
  }
  Pass pass(edges_of(roots, "tensors"), edges_of(targets, "inputs"));
  tensor_list gradients;
  for (std::size_t i = 0; i < roots.size(); ++i) {
    gradients.push_back(root_gradient(roots[i], given.empty() ? Tensor() : given[i]));
  }
  context.reset();
  const WithoutAutocast without_autocast;
  return std::move(pass).run(std::move(gradients), retain_graph);
}

}  // namespace

tensor_list run_backward(std::vector<Edge> roots, tensor_list gradients, std::vector<Edge> targets,
                         bool retain_graph) {
  return Pass(std::move(roots), std::move(targets)).run(std::move(gradients), retain_graph);
}

bool is_in_backward() { return Epilogue::exists(); }

void after_backward(std::function<void()> action) { Epilogue::add(std::move(action)); }

void backward(const tensor_list& tensors, const tensor_list& grad_tensors,
              std::optional<bool> retain_graph, bool create_graph, const tensor_list& inputs) {
  const AutoGradMode mode(create_graph);
  Epilogue epilogue;
  tensor_list gradients =
      run_pass("backward", tensors, grad_tensors, inputs, retain_graph.value_or(create_graph));
  std::unordered_set<const TensorState*> served;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    TensorState& state = *state_of(inputs[i]);
    if (!gradients[i].defined() || !served.insert(&state).second) continue;
    const Edge edge = edge_of(inputs[i]);
    collect_and_tell(output_of(edge), state, std::move(gradients[i]));
  }
  epilogue.run();
}

tensor_list grad(const tensor_list& outputs, const tensor_list& inputs,
                 const tensor_list& grad_outputs, std::optional<bool> retain_graph,
                 bool create_graph, bool allow_unused) {
  if (inputs.empty()) fail("autograd.grad: inputs is empty; expected at least one tensor");
  const AutoGradMode mode(create_graph);
  tensor_list gradients =
      run_pass("autograd.grad", outputs, grad_outputs, inputs, retain_graph.value_or(create_graph));
  for (std::size_t i = 0; i < gradients.size() && !allow_unused; ++i) {
    if (!gradients[i].defined()) {
      fail(
          "autograd.grad: input {} appears to not have been used in the graph; expected "
          "allow_unused=True if that is meant",
          i);
    }
  }
  return gradients;
}

}  // namespace rushlight::autograd

rushlight::detail::RemoveHook rushlight::detail::add_node_hook(autograd::Node& node, NodeHook hook,
                                                               bool after) {
  obstruct_trace("registers a hook for a gradient");
  return static_cast<autograd::GraphNode&>(node).hooks(after).add(std::move(hook));
}
