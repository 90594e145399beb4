// Threads never share an element of the table, and each takes its values in order. So the result of
// a scatter is that of one thread.

#include "cpu/indexed.h"

#include <algorithm>
#include <exception>
#include <optional>

#include "core/dtypes.h"
#include "core/indexed_loops.h"
#include "core/shapes.h"
#include "core/tensors.h"
#include "cpu/cache_lines.h"
#include "cpu/indexed_lines.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

using Loops = IndexedLoops;

/// The elements that are worth a thread.
constexpr std::int64_t kGrain = 16384;
/// Threads that split the innermost loop keep this many elements together.
constexpr std::int64_t kNarrowestStrip = 16;
/// A loop with this many steps for each thread divides evenly enough.
constexpr std::int64_t kStepsPerThread = 4;

/// Carries a fault to the calling thread, which knows the operator's name.
struct BadIndex : std::exception {
  BadIndex(std::int64_t given, const Loops::Index& index) : fault{given, index.size, index.dim} {}
  Fault fault;
};

/// Some of `count` equal ranges of the indices' values.
struct Share {
  std::int64_t begin = 0;
  std::int64_t end = 1;
  std::int64_t count = 1;
};

/// Whether the loop is too short for a line, and can change places with the next without changing
/// the order in which values reach an element.
bool yields_to_next(const Loops& loops, std::size_t loop) {
  return loop + 1 < loops.rank() && loops.sizes[loop] < kNarrowestStrip &&
         loops.sizes[loop] < loops.sizes[loop + 1] &&
         !(loops.collides(loop) && loops.collides(loop + 1));
}

/// Runs the loops in one thread, a line at a time.
class Walker {
 public:
  Walker(const Loops& loops, LineLoop body, Share share = {})
      : loops_(loops),
        body_(body),
        inner_loop_(loops.rank() > 1 && loops.is_run(0) ? 1 : 0),
        line_loop_(inner_loop_ + (yields_to_next(loops, inner_loop_) ? 1 : 0)),
        resolves_(loops.indices.size() > 1 || loops.index_dtype != kLong),
        constant_(loops.constant) {
    line_.entries = axis(line_loop_);
    if (inner_loop_ == 1) line_.run = axis(0);
    const Loops::Index& first = loops.indices[0];
    line_.size = resolves_ ? loops.index_reach() : first.size;
    line_.stride = (resolves_ ? 1 : first.stride) * element_size(loops.table.dtype);
    if (!resolves_) {
      line_.index_step = loops.stride(Loops::kFirstIndex, line_loop_);
      line_.wrap = loops.rules.wraps ? first.size : 0;
    }
    const std::int64_t per_share = (line_.size - 1) / share.count + 1;
    line_.owned_begin = std::min(share.begin * per_share, line_.size);
    line_.owned_end = std::min(share.end * per_share, line_.size);
  }

  void run() {
    DimVector offsets(loops_.operand_count(), 0);
    walk(loops_.rank() - 1, offsets.data());
  }

 private:
  static constexpr std::int64_t kBlock = 256;

  IndexedLine::Axis axis(std::size_t loop) const {
    return {loops_.sizes[loop],
            loops_.stride(Loops::kTable, loop) * element_size(loops_.table.dtype),
            loops_.stride(Loops::kValues, loop) * element_size(loops_.values.dtype)};
  }

  void advance(std::int64_t* offsets, std::size_t loop, std::int64_t steps) const {
    for (std::size_t i = 0; i < loops_.operand_count(); ++i) {
      offsets[i] += steps * loops_.stride(i, loop);
    }
  }

  void walk(std::size_t loop, std::int64_t* offsets) {
    if (loop == line_loop_) return run_blocks(offsets);
    for (std::int64_t step = 0; step < loops_.sizes[loop]; ++step) {
      walk(loop - 1, offsets);
      advance(offsets, loop, 1);
    }
    advance(offsets, loop, -loops_.sizes[loop]);
  }

  void run_blocks(std::int64_t* offsets) {
    const std::int64_t length = loops_.sizes[line_loop_];
    const std::int64_t block = resolves_ || inner_loop_ != line_loop_ ? kBlock : length;
    const std::int64_t inner_steps = inner_loop_ != line_loop_ ? loops_.sizes[inner_loop_] : 1;
    for (std::int64_t done = 0; done < length; done += block) {
      line_.entries.count = std::min(block, length - done);
      for (std::int64_t step = 0; step < inner_steps; ++step) {
        resolves_ ? run_resolved(offsets) : run_directly(offsets);
        advance(offsets, inner_loop_, 1);
      }
      advance(offsets, inner_loop_, -inner_steps);
      advance(offsets, line_loop_, line_.entries.count);
    }
    advance(offsets, line_loop_, -length);
  }

