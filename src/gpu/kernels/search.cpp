#include <algorithm>

#include "gpu/kernels/indexing.h"
#include "gpu/kernels/order_key.h"
#include "gpu/kernels/sort.h"

namespace rushlight::gpu {
namespace {

using Answer = SearchPlan::Answer;

/// A thread for each of at most `kIndexLimit` values.
struct SearchKernel {
  Answer answer;
  ScalarType dtype;
  ScalarType output;
  /// Whether a position in a sorted row needs 64 bits.
  bool long_rows;

  struct Arguments {
    Argument<std::byte*> output;
    Argument<const std::byte*> sorted;
    Argument<const std::byte*> values;
    Argument<std::uint64_t> length;
    Argument<std::uint32_t> total;
    Divisor values_per_row;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const U32 i = global_index();
    return_if(i >= arguments.total());
    const U64 number = cast<std::uint64_t>(arguments.values_per_row.divide(i).quotient);
    const ElementPointer row =
        ElementPointer(arguments.sorted(), {dtype}) + number * arguments.length();
    const OrderKey key = OrderKey::load(ElementPointer(arguments.values(), {dtype}) + i, dtype);
    const U64 found = long_rows ? find(row, arguments.length(), key)
                                : join_words(find(row, low_word(arguments.length()), key), 0);
    (ElementPointer(arguments.output(), {output}) + i).store(encode(output, found));
  }

  template <class Index>
  Index find(const ElementPointer& row, Index length, const OrderKey& key) const {
    const Index count = count_before(row, dtype, length, [&](const OrderKey& other) {
      return answer == Answer::Left ? other < key : !(key < other);
    });
    if (answer == Answer::Left || answer == Answer::Right) return count;

    const Index last_passed = larger(count, 1) - 1;
    if (answer == Answer::Bin) {
      const Condition outside =
          (key < OrderKey::load(row, dtype)) | (OrderKey::load(row + (length - 1), dtype) < key);
      return select(outside, length - 1, smaller(last_passed, length - 2));
    }
    const Condition present = (OrderKey::load(row + last_passed, dtype) == key) & !key.is_nan();
    return select(answer == Answer::Present ? present : !present, Index(1), 0);
  }
};

}  // namespace

void search(GpuBackend& backend, const SearchPlan& plan) {
  const SearchKernel kernel = {plan.answer, plan.values.dtype, plan.output.dtype,
                               plan.length > kIndexLimit};
  const std::int64_t size = element_size(kernel.dtype);
  // A launch takes whole rows, or part of one.
  for (std::int64_t done = 0, total = 0; done < plan.rows * plan.count; done += total) {
    const std::int64_t row = done / plan.count;
    const std::int64_t columns = std::min(plan.count - done % plan.count, kIndexLimit);
    total = columns * (columns < plan.count ? 1 : std::min(plan.rows - row, kIndexLimit / columns));
    backend.launch(kernel, {divide_up(total, kGroupSize)},
                   {plan.output.data + done * element_size(kernel.output),
                    plan.sorted.data + row * plan.length * size, plan.values.data + done * size,
                    static_cast<std::uint64_t>(plan.length), static_cast<std::uint32_t>(total),
                    static_cast<std::uint32_t>(columns)});
  }
}

}  // namespace rushlight::gpu
