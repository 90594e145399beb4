// Gathers, and the scatters in which no thread needs to know of another.

#include "gpu/kernels/indexed.h"

#include "core/dtypes.h"
#include "gpu/kernels/indexed_arguments.h"

namespace rushlight::gpu {
namespace {

using Loops = IndexedLoops;

enum class Action : std::uint8_t { Read, Write, Update, AddAtomically };

/// A thread takes a few steps of the loops, and has all their loads under way at once.
struct DirectKernel {
  static constexpr int kSteps = 4;

  IndexedLayout layout;
  Action action;
  Combine combine;
  /// The neighbours that one step moves.
  std::uint8_t run;

  using Arguments = IndexedArguments;

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const IndexedSpace space(layout, arguments);
    const U32 first = group_index() * (kGroupSize * kSteps) + thread_index();
    std::vector<Coordinates> places;
    std::vector<Pick> picks;
    for (int i = 0; i < kSteps; ++i) {
      places.push_back(
          space.place(smaller(first + i * kGroupSize, arguments.first_count() - 1), 0));
      picks.push_back(space.pick(places[i]));
    }
    const auto picked = [&](int i) {
      const U64 offset = space.table_offset(places[i]) + picks[i].offset;
      return arguments.table().address() + offset * element_size(layout.table);
    };
    std::array<std::vector<Words>, kSteps> loaded;
    for (int i = 0; i < kSteps; ++i) {
      loaded[i] = action == Action::Read ? ElementPointer(picked(i), {layout.table}).load_run(run)
                                         : space.load_values(places[i], run);
    }
    for (int i = 0; i < kSteps; ++i) {
      return_if(first + i * kGroupSize >= arguments.first_count());
      if (action == Action::Read) {
        space.values(places[i]).store_run(loaded[i]);
      } else {
        when(picks[i].is_valid, [&] { write(picked(i), loaded[i]); });
      }
      space.report(picks[i]);
    }
  }

  void write(U64 address, std::vector<Words> values) const {
    if (action == Action::AddAtomically) return add_atomically(address, values[0]);
    const ElementPointer place(address, {layout.table});
    if (action == Action::Update) {
      const Combiner combiner = {combine, compute_dtype(layout.table)};
      const std::vector<Words> before = place.load_run(run);
      for (int i = 0; i < run; ++i) {
        values[i] =
            combiner.narrow(layout.table, combiner(combiner.widen(layout.table, before[i]),
                                                   combiner.widen(layout.values, values[i])));
      }
    }
    place.store_run(values);
  }

  /// Whoever makes the lower word overflow carries into the upper one.
  static void add_atomically(U64 address, const Words& value) {
    const U32 before = fetch_add(address, value[0]);
    if (value.size() == 1) return;
    const U32 upper = value[1] + select(before + value[0] < before, U32(1), 0);
    when(upper != 0, [&] { fetch_add(address + 4, upper); });
  }
};

/// Makes one element of each `run` neighbours. Moves then share their kernels between dtypes.
void join_neighbours(Loops& loops, int run) {
  loops.table.dtype = loops.values.dtype = dtype_of_size(run * element_size(loops.table.dtype));
  loops.sizes[0] /= run;
  for (Loops::Index& index : loops.indices) index.stride /= run;
  for (std::size_t loop = 1; loop < loops.rank(); ++loop) {
    loops.stride(Loops::kTable, loop) /= run;
    loops.stride(Loops::kValues, loop) /= run;
  }
}

void launch_directly(GpuBackend& backend, Loops loops, Action action, Combine combine) {
  const std::int64_t most = kVectorBytes / element_size(loops.values.dtype);
  int run = action == Action::AddAtomically ? 1 : vector_length(loops, most);
  if (combine == Combine::Replace) {
    join_neighbours(loops, std::exchange(run, 1));
  } else {
    step_by_runs(loops, run);
  }
  const LoopSets sets(loops, [](std::size_t /*loop*/) { return true; });
  DirectKernel::Arguments arguments;
  arguments.bind(backend, loops, sets);
  backend.launch(DirectKernel{{loops, sets}, action, combine, static_cast<std::uint8_t>(run)},
                 {divide_up(sets.first_count, std::int64_t{kGroupSize} * DirectKernel::kSteps)},
                 arguments);
}

/// Calls `visit` with parts of the work, in order, that can be counted in 32 bits.
void for_each_part(const Loops& loops, FunctionRef<void(const Loops&)> visit) {
  if (loops.numel() < kIndexLimit) return visit(loops);
  const auto longest =
      static_cast<std::size_t>(std::ranges::max_element(loops.sizes) - loops.sizes.begin());
  const std::int64_t size = loops.sizes[longest];
  for_each_part(loops.part(longest, 0, first_half(size)), visit);
  for_each_part(loops.part(longest, first_half(size), size), visit);
}

bool has_collisions(const Loops& loops) {
  for (std::size_t loop = 0; loop < loops.rank(); ++loop) {
    if (loops.collides(loop)) return true;
  }
  return false;
}

void scatter_part(GpuBackend& backend, const Loops& loops, Combine combine) {
  if (combine == Combine::Replace) {
    // Two threads' stores to one part of a word would mix their bits.
    const bool may_mix = element_size(loops.table.dtype) < 4 && !backend.limits().narrow_storage &&
                         !loops.is_constant && has_collisions(loops);
    if (may_mix) return combine_in_sorted_order(backend, loops, combine);
    return launch_directly(backend, loops, Action::Write, combine);
  }
  if (!has_collisions(loops)) return launch_directly(backend, loops, Action::Update, combine);
  if (combine_in_windows(backend, loops, combine)) return;
  if (is_sum_of_words(loops, combine)) {
    return launch_directly(backend, loops, Action::AddAtomically, combine);
  }
  combine_in_sorted_order(backend, loops, combine);
}

}  // namespace

void gather(GpuBackend& backend, const GatherPlan& plan) {
  for_each_part(Loops(plan), [&](const Loops& part) {
    launch_directly(backend, part, Action::Read, Combine::Replace);
  });
}

void scatter(GpuBackend& backend, const ScatterPlan& plan) {
  for_each_part(Loops(plan), [&](const Loops& part) { scatter_part(backend, part, plan.combine); });
}

}  // namespace rushlight::gpu
