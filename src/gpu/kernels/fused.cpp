// Turns a `FusedPlan` into launches that lack only their addresses.

#include "gpu/kernels/fused.h"

#include <algorithm>
#include <utility>

#include "core/tensors.h"
#include "gpu/kernels/fused_division.h"

namespace rushlight::gpu {
namespace {

using Access = FusedOperand::Access;
using Constants = std::vector<FusedArguments::Constant>;
using Kind = FusedPlan::Kind;

/// Separates a plan's structure from its numbers.
class GraphBuilder {
 public:
  explicit GraphBuilder(const FusedPlan& plan) {
    graph.nodes.reserve(plan.nodes.size());
    for (const FusedPlan::Node& node : plan.nodes) add(node);
    for (const auto [node, operand] : plan.stores) {
      bool is_per_row = true;
      for (std::size_t dim = 0; dim < plan.dims.size(); ++dim) {
        is_per_row &= !plan.dims[dim].reduced || plan.operands[operand].strides[dim] == 0;
      }
      graph.stores.push_back({static_cast<std::uint32_t>(operand), node, is_per_row});
    }
  }

  FusedGraph graph;
  Constants constants;

 private:
  void add(const FusedPlan::Node& given) {
    FusedGraph::Node node = {
        .kind = given.kind, .dtype = given.dtype, .is_per_row = given.is_per_row};
    if (given.kind == Kind::Apply) {
      node.function = given.function;
      node.compute = given.compute;
      for (const FusedPlan::NodeId input : given.inputs) {
        node.inputs[node.input_count++] = input;
        node.stage = std::max(node.stage, graph.nodes[input].stage);
      }
    } else if (given.kind == Kind::Reduce) {
      node.source = reduction_of(given);
      node.stage = node.source + 1;
      node.result = given.result;
    } else {
      node.source =
          given.kind == Kind::Constant ? add_constant(given.constant, given.dtype) : given.operand;
    }
    graph.nodes.push_back(node);
  }

  std::uint16_t add_constant(const Scalar& value, ScalarType dtype) {
    alignas(kVectorBytes) FusedArguments::Constant bits = {};
    value.store(bits.data(), dtype);
    constants.push_back(bits);
    return constants.size() - 1;
  }

  std::size_t reduction_of(const FusedPlan::Node& node) {
    for (std::size_t i = 0; i < graph.reductions.size(); ++i) {
      const FusedGraph::Reduce& known = graph.reductions[i];
      if (known.input == node.inputs[0] && known.reduction == node.reduction &&
          known.compute == node.compute && parameters_[i] == node.parameter) {
        return i;
      }
    }
    const ScalarType real = element_size(to_real(node.compute)) == 4 ? kFloat : kDouble;
    graph.reductions.push_back(
        {node.inputs[0], add_constant(node.parameter, real), node.reduction, node.compute});
    parameters_.push_back(node.parameter);
    return graph.reductions.size() - 1;
  }

  std::vector<double> parameters_;
};

/// Without a reduction no team meets, so what is stored once for each row has a launch of its own.
/// That comes last, since it may replace what the points load.
std::vector<FusedGraph> split_by_stores(FusedGraph graph) {
  std::vector<FusedGraph> graphs;
  const auto count = std::ranges::count(graph.stores, true, &FusedGraph::Store::is_per_row);
  if (graph.reductions.empty() && count != 0 && count != std::ssize(graph.stores)) {
    std::erase_if(graphs.emplace_back(graph).stores, [](auto store) { return store.is_per_row; });
    std::erase_if(graph.stores, [](auto store) { return !store.is_per_row; });
  }
  graphs.push_back(std::move(graph));
  return graphs;
}

class Launch {
 public:
  Launch(GpuBackend& backend, const FusedGraph& graph, const Constants& constants,
         const FusedDivision& division)
      : program_{graph, division.layout, division.operands},
        arguments_(division.operands.size(), constants),
        groups_(division.groups) {
    bind_sizes(division);
    for (std::size_t i = 0; i < division.operands.size(); ++i) {
      bind_operand(i, division.space.operands[i]);
    }
    aligned_ = &load(backend, program_);
  }

  void run(GpuBackend& backend, std::span<std::byte* const> addresses, void* states) const {
    FusedArguments arguments = arguments_;
    arguments.sizes().states = states;
    std::uintptr_t misaligned = 0;
    for (std::size_t i = 0; i < starts_.size(); ++i) {
      arguments.operand(i).origin = starts_[i].from(addresses[i]);
      misaligned |= starts_[i].from(addresses[i]) & starts_[i].alignment_mask;
    }
    backend.dispatch(misaligned == 0 ? *aligned_ : load_misaligned(backend, addresses), groups_,
                     arguments.bytes().data());
  }

 private:
  struct Start {
    /// In bytes, but for a position.
    std::uintptr_t offset;
    std::uintptr_t alignment_mask;

