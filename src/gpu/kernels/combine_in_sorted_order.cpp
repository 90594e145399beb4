// An entry is a step of all loops but the runs, and its key is where it goes in the table. A stable
// sort makes a segment of the entries with one key. The threads of a segment's first entry combine
// it, each for a few neighbours in the run.
//
// So that no segment is too long for that, aligned blocks of entries that lie within one are
// combined beforehand, and so are blocks of those blocks. A segment then has a few of each level at
// either end.

#include <algorithm>
#include <array>
#include <bit>

#include "core/dtypes.h"
#include "core/plans/sort.h"
#include "core/tensors.h"
#include "gpu/kernels/indexed.h"
#include "gpu/kernels/indexed_arguments.h"

namespace rushlight::gpu {
namespace {

using Loops = IndexedLoops;

/// A block has this many of the level below.
constexpr int kBlockBits = 5;
constexpr int kBlock = 1 << kBlockBits;
/// The most that the highest level may have.
constexpr std::int64_t kTopLevel = 128;

/// What all three kernels are keyed by and given. The first set of loops is the runs.
struct Entries {
  IndexedLayout layout;
  ScalarType key_dtype;

  struct Arguments {
    IndexedArguments indexed;
    Argument<std::byte*> keys;
    /// Beyond all others: that of entries with an index out of range.
    Argument<std::uint64_t> no_key;
    /// The table's elements from one key to the next.
    Argument<std::uint64_t> key_stride;
  };

  ElementPointer keys(const Arguments& arguments) const { return {arguments.keys(), {key_dtype}}; }
  U64 key(const Arguments& arguments, U32 entry) const {
    return std::get<U64>(convert(decode(key_dtype, (keys(arguments) + entry).load()), kUInt64));
  }
};

struct KeyKernel {
  Entries entries;

  struct Arguments {
    Entries::Arguments entries;
    /// Along the second set of loops, in keys.
    Strides<std::uint64_t> key_strides;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const IndexedSpace space(entries.layout, arguments.entries.indexed);
    const U32 entry = global_index();
    return_if(entry >= arguments.entries.indexed.second_count());
    const Coordinates place = space.place(0, entry);
    const Pick pick = space.pick(place);
    const U64 key = pick.offset + arguments.key_strides.offset(
                                      std::span(place).subspan(entries.layout.first_rank));
    (entries.keys(arguments.entries) + entry)
        .store(encode(entries.key_dtype, select(pick.is_valid, key, arguments.entries.no_key())));
    space.report(pick);
  }
};

enum class Task : std::uint8_t { BlocksOfEntries, BlocksOfBlocks, Segments };

struct SegmentKernel {
  Entries entries;
  Combiner combiner;
  Task task;
  /// The neighbours that a thread takes.
  std::uint8_t run;

  struct Arguments {
    Entries::Arguments entries;
    /// The entries' numbers in sorted order.
    Argument<const std::int64_t*> order;
    /// [blocks, elements in the runs], level after level from the first above the entries.
    Argument<std::byte*> blocks;
    Divisor threads_per_entry;
    /// That of the blocks to make, or the highest.
    Argument<std::uint32_t> level;
    /// The numbers of the first blocks of that level, and of the one below.
    Argument<std::uint32_t> first_block;
    Argument<std::uint32_t> first_below;
  };

  static int group_size() { return kGroupSize; }
  void trace(const Arguments& arguments) const;
};

class SegmentTracer {
 public:
  SegmentTracer(const SegmentKernel& kernel, const SegmentKernel::Arguments& arguments)
      : kernel_(kernel),
        combiner_(kernel.combiner),
        arguments_(arguments),
        space_(kernel.entries.layout, arguments.entries.indexed),
        count_(arguments.entries.indexed.second_count()) {
    const auto [number, column] = arguments.threads_per_entry.divide(global_index());
    number_ = number;
    column_ = column;
  }

  void make_block() {
    const U32 span_bits = arguments_.level() * kBlockBits;
    return_if(number_ >= count_ >> span_bits);
    return_if(key(number_ << span_bits) != key(((number_ + 1) << span_bits) - 1));
    const auto load = [&](U32 i) {
      const U32 part = number_ * kBlock + i;
      return kernel_.task == Task::BlocksOfEntries
                 ? load_entry(part)
                 : block(arguments_.first_below() + part).load_run(kernel_.run);
    };
    start(load(0));
    add(kBlock - 1, [&](U32 i) { return load(i + 1); });
    block(arguments_.first_block() + number_).store_run(totals());
  }

