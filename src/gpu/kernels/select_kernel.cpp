// Radix selection. A group finds the key of the wanted rank a digit at a time, from the highest,
// by counting the next digits of the keys that begin like it.

#include <vector>

#include "gpu/kernels/group_sum.h"
#include "gpu/kernels/sort_parts.h"

namespace rushlight::gpu {
namespace {

using Goal = SelectInStretches::Goal;

U32 one_if(Condition condition) { return select(condition, U32(1), 0); }

/// `Key` is as wide as an element.
template <class Key>
class SelectTracer {
 public:
  SelectTracer(const SelectInStretches& kernel, const SelectInStretches::Arguments& arguments)
      : shape_(kernel.shape),
        goal_(kernel.goal),
        arguments_(arguments),
        position_(group_index(0) * arguments.stretch_length()),
        size_(smaller(arguments.source.length() - position_, arguments.stretch_length())),
        shift_(arguments.key_passes() * shape_.digit_bits()) {}

  void trace() {
    const bool is_median = goal_ == Goal::Median || goal_ == Goal::MedianOfNumbers;
    missing_ = is_median ? median_rank(count_numbers(), size_, goal_ == Goal::MedianOfNumbers) + 1
                         : smaller(arguments_.needed(), size_);
    Variable<Condition> settled;
    loop_while([&] { return (shift_ > 0) & !settled.get(); }, [&] { settled = add_digit(); });
    write();
  }

 private:
  using Visit = FunctionRef<void(const Stretch& tile, U32 position, const std::vector<Words>&)>;

  void for_each_tile(const std::vector<U32>& slots, Visit visit) const {
    const U32 row_start = group_index(1) * arguments_.source.length();
    loop(0, size_, shape_.size(), [&](U32 done) {
      const Stretch tile(arguments_.source, shape_, row_start + position_ + done,
                         smaller(size_ - done, shape_.size()));
      visit(tile, position_ + done, tile.load(slots));
    });
  }

  /// The digits of an item's key from `shift_` up to the highest that the passes cover.
  Key leading_digits(const Words& item) const {
    constexpr int kWidth = 32 * kWordsIn<Key>;
    const U32 unused = kWidth - smaller(arguments_.key_passes() * shape_.digit_bits(), kWidth);
    const Key flip = select(arguments_.source.flip() != 0, ~Key(0), 0);
    const Key key = math::order_key(from_words<Key>(item), shape_.dtype) ^ flip;
    return (key & (~Key(0) >> Key::from_value(unused))) >> Key::from_value(shift_.get());
  }

  U32 count_numbers() const {
    const std::vector<U32> slots = striped_slots(shape_);
    Variable<U32> count;
    for_each_tile(slots, [&](const Stretch& tile, U32, const std::vector<Words>& items) {
      for (int i = 0; i < shape_.items; ++i) {
        count += one_if(tile.has(slots[i]) & !OrderKey(shape_.dtype, items[i]).is_nan());
      }
    });
    return sum_over_group(count.get(), shape_.threads).total;
  }

  /// How many keys that begin with the prefix go on with the digit that equals this thread's index.
  U32 count_next_digits() const {
    const Shared<U32> counts(shape_.threads);
    counts.store(thread_index(), 0);
    barrier();
    const std::vector<U32> slots = striped_slots(shape_);
    for_each_tile(slots, [&](const Stretch& tile, U32, const std::vector<Words>& items) {
      for (int i = 0; i < shape_.items; ++i) {
        const Key digits = leading_digits(items[i]);
        when(tile.has(slots[i]) & ((digits >> shape_.digit_bits()) == prefix_),
             [&] { counts.add_atomically(cast<std::uint32_t>(digits) % shape_.threads, 1); });
      }
    });
    barrier();
    return counts.load(thread_index());
  }

  /// Returns whether the order among the keys with the longer prefix no longer matters.
  Condition add_digit() {
    shift_ = shift_ - shape_.digit_bits();
    const U32 count = count_next_digits();
    const U32 before = sum_over_group(count, shape_.threads).before;
    const Shared<U32> verdict(4);
    when((before < missing_) & (missing_ <= before + count),
         [&] { verdict.store_run(0, Words{thread_index(), missing_ - before, count, 0}); });
    barrier();
    const Words words = verdict.load_run(0, 4);
    prefix_ = prefix_ << shape_.digit_bits() | Key::from_value(words[0]);
    missing_ = words[1];
    return words[2] == (goal_ == Goal::Leaders ? words[1] : U32(1));
  }

  /// Each thread takes consecutive elements here, so that a sum over the group numbers them.
  void write() const {
    std::vector<U32> slots(shape_.items);
    for (int i = 0; i < shape_.items; ++i) slots[i] = thread_index() * shape_.items + i;
    Variable<U32> earlier_leads;
    Variable<U32> earlier_ties;
    for_each_tile(slots, [&](const Stretch& tile, U32 position, const std::vector<Words>& items) {
      // A bit for each item: whether its key begins with less than the prefix, or with it.
      U32 leads = 0;
      U32 ties = 0;
      for (int i = 0; i < shape_.items; ++i) {
        const Key digits = leading_digits(items[i]);
        if (goal_ == Goal::Leaders)
          leads = leads | one_if(tile.has(slots[i]) & (digits < prefix_)) << i;
        ties = ties | one_if(tile.has(slots[i]) & (digits == prefix_)) << i;
      }
      const GroupSum<U32> sum =
          sum_over_group(count_ones(leads) << 16 | count_ones(ties), shape_.threads);
      when((leads | ties) != 0, [&] {
        write_items(tile.with_origins(items, slots, position),
                    {leads, earlier_leads + (sum.before >> 16)},
                    {ties, earlier_ties + (sum.before & 0xFFFF)});
      });
      earlier_leads += sum.total >> 16;
      earlier_ties += sum.total & 0xFFFF;
      barrier();
    });
  }

  /// Some of a thread's items, and how many of their kind the stretch has before its first item.
  struct Subset {
    U32 bits;
    U32 earlier;

    Condition has(int item) const { return (bits & (1U << item)) != 0; }
    U32 before(int item) const { return earlier + count_ones(bits & ((1U << item) - 1)); }
  };

  void write_items(const std::vector<Words>& items, Subset leads, Subset ties) const {
    Writer writer(arguments_.target, shape_.dtype);
    for (int i = 0; i < shape_.items; ++i) {
      if (goal_ == Goal::Leaders) {
        const U32 place = leads.before(i) + smaller(ties.before(i), missing_);
        writer.add(leads.has(i) | (ties.has(i) & (ties.before(i) < missing_)), group_index(1),
                   group_index(0) * arguments_.needed() + place, items[i]);
      } else {
        writer.add(ties.has(i) & (ties.before(i) + 1 == missing_), group_index(1), 0, items[i]);
      }
    }
    writer.write();
  }

  TileShape shape_;
  Goal goal_;
  const SelectInStretches::Arguments& arguments_;
  /// Of the stretch, in its row.
  U32 position_;
  U32 size_;
  /// The wanted key's digits from `shift_` up, and its rank from 1 among the keys that have them.
  Variable<U32> shift_;
  Variable<Key> prefix_;
  Variable<U32> missing_;
};

}  // namespace

void SelectInStretches::trace(const Arguments& arguments) const {
  if (words_in(shape.dtype) == 1) {
    SelectTracer<U32>(*this, arguments).trace();
  } else {
    SelectTracer<U64>(*this, arguments).trace();
  }
}

}  // namespace rushlight::gpu
