#include "gpu/kernels/fused_values.h"

#include <algorithm>
#include <utility>

#include "gpu/builder/warp_matrix.h"
#include "gpu/kernels/map_function.h"
#include "math/floats.h"

namespace rushlight::gpu {
namespace {

using Access = FusedOperand::Access;
using Kind = FusedGraph::Kind;

U32 offset_of(const FusedProgram& program, const FusedArguments& arguments, std::size_t operand,
              const Coordinates& place) {
  const FusedOperand& form = program.operands[operand];
  U32 offset = 0;
  for (int dim = 0; dim < std::ssize(place); ++dim) {
    if ((form.strided >> dim & 1U) == 0) continue;
    const bool is_unit = form.access == Access::Run && dim == program.layout.run_dimension();
    offset = offset + place[dim] * (is_unit ? 1 : arguments.operand(operand).strides.steps[dim]());
  }
  return offset;
}

ElementPointer origin_of(const FusedProgram& program, const FusedArguments& arguments,
                         std::size_t operand) {
  return {arguments.operand(operand).origin(), program.operands[operand].encoding};
}

}  // namespace

FusedSite::FusedSite(const FusedLayout& layout, Coordinates place, Condition is_wanted)
    : base(std::move(place)), elements(layout.run, base), wanted(is_wanted), room(layout.run) {
  const int dim = layout.run_dimension();
  for (int i = 1; i < layout.run; ++i) elements[i][dim] = base[dim] + i;
}

FusedSite FusedSite::moved(const FusedLayout& layout, std::uint32_t distance) const {
  const int dim = layout.run_dimension();
  FusedSite site = *this;
  site.ahead += distance;
  for (Coordinates& place : site.elements) place[dim] = place[dim] + distance;
  return site;
}

ElementPointer element_at(const FusedProgram& program, const FusedArguments& arguments,
                          std::size_t operand, const Coordinates& place) {
  return origin_of(program, arguments, operand) + offset_of(program, arguments, operand, place);
}

FusedValues::FusedValues(const FusedProgram& program, const FusedArguments& arguments,
                         FusedSite site, FusedValues* row, const Staged* staged)
    : program_(program),
      arguments_(arguments),
      site_(std::move(site)),
      row_(row),
      staged_(staged),
      data_(program.graph.nodes.size()) {}

// Without recursion, since a chain of nodes may be very long.
void FusedValues::evaluate(NodeId node) {
  std::vector<NodeId> pending = {node};
  while (!pending.empty()) {
    const NodeId id = pending.back();
    const FusedGraph::Node& next = program_.graph.nodes[id];
    const auto inputs = std::span(next.inputs).first(next.input_count);
    const auto missing = std::ranges::find_if(inputs, [&](NodeId i) { return data(i).empty(); });
    if (missing != inputs.end()) {
      pending.push_back(*missing);
      continue;
    }
    if (data(id).empty()) data(id) = owner(id).compute(next);
    pending.pop_back();
  }
}

void FusedValues::set(NodeId node, std::span<const Number> results) {
  for (const Number& result : results) {
    data(node).push_back(rounded(program_.graph.nodes[node].dtype, result));
  }
}

void FusedValues::store(const FusedGraph::Store& store) {
  const Access access = program_.operands[store.operand].access;
  const int count = access == Access::Repeated ? 1 : program_.layout.run;
  std::vector<Words> run(count);
  for (int i = 0; i < count; ++i) run[i] = datum(store.node, i).bits;
  when(site_.wanted, [&] {
    if (access == Access::Scattered) {
      for (int i = 0; i < count; ++i) {
        const ElementPointer to =
            element_at(program_, arguments_, store.operand, site_.elements[i]);
        when(i == 0 ? true : i < site_.room, [&] { to.store(run[i]); });
      }
    } else if (program_.layout.is_ragged && count > 1) {
      run_start(store.operand).store_clipped(run, site_.room, true);
    } else {
      run_start(store.operand).store_run(run);
    }
  });
}

FusedValues::Datum FusedValues::rounded(ScalarType dtype, const Number& number) {
  if (dtype == kBFloat16) return rounded_to_bfloat16(std::get<F32>(convert(number, kFloat)));
  const Words bits = encode(dtype, number);
  return {bits, decode(dtype, bits)};
}

// `encode` and `decode` would take longer than memory does for a chain of a few nodes.
FusedValues::Datum FusedValues::rounded_to_bfloat16(F32 x) {
  if (device_limits().warp_matrices) {
    const U32 upper = pack_halves(HalfKind::BFloat16, F32(0), x);
    return {{upper >> 16}, F32::from_bits(upper)};
  }
  const U32 bits = U32::from_bits(x);
  const F32 nearest = F32::from_bits((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000);
  // A NaN's bits may have carried. No real arithmetic follows, since that may flush a subnormal.
  return {encode(kBFloat16, x), select(math::is_nan(x), x, nearest)};
}

FusedValues& FusedValues::owner(NodeId node) {
  return row_ != nullptr && program_.graph.nodes[node].is_per_row ? *row_ : *this;
}

const FusedValues::Datum& FusedValues::datum(NodeId node, int element) {
  const Data& all = data(node);
  return all[all.size() == 1 ? 0 : element];
}

FusedValues::Data FusedValues::compute(const FusedGraph::Node& node) {
  if (node.kind == Kind::Apply) return apply(node);
  const std::vector<Words> elements =
      node.kind == Kind::Load ? load(node.source)
      : node.kind == Kind::Position
          ? positions(node.source)
          : std::vector<Words>{arguments_.constant(node.source, words_in(node.dtype))};
  Data result;
  for (const Words& bits : elements) result.push_back({bits, decode(node.dtype, bits)});
  return result;
}

FusedValues::Data FusedValues::apply(const FusedGraph::Node& node) {
  const auto inputs = std::span(node.inputs).first(node.input_count);
  const bool copies = node.function == kCopyFunction;
  if (copies && program_.graph.nodes[inputs[0]].dtype == node.dtype) return data(inputs[0]);
  const bool varies = std::ranges::any_of(inputs, [&](NodeId i) { return data(i).size() > 1; });
  Data result;
  for (int i = 0; i < (varies ? program_.layout.run : 1); ++i) {
    std::vector<Number> numbers;
    for (const NodeId input : inputs) numbers.push_back(convert(number(input, i), node.compute));
    result.push_back(
        rounded(node.dtype, copies ? numbers[0] : apply_function(node.function, numbers)));
  }
  return result;
}

std::vector<Words> FusedValues::load(std::size_t operand) const {
  const auto [strided, encoding, access] = program_.operands[operand];
  if (access == Access::Transposed) {
    const int words = words_in(encoding.dtype);
    return {staged_->at(operand).load(site_.cell * words, words)};
  }
  if (access != Access::Scattered) {
    return run_start(operand).load_run(access == Access::Repeated ? 1 : program_.layout.run);
  }
  std::vector<Words> elements;
  elements.reserve(site_.elements.size());
  for (const Coordinates& place : site_.elements) {
    elements.push_back(element_at(program_, arguments_, operand, place).load());
  }
  return elements;
}

std::vector<Words> FusedValues::positions(std::size_t operand) const {
  const bool is_repeated = program_.operands[operand].access == Access::Repeated;
  std::vector<Words> elements(is_repeated ? 1 : program_.layout.run);
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const U32 offset = offset_of(program_, arguments_, operand, site_.elements[i]);
    append_words(elements[i], arguments_.operand(operand).origin() + cast<std::uint64_t>(offset));
  }
  return elements;
}

ElementPointer FusedValues::run_start(std::size_t operand) const {
  const Access access = program_.operands[operand].access;
  if (access == Access::Dense) return origin_of(program_, arguments_, operand) + site_.number;
  return element_at(program_, arguments_, operand, site_.base) +
         (access == Access::Run ? site_.ahead : 0);
}

void store_all(std::span<FusedValues> runs, std::span<const FusedGraph::Store> stores) {
  for (FusedValues& run : runs) {
    for (const FusedGraph::Store& store : stores) run.evaluate(store.node);
  }
  for (FusedValues& run : runs) {
    for (const FusedGraph::Store& store : stores) run.store(store);
  }
}

}  // namespace rushlight::gpu