  void combine_segment() {
    return_if(number_ >= count_);
    const U64 own = key(number_);
    const Condition follows = (number_ > 0) & (key(larger(number_, U32(1)) - 1) == own);
    return_if(follows | (own == arguments_.entries.no_key()));

    const ScalarType dtype = kernel_.entries.layout.table;
    const ElementPointer place = space_.table() + (own * arguments_.entries.key_stride() +
                                                   space_.table_offset(space_.place(column_, 0)));
    std::vector<Words> elements = place.load_run(kernel_.run);
    for (Words& element : elements) element = combiner_.widen(dtype, element);
    start(elements);
    add_levels(end_of_segment(own));
    elements = totals();
    for (Words& element : elements) element = combiner_.narrow(dtype, element);
    place.store_run(elements);
  }

 private:
  using Load = FunctionRef<std::vector<Words>(U32)>;

  U64 key(U32 entry) const { return kernel_.entries.key(arguments_.entries, entry); }

  std::vector<Words> load_entry(U32 rank) const {
    const U32 entry = cast<std::uint32_t>(arguments_.order().load(rank));
    std::vector<Words> values = space_.load_values(space_.place(column_, entry), kernel_.run);
    for (Words& value : values) value = combiner_.widen(kernel_.entries.layout.values, value);
    return values;
  }

  ElementPointer block(U32 number) const {
    return ElementPointer(arguments_.blocks(), {combiner_.compute}) +
           (number * arguments_.threads_per_entry() + column_) * kernel_.run;
  }

  /// Most segments are short, so the steps grow before they shrink.
  U32 end_of_segment(U64 own) const {
    const auto reaches = [&](U32 entry) {
      return (entry < count_) & (key(smaller(entry, count_ - 1)) == own);
    };
    Variable<U32> last(number_);
    Variable<U32> step(1);
    loop_while([&] { return reaches(last + step.get()); },
               [&] {
                 last += step;
                 step = step.get() * 2;
               });
    loop_while([&] { return step.get() > 1; },
               [&] {
                 step = step.get() / 2;
                 last += select(reaches(last + step.get()), step.get(), 0);
               });
    return last.get() + 1;
  }

  void add_levels(U32 segment_end) {
    Variable<U32> begin(number_);
    Variable<U32> end(segment_end);
    // Adds what whole blocks of the next level do not cover, and leaves their range.
    const auto add_ends = [&](U32 level, Load load) {
      const U32 first = begin;
      const U32 inner_begin = (first + (kBlock - 1)) / kBlock;
      const U32 inner_end = end.get() / kBlock;
      const Condition rises = (level < arguments_.level()) & (inner_begin < inner_end);
      const U32 front = select(rises, inner_begin * kBlock, end.get()) - first;
      const U32 back = select(rises, end.get() % kBlock, 0);
      add(front + back, [&](U32 i) {
        return load(select(i < front, first + i, inner_end * kBlock + (i - front)));
      });
      begin = inner_begin;
      end = select(rises, inner_end, inner_begin);
    };
    add_ends(0, [&](U32 rank) { return load_entry(rank); });
    Variable<U32> level(1);
    Variable<U32> first_block(0);
    loop_while([&] { return begin < end.get(); },
               [&] {
                 add_ends(level,
                          [&](U32 i) { return block(first_block + i).load_run(kernel_.run); });
                 first_block += count_ >> (level.get() * kBlockBits);
                 level += 1;
               });
  }

  void start(const std::vector<Words>& first) {
    for (const Words& words : first) totals_.emplace_back(words);
  }

  void add(U32 count, Load load) {
    constexpr int kLoads = 4;
    loop(0, count, kLoads, [&](U32 first) {
      std::array<std::vector<Words>, kLoads> loaded;
      for (int i = 0; i < kLoads; ++i) loaded[i] = load(smaller(first + i, count - 1));
      for (std::size_t j = 0; j < totals_.size(); ++j) {
        Words total = totals_[j].get();
        for (int i = 0; i < kLoads; ++i) {
          total = select_words(first + i < count, combiner_(total, loaded[i][j]), total);
        }
        totals_[j].set(total);
      }
    });
  }

  std::vector<Words> totals() const {
    std::vector<Words> words(totals_.size());
    std::ranges::transform(totals_, words.begin(), &WordVariables::get);
    return words;
  }