    std::uintptr_t from(const std::byte* address) const {
      return reinterpret_cast<std::uintptr_t>(address) + offset;
    }
  };

  void bind_sizes(const FusedDivision& division) {
    const FusedSpace& space = division.space;
    const FusedLayout& layout = division.layout;
    FusedArguments::Sizes& sizes = arguments_.sizes();
    for (std::size_t dim = 0; dim < space.sizes.size(); ++dim) {
      (dim < space.kept_rank ? sizes.kept.extents.sizes[dim]
                             : sizes.reduced.extents.sizes[dim - space.kept_rank]) =
          static_cast<std::uint32_t>(division.units(dim));
    }
    sizes.kept.points = space.rows();
    sizes.kept.units = divide_up(space.rows(), layout.kept_run());
    sizes.reduced.points = space.row_length();
    sizes.reduced.units = divide_up(space.row_length(), layout.reduced_run());
    sizes.columns = space.sizes[0];
    sizes.rows = space.sizes.size() > 1 ? space.sizes[1] : 1;
    sizes.runs_per_part = division.runs_per_part;
    sizes.parts = layout.reads_states ? space.row_length() : groups_.y;
  }

  void bind_operand(std::size_t index, const FusedSpace::Operand& operand) {
    std::ranges::copy(operand.strides, arguments_.operand(index).strides.steps.begin());
    const std::uintptr_t bytes = operand.is_memory() ? element_size(operand.encoding.dtype) : 1;
    const Access access = program_.operands[index].access;
    const bool moves_runs = access == Access::Run || access == Access::Dense;
    const std::uintptr_t run = program_.layout.run;
    starts_.push_back({operand.origin * bytes, moves_runs && run > 1 ? run * bytes - 1 : 0});
  }

  const LoadedKernel& load(GpuBackend& backend, const FusedProgram& program) const {
    static char kind;
    return backend.kernels().get(&kind, program.key(), [&] {
      return backend.load(program.layout.threads, arguments_.bytes(),
                          [&] { program.trace(arguments_); });
    });
  }

  /// The threads keep their points, so that addresses change no result.
  const LoadedKernel& load_misaligned(GpuBackend& backend,
                                      std::span<std::byte* const> addresses) const {
    FusedProgram program = program_;
    for (std::size_t i = 0; i < starts_.size(); ++i) {
      if ((starts_[i].from(addresses[i]) & starts_[i].alignment_mask) != 0) {
        program.operands[i].access = Access::Scattered;
      }
    }
    return load(backend, program);
  }

  FusedProgram program_;
  FusedArguments arguments_;
  Groups groups_;
  std::vector<Start> starts_;
  const LoadedKernel* aligned_ = nullptr;
};

class Launches final : public FusedKernel {
 public:
  Launches(GpuBackend& backend, const FusedPlan& plan) : backend_(backend) {
    GraphBuilder built(plan);
    graphs_ = split_by_stores(std::move(built.graph));
    for (const FusedGraph& graph : graphs_) {
      const FusedCost cost = cost_of(graph, backend.limits());
      space_of(plan, graph).for_each_piece([&](const FusedSpace& piece) {
        const FusedDivision division = divide(graph, cost, piece, backend.limits());
        launches_.emplace_back(backend, graph, built.constants, division);
        if (!division.layout.writes_states) return;
        launches_.emplace_back(backend, graph, built.constants,
                               divide_parts(division, cost, backend.limits()));
        state_words_ = std::max(state_words_, piece.rows() * division.groups.y * cost.state_words);
      });
    }
  }

  void run(std::span<std::byte* const> addresses) const override {
    if (state_words_ == 0) return run_with(addresses, nullptr);
    const Tensor states = allocate_tensor({state_words_}, kInt, backend_.device());
    run_with(addresses, elements_of(states).data);
  }

 private:
  void run_with(std::span<std::byte* const> addresses, void* states) const {
    for (const Launch& launch : launches_) launch.run(backend_, addresses, states);
  }

  GpuBackend& backend_;
  std::vector<FusedGraph> graphs_;
  std::vector<Launch> launches_;
  std::int64_t state_words_ = 0;
};

}  // namespace

bool can_fuse(const Limits& limits, const FusedPlan& plan) {
  const std::vector<FusedGraph> graphs = split_by_stores(GraphBuilder(plan).graph);
  return std::ranges::all_of(graphs, [&](const FusedGraph& graph) {
    FusedSpace space = space_of(plan, graph);
    if (!graph.reductions.empty() && (space.row_length() == 1 || !space.can_be_cut())) return false;
    return divide(graph, cost_of(graph, limits), std::move(space), limits).pays;
  });
}

std::unique_ptr<FusedKernel> fuse(GpuBackend& backend, const FusedPlan& plan) {
  return std::make_unique<Launches>(backend, plan);
}

}  // namespace rushlight::gpu
