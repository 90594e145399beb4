#include "gpu/kernels/indexed_arguments.h"

#include <bit>
#include <numeric>

#include "math/complex.h"

namespace rushlight::gpu {
namespace {

using Loops = IndexedLoops;

void bind_extents(Extents& extents, const Loops& loops, const DimVector& set) {
  for (std::size_t i = 0; i + 1 < set.size(); ++i) {
    extents.sizes[i] = static_cast<std::uint32_t>(loops.sizes[set[i]]);
  }
}

void bind_strides(Strides<std::uint64_t>& strides, const Loops& loops, const LoopSets& sets,
                  std::size_t operand) {
  std::size_t next = 0;
  for (const std::int64_t loop : sets.first) strides.steps[next++] = loops.stride(operand, loop);
  for (const std::int64_t loop : sets.second) strides.steps[next++] = loops.stride(operand, loop);
}

template <class V>
V combine_values(Combine combine, const V& a, const V& b) {
  if (combine == Combine::Sum) return a + b;
  if (combine == Combine::Product) return a * b;
  if constexpr (math::Lanes<V>) {
    Condition is_nan = false;
    if constexpr (math::RealLanes<V>) is_nan = math::is_nan(b);
    if (combine == Combine::Max) return select((b > a) | is_nan, b, a);
    if (combine == Combine::Min) return select((b < a) | is_nan, b, a);
  }
  return b;
}

}  // namespace

LoopSets::LoopSets(const Loops& loops, FunctionRef<bool(std::size_t)> is_first) {
  for (std::size_t loop = 0; loop < loops.rank(); ++loop) {
    if (loops.sizes[loop] == 1) continue;
    const bool goes_first = is_first(loop);
    (goes_first ? first : second).push_back(static_cast<std::int64_t>(loop));
    (goes_first ? first_count : second_count) *= loops.sizes[loop];
  }
}

IndexedLayout::IndexedLayout(const Loops& loops, const LoopSets& sets)
    : first_rank(static_cast<std::uint8_t>(sets.first.size())),
      second_rank(static_cast<std::uint8_t>(sets.second.size())),
      indices(static_cast<std::uint8_t>(loops.indices.size())),
      index_dtype(loops.index_dtype),
      table(loops.table.dtype),
      values(loops.values.dtype),
      is_constant(loops.is_constant) {}

void IndexedArguments::bind(const GpuBackend& backend, const Loops& loops, const LoopSets& sets,
                            std::int64_t table_unit) {
  table = loops.table.data;
  values = loops.values.data;
  std::ranges::copy(std::bit_cast<std::array<std::uint32_t, 4>>(loops.constant), constant.begin());
  first_count = static_cast<std::uint32_t>(sets.first_count);
  second_count = static_cast<std::uint32_t>(sets.second_count);
  bind_extents(first_extents, loops, sets.first);
  bind_extents(second_extents, loops, sets.second);
  bind_strides(table_strides, loops, sets, Loops::kTable);
  bind_strides(value_strides, loops, sets, Loops::kValues);
  for (std::size_t i = 0; i < loops.indices.size(); ++i) {
    const Loops::Index& given = loops.indices[i];
    indices[i].data = given.data;
    bind_strides(indices[i].strides, loops, sets, Loops::kFirstIndex + i);
    indices[i].size = given.size;
    indices[i].stride = given.stride / table_unit;
    indices[i].dim = static_cast<std::uint32_t>(given.dim);
  }
  wraps = loops.rules.wraps ? ~std::uint64_t{0} : 0;
  faults = {backend, loops.rules.complain};
}

Coordinates IndexedSpace::place(U32 first, U32 second) const {
  Coordinates result;
  const auto append = [&](const Extents& extents, U32 number, int rank) {
    if (rank == 0) return;
    for (const U32 coordinate : extents.coordinates(number, rank)) result.push_back(coordinate);
  };
  append(arguments_.first_extents, first, layout_.first_rank);
  append(arguments_.second_extents, second, layout_.second_rank);
  return result;
}

Pick IndexedSpace::pick(const Coordinates& place) const {
  Pick result = {.offset = 0, .is_valid = true, .bad_index = 0, .bad_number = 0};
  for (std::uint32_t i = 0; i < layout_.indices; ++i) {
    const IndexedArguments::Index& index = arguments_.indices[i];
    const ElementPointer first(index.data(), {layout_.index_dtype});
    const Number number = decode(layout_.index_dtype, (first + index.strides.offset(place)).load());
    const I64 given = std::get<I64>(convert(number, kLong));
    const U64 position =
        U64::from_bits(given) + (U64::from_bits(given >> 63) & arguments_.wraps() & index.size());
    const Condition fits = position < index.size();
    result.offset = result.offset + select(fits, position, 0) * index.stride();
    result.is_valid = result.is_valid & fits;
    result.bad_index = i == 0 ? given : select(fits, result.bad_index, given);
    result.bad_number = select(fits, result.bad_number, i);
  }
  return result;
}

void IndexedSpace::report(const Pick& pick) const {
  U64 size = arguments_.indices[0].size();
  U32 dim = arguments_.indices[0].dim();
  for (std::uint32_t i = 1; i < layout_.indices; ++i) {
    size = select(pick.bad_number == i, arguments_.indices[i].size(), size);
    dim = select(pick.bad_number == i, arguments_.indices[i].dim(), dim);
  }
  arguments_.faults.report_if(!pick.is_valid, pick.bad_index, I64::from_bits(size),
                              cast<std::int64_t>(dim));
}

ElementPointer IndexedSpace::values(const Coordinates& place) const {
  return ElementPointer(arguments_.values(), {layout_.values}) +
         arguments_.value_strides.offset(place);
}

std::vector<Words> IndexedSpace::load_values(const Coordinates& place, int count) const {
  if (!layout_.is_constant) return values(place).load_run(count);
  Words words;
  for (int i = 0; i < words_in(layout_.values); ++i) words.push_back(arguments_.constant[i]());
  const auto bits = static_cast<std::uint32_t>(8 * element_size(layout_.values));
  if (bits < 32) words[0] = words[0] & ((1U << bits) - 1);
  return {static_cast<std::size_t>(count), words};
}

Words Combiner::identity() const {
  std::array<std::uint32_t, 4> bits = {};
  identity_of(combine, compute).store(bits.data(), compute);
  return {bits.begin(), bits.begin() + words_in(compute)};
}

Words Combiner::operator()(const Words& earlier, const Words& later) const {
  const auto combine_with_later = [&]<class V>(const V& a) -> Number {
    return combine_values(combine, a, from_words<V>(later));
  };
  return encode(compute, std::visit(combine_with_later, decode(compute, earlier)));
}

std::int64_t common_table_unit(const Loops& loops, IntArrayRef also_loops) {
  std::int64_t unit = 0;
  for (const Loops::Index& index : loops.indices) unit = std::gcd(unit, index.stride);
  for (const std::int64_t loop : also_loops)
    unit = std::gcd(unit, loops.stride(Loops::kTable, loop));
  return std::max<std::int64_t>(unit, 1);
}

int vector_length(const Loops& loops, std::int64_t most) {
  if (!loops.is_run(0) || loops.stride(Loops::kTable, 0) != 1) return 1;
  if (!loops.is_constant && loops.stride(Loops::kValues, 0) != 1) return 1;
  // The lowest bit that is set in any of them.
  std::int64_t counts = most | loops.sizes[0];
  for (const Elements& side : {loops.table, loops.values}) {
    counts |= reinterpret_cast<std::intptr_t>(side.data) / element_size(side.dtype);
  }
  for (const Loops::Index& index : loops.indices) counts |= index.stride;
  for (std::size_t loop = 1; loop < loops.rank(); ++loop) {
    counts |= loops.stride(Loops::kTable, loop) | loops.stride(Loops::kValues, loop);
  }
  return static_cast<int>(counts & -counts);
}

void step_by_runs(Loops& loops, int run) {
  loops.sizes[0] /= run;
  loops.stride(Loops::kTable, 0) *= run;
  loops.stride(Loops::kValues, 0) *= run;
}

}  // namespace rushlight::gpu