  const SegmentKernel& kernel_;
  const Combiner& combiner_;
  const SegmentKernel::Arguments& arguments_;
  IndexedSpace space_;
  U32 count_;
  /// Of this thread's entry or block, and of the thread among those that have it.
  U32 number_;
  U32 column_;
  std::vector<WordVariables> totals_;
};

void SegmentKernel::trace(const Arguments& arguments) const {
  SegmentTracer tracer(*this, arguments);
  task == Task::Segments ? tracer.combine_segment() : tracer.make_block();
}

class SortedScatter {
 public:
  SortedScatter(GpuBackend& backend, const Loops& loops, int run)
      : backend_(backend),
        loops_(loops),
        run_(run),
        sets_(loops, [&](std::size_t loop) { return loops.is_run(loop); }),
        count_(sets_.second_count),
        key_stride_(common_table_unit(loops, sets_.second)) {
    std::int64_t last = loops.index_reach() - 1;
    for (const std::int64_t loop : sets_.second) {
      last += (loops.sizes[loop] - 1) * loops.stride(Loops::kTable, loop);
    }
    no_key_ = last / key_stride_ + 1;
    keys_ = allocate_tensor({count_}, no_key_ < kIndexLimit ? kInt : kLong, backend.device());
    order_ = allocate_tensor({count_}, kLong, backend.device());
  }

  void sort() const {
    const Tensor unsorted = allocate_twin(keys_);
    KeyKernel::Arguments arguments;
    bind(arguments.entries, unsorted);
    for (std::size_t i = 0; i < sets_.second.size(); ++i) {
      arguments.key_strides.steps[i] = loops_.stride(Loops::kTable, sets_.second[i]) / key_stride_;
    }
    backend_.launch(KeyKernel{entries()}, {divide_up(count_, kGroupSize)}, arguments);
    backend_.sort(
        {.input = elements_of(unsorted),
         .length = count_,
         .key_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(no_key_))),
         .count = count_,
         .values = elements_of(keys_).data,
         .indices = elements_of(order_).data});
  }

  void combine(const Combiner& combiner) const {
    const Tensor blocks = allocate_tensor({count_ / (kBlock - 1), sets_.first_count, run_},
                                          combiner.compute, backend_.device());
    SegmentKernel::Arguments arguments;
    bind(arguments.entries, keys_);
    arguments.order = order_.data_ptr();
    arguments.blocks = blocks.data_ptr();
    arguments.threads_per_entry = static_cast<std::uint32_t>(sets_.first_count);
    const auto launch = [&](Task task, std::int64_t count) {
      backend_.launch(SegmentKernel{entries(), combiner, task, static_cast<std::uint8_t>(run_)},
                      {divide_up(count * sets_.first_count, kGroupSize)}, arguments);
    };
    std::uint32_t level = 0;
    for (std::int64_t count = count_, made = 0; count > kTopLevel; made += count) {
      count /= kBlock;
      arguments.level = ++level;
      arguments.first_below =
          std::exchange(arguments.first_block, static_cast<std::uint32_t>(made));
      launch(level == 1 ? Task::BlocksOfEntries : Task::BlocksOfBlocks, count);
    }
    arguments.level = level;
    launch(Task::Segments, count_);
  }

 private:
  Entries entries() const { return {{loops_, sets_}, keys_.dtype()}; }

  void bind(Entries::Arguments& arguments, const Tensor& keys) const {
    arguments.indexed.bind(backend_, loops_, sets_, key_stride_);
    arguments.keys = keys.data_ptr();
    arguments.no_key = no_key_;
    arguments.key_stride = key_stride_;
  }

  GpuBackend& backend_;
  const Loops& loops_;
  int run_;
  LoopSets sets_;
  std::int64_t count_;
  std::int64_t key_stride_;
  std::int64_t no_key_ = 0;
  Tensor keys_;
  Tensor order_;
};

}  // namespace

void combine_in_sorted_order(GpuBackend& backend, const Loops& loops, Combine combine) {
  const ScalarType compute = compute_dtype(loops.table.dtype);
  const int run = vector_length(loops, kVectorBytes / element_size(compute));
  Loops by_runs = loops;
  step_by_runs(by_runs, run);
  const SortedScatter scatter(backend, by_runs, run);
  scatter.sort();
  scatter.combine({combine, compute});
}

}  // namespace rushlight::gpu