  void aim(const std::int64_t* offsets) {
    std::byte* values = loops_.is_constant ? constant_.data() : loops_.values.data;
    line_.table = loops_.table.data + offsets[Loops::kTable] * element_size(loops_.table.dtype);
    line_.values = values + offsets[Loops::kValues] * element_size(loops_.values.dtype);
  }

  void run_directly(const std::int64_t* offsets) {
    aim(offsets);
    const Loops::Index& index = loops_.indices[0];
    line_.index = reinterpret_cast<const std::int64_t*>(index.data) + offsets[Loops::kFirstIndex];
    prefetch_table();
    const std::int64_t done = body_(line_);
    if (done < line_.entries.count) throw BadIndex(line_.index[done * line_.index_step], index);
  }

  /// A short row that will be read all over comes sooner in order.
  void prefetch_table() const {
    constexpr std::int64_t kBytesPerEntry = 16;
    constexpr std::int64_t kShortRow = 65536;
    const std::int64_t bytes = line_.size * line_.stride;
    if (line_.entries.table_step != 0 ||
        bytes > std::min(kShortRow, line_.entries.count * kBytesPerEntry))
      return;
    for (std::int64_t i = 0; i < bytes; i += kCacheLine) __builtin_prefetch(line_.table + i);
  }

  /// Several indices, or narrow ones, become one offset for each entry first.
  void run_resolved(const std::int64_t* offsets) {
    std::int64_t resolved[kBlock];
    std::fill_n(resolved, line_.entries.count, 0);
    for (std::size_t i = 0; i < loops_.indices.size(); ++i) {
      if (loops_.index_dtype == kLong) {
        add_index<std::int64_t>(resolved, i, offsets);
      } else {
        add_index<std::int32_t>(resolved, i, offsets);
      }
    }
    aim(offsets);
    IndexedLine line = line_;
    line.index = resolved;
    body_(line);
  }

  template <class T>
  void add_index(std::int64_t* resolved, std::size_t number, const std::int64_t* offsets) const {
    const Loops::Index index = loops_.indices[number];
    const T* first = reinterpret_cast<const T*>(index.data) + offsets[Loops::kFirstIndex + number];
    const std::int64_t step = loops_.stride(Loops::kFirstIndex + number, line_loop_);
    const std::int64_t wrap = loops_.rules.wraps ? index.size : 0;
    for (std::int64_t i = 0, count = line_.entries.count; i < count; ++i) {
      const std::int64_t given = first[i * step];
      const std::int64_t position = given + (given >> 63 & wrap);
      if (position < 0 || position >= index.size) throw BadIndex(given, index);
      resolved[i] += position * index.stride;
    }
  }

  const Loops& loops_;
  LineLoop body_;
  /// The innermost but for a run. If it is not the lines' loop, it repeats each block of that.
  std::size_t inner_loop_;
  std::size_t line_loop_;
  bool resolves_;
  decltype(Loops::constant) constant_;
  IndexedLine line_;
};

/// The outermost loop that gives all threads work, or else the longest.
std::optional<std::size_t> loop_to_split(const Loops& loops, bool writes) {
  std::optional<std::size_t> longest;
  for (std::size_t loop = loops.rank(); loop-- > 0;) {
    if (loops.sizes[loop] == 1 || (writes && loops.collides(loop))) continue;
    if (loops.sizes[loop] >= kStepsPerThread * thread_count()) return loop;
    if (!longest || loops.sizes[loop] > loops.sizes[*longest]) longest = loop;
  }
  return longest;
}

void split_loop(const Loops& loops, LineLoop body, std::size_t loop) {
  const std::int64_t size = loops.sizes[loop];
  std::int64_t grain = kGrain / (loops.numel() / size);
  if (loop == 0 && loops.rank() > 1) {
    const std::int64_t strips = std::max<std::int64_t>(size / kNarrowestStrip / thread_count(), 1);
    grain = std::max(grain, strips * kNarrowestStrip);
  }
  parallel_for(size, grain, [&](std::int64_t begin, std::int64_t end) {
    Walker(loops.part(loop, begin, end), body).run();
  });
}

/// Each thread reads all indices, and takes the entries that fall into its part of the table.
void split_table(const Loops& loops, LineLoop body) {
  const std::int64_t shares = std::min<std::int64_t>(thread_count(), loops.numel() / kGrain);
  parallel_for(shares, 1, [&](std::int64_t begin, std::int64_t end) {
    Walker(loops, body, {begin, end, shares}).run();
  });
}

