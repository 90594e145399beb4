#include "gpu/kernels/fused_cost.h"

#include <algorithm>
#include <atomic>

#include "core/dtypes.h"
#include "generated/map_function.h"
#include "gpu/builder/trace.h"
#include "gpu/kernels/map_function.h"
#include "gpu/kernels/reducer.h"

namespace rushlight::gpu {
namespace {

/// No loop of a function that is not marked as costly takes 100 iterations.
constexpr int kLoopSize = 200;
/// What a term takes for each word of its state, and where the reducer is dear and has no shortcut.
constexpr int kWordSize = 3;
constexpr int kDearWordSize = 24;

/// The kinds of device on which functions differ much in length.
constexpr std::array<Limits, 3> kDevices = {{
    {.dialect = Dialect::Cuda, .float64 = true, .int64 = true, .fused_multiply_add = true},
    {.dialect = Dialect::Glsl, .float64 = true, .int64 = true, .fused_multiply_add = true},
    {.dialect = Dialect::Glsl, .float64 = true, .int64 = false, .fused_multiply_add = true},
}};

struct FunctionCost {
  std::uint16_t size = 0;
  std::uint16_t nested_loops = 0;
};

FunctionCost measure(MapFunction function, ScalarType compute, const Limits& limits) {
  const std::array<std::byte, kVectorBytes> argument = {};
  ir::Trace trace(limits, kGroupSize, argument);
  const Number input = decode(compute, argument_words(argument.data(), kVectorBytes));
  const std::size_t before = trace.program().nodes.size();
  apply_function(function,
                 std::vector(kMapSignatures[static_cast<std::size_t>(function)].inputs, input));

  FunctionCost cost = {.size = 1};
  std::vector<ir::Op> open;
  for (const ir::Node& node : std::span(trace.program().nodes).subspan(before)) {
    if (!ir::is_leaf(node.op)) ++cost.size;
    if (node.op == ir::Op::Loop) {
      cost.size += kLoopSize;
      cost.nested_loops += std::ranges::count(open, ir::Op::Loop);
    }
    if (node.op == ir::Op::Loop || node.op == ir::Op::If) open.push_back(node.op);
    if (node.op == ir::Op::End) open.pop_back();
  }
  return cost;
}

FunctionCost cost_of(MapFunction function, ScalarType compute, const Limits& limits) {
  static std::atomic<FunctionCost> known[kMapFunctionCount][kDTypeCount][kDevices.size()];
  const std::size_t device = limits.dialect == Dialect::Cuda ? 0 : limits.int64 ? 1 : 2;
  std::atomic<FunctionCost>& entry =
      known[static_cast<std::size_t>(function)][static_cast<std::size_t>(compute)][device];
  if (entry.load().size == 0) entry = measure(function, compute, kDevices[device]);
  return entry;
}

}  // namespace

FusedCost cost_of(const FusedGraph& graph, const Limits& limits) {
  FusedCost cost;
  cost.function_sizes.reserve(graph.nodes.size());
  for (const FusedGraph::Node& node : graph.nodes) {
    cost.function_sizes.push_back(0);
    const bool is_once_a_row = node.is_per_row && !graph.reductions.empty();
    if (!is_once_a_row && node.kind != FusedGraph::Kind::Constant) {
      cost.size += element_size(node.dtype) < 4 ? 4 : 1;
    }
    if (node.kind != FusedGraph::Kind::Apply || node.function == kCopyFunction) continue;
    const FunctionCost own = cost_of(node.function, node.compute, limits);
    if (!is_once_a_row) cost.function_sizes.back() = own.size;
    cost.size += cost.function_sizes.back();
    if (kMapSignatures[static_cast<std::size_t>(node.function)].costly || own.nested_loops > 0) {
      ++cost.costly_functions;
    }
  }
  for (const FusedGraph::Reduce& reduce : graph.reductions) {
    const ReducerTraits traits = traits_of(reduce.reduction, reduce.compute);
    const bool is_unrolled_dear = traits.is_dear && !traits.has_shortcut;
    cost.size += traits.state_words * (is_unrolled_dear ? kDearWordSize : kWordSize);
    cost.most_state_words = std::max(cost.most_state_words, traits.state_words);
    cost.state_words += traits.state_words;
    cost.has_dear_reducer |= traits.is_dear;
  }
  return cost;
}

}  // namespace rushlight::gpu