/// Reading all indices pays for whole rows, and for single elements only if they miss the cache
/// and few enough are a thread's own for it to predict that they are not.
bool suits_split_table(const Loops& loops) {
  constexpr std::int64_t kCachedBytes = std::int64_t{1} << 20;
  constexpr int kManyThreads = 4;
  if (loops.is_run(0) && loops.sizes[0] >= kNarrowestStrip) {
    return loops.numel() / loops.sizes[0] >= kStepsPerThread * thread_count() &&
           loops.indices[0].size >= kStepsPerThread * thread_count();
  }
  return (loops.rank() == 1 || loops.sizes[0] < kNarrowestStrip) &&
         thread_count() >= kManyThreads &&
         loops.index_reach() * element_size(loops.table.dtype) > kCachedBytes;
}

void distribute(const Loops& loops, LineLoop body, bool writes) {
  if (loops.numel() < 2 * kGrain || thread_count() == 1) return Walker(loops, body).run();
  const std::optional<std::size_t> loop = loop_to_split(loops, writes);
  if (writes && loop.value_or(0) == 0 && (!loop || loops.rank() > 1) && suits_split_table(loops)) {
    split_table(loops, body);
  } else if (loop) {
    split_loop(loops, body, *loop);
  } else {
    Walker(loops, body).run();
  }
}

void run(const Loops& loops, LineLoop body, bool writes) {
  try {
    distribute(loops, body, writes);
  } catch (const BadIndex& bad) {
    loops.rules.complain(bad.fault);
  }
}

void check_indices(Loops loops) {
  for (std::size_t loop = 0; loop < loops.rank(); ++loop) {
    if (loops.is_run(loop)) loops.sizes[loop] = 1;
  }
  run(loops, check_line, /*writes=*/false);
}

Tensor converted(const Tensor& tensor, ScalarType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result = allocate_tensor(tensor.sizes(), strides_like(tensor), dtype, kCPU);
  copy_elements(result, tensor);
  return result;
}

/// Copies only the selected elements from one table to another of another dtype.
void copy_selected(const Tensor& to, const Tensor& from, const Selection& selection) {
  const Tensor picked = allocate_tensor(selection.shape, from.dtype(), kCPU);
  gather({picked, from, selection});
  scatter({to, selection, converted(picked, to.dtype())});
}

/// Combines in a twin of the table, so that each element is rounded to its own dtype only once.
void scatter_through(ScalarType wide_dtype, const ScatterPlan& plan, const Operand& values) {
  constexpr std::int64_t kSparse = 8;
  const Tensor& table = plan.table;
  const Tensor wide = allocate_tensor(table.sizes(), strides_like(table), wide_dtype, kCPU);
  const bool is_sparse = table.numel() / kSparse > checked_numel(plan.selection.shape);
  const auto copy = [&](const Tensor& to, const Tensor& from) {
    is_sparse ? copy_selected(to, from, plan.selection) : copy_elements(to, from);
  };
  copy(wide, table);
  scatter({wide, plan.selection, values, plan.combine});
  copy(table, wide);
}

/// Whether many values meet in each element, so that single precision would lose the later ones.
bool is_long_sum(const Loops& loops, const ScatterPlan& plan) {
  constexpr std::int64_t kManyValues = 64;
  return plan.combine == Combine::Sum && to_real(plan.table.dtype()) == kFloat &&
         loops.numel() / kManyValues > plan.table.numel();
}

}  // namespace

void gather(const GatherPlan& plan) {
  run(Loops(plan), find_gather_loop(plan.table.dtype()), /*writes=*/false);
}

void scatter(const ScatterPlan& plan) {
  const ScalarType dtype = plan.table.dtype();
  if (plan.combine != Combine::Replace && is_floating_point(dtype) && element_size(dtype) == 2) {
    if (!plan.values.is_tensor()) return scatter_through(kFloat, plan, plan.values);
    return scatter_through(kFloat, plan, converted(plan.values.tensor(), kFloat));
  }
  const Loops loops(plan);
  if (is_long_sum(loops, plan)) {
    return scatter_through(is_complex(dtype) ? kComplexDouble : kDouble, plan, plan.values);
  }
  if (plan.checks_first) check_indices(loops);
  run(loops, find_scatter_loop(plan.combine, dtype, loops.values.dtype), /*writes=*/true);
}

}  // namespace rushlight::cpu
