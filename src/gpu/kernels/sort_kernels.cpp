#include "gpu/kernels/sort_kernels.h"

#include <algorithm>
#include <vector>

#include "gpu/kernels/group_sum.h"
#include "gpu/kernels/sort_parts.h"
#include "gpu/kernels/word_variables.h"

namespace rushlight::gpu {
namespace {

/// Items that a loop can change.
class ItemVariables {
 public:
  explicit ItemVariables(const std::vector<Words>& items) : items_(items.begin(), items.end()) {}

  std::vector<Words> get() const {
    std::vector<Words> items(items_.size());
    std::ranges::transform(items_, items.begin(), &WordVariables::get);
    return items;
  }

  void set(const std::vector<Words>& items) {
    for (std::size_t i = 0; i < items.size(); ++i) items_[i].set(items[i]);
  }

 private:
  std::vector<WordVariables> items_;
};

std::vector<U32> digits_of(const std::vector<Words>& items, TileShape shape, U32 pass, U32 flip) {
  std::vector<U32> digits(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) digits[i] = shape.digit(items[i], pass, flip);
  return digits;
}

/// For the digit that equals this thread's index: the rank in the row of the tile's first item
/// that has it.
U32 first_rank_of_digit(const CountDigits::Arguments& counted, int threads) {
  const Pointer<const std::uint32_t> sums =
      counted.counts() + (group_index(1) * counted.tiles() * threads + thread_index());
  const U32 in_earlier_tiles = sums.load((larger(group_index(0), 1) - 1) * threads);
  const U32 in_row = sums.load((counted.tiles() - 1) * threads);
  return sum_over_group(in_row, threads).before + select(group_index(0) > 0, in_earlier_tiles, 0);
}

}  // namespace

void SortTiles::trace(const Arguments& arguments) const {
  const U32 first_row = group_index() * arguments.rows_per_tile();
  const U32 rows = smaller(arguments.rows() - first_row, arguments.rows_per_tile());
  const Stretch tile(arguments.source, shape, first_row * arguments.length(),
                     rows * arguments.length());
  const RadixTile radix(shape);
  const std::vector<U32> slots = radix.slots();
  std::vector<Words> loaded = tile.load(slots);
  for (int i = 0; i < shape.items; ++i) loaded[i].push_back(slots[i]);

  ItemVariables current(loaded);
  loop(arguments.key_passes() + select(rows > 1, U32(1), 0), [&](U32 pass) {
    const std::vector<Words> items = current.get();
    const U32 key_pass = smaller(pass, arguments.key_passes() - 1);
    std::vector<U32> digits = digits_of(items, shape, key_pass, arguments.source.flip());
    for (int i = 0; i < shape.items; ++i) {
      const U32 row = arguments.length.divide(items[i].back()).quotient;
      digits[i] = tile.or_last(slots[i], select(pass == key_pass, digits[i], row));
    }
    current.set(radix.exchange(items, radix.rank(digits).places, slots));
  });

  std::vector<Words> items = current.get();
  std::vector<U32> first_slots(shape.items);
  std::vector<U32> positions(shape.items);
  for (int i = 0; i < shape.items; ++i) {
    first_slots[i] = items[i].back();
    positions[i] = arguments.length.divide(first_slots[i]).remainder;
  }
  const std::vector<U32> origins = tile.origins(first_slots, positions);
  Writer writer(arguments.target, shape.dtype);
  for (int i = 0; i < shape.items; ++i) {
    const auto [row, rank] = arguments.length.divide(slots[i]);
    items[i].back() = origins[i];
    writer.add(tile.has(slots[i]), first_row + row, rank, items[i]);
  }
  writer.write();
}

void CountDigits::trace(const Arguments& arguments) const {
  const Stretch tile = Stretch::of_group(arguments.source, shape);
  const std::vector<U32> slots = striped_slots(shape);
  const std::vector<U32> digits =
      digits_of(tile.load(slots), shape, arguments.pass(), arguments.source.flip());
  const Shared<U32> counts(shape.threads);
  counts.store(thread_index(), 0);
  barrier();
  for (int i = 0; i < shape.items; ++i) {
    when(tile.has(slots[i]), [&] { counts.add_atomically(digits[i], 1); });
  }
  barrier();
  const U32 number = group_index(1) * arguments.tiles() + group_index(0);
  arguments.counts().store(number * shape.threads + thread_index(), counts.load(thread_index()));
}

void ScatterByDigit::trace(const Arguments& arguments) const {
  const CountDigits::Arguments& counted = arguments.counted;
  const Stretch tile = Stretch::of_group(counted.source, shape);
  const RadixTile radix(shape);
  const std::vector<U32> slots = radix.slots();
  std::vector<Words> items = tile.load(slots);
  if (moves_origins != 0) items = tile.with_origins(items, slots, group_index(0) * shape.size());
  const U32 first_rank = first_rank_of_digit(counted, shape.threads);

  std::vector<U32> digits = digits_of(items, shape, counted.pass(), counted.source.flip());
  for (int i = 0; i < shape.items; ++i) digits[i] = tile.or_last(slots[i], digits[i]);
  const RadixTile::Ranking ranking = radix.rank(digits);
  const Shared<U32> place_to_rank(shape.threads);
  place_to_rank.store(thread_index(), first_rank - ranking.digit_start);

  // Once the tile is in order, neighbouring threads write neighbouring addresses.
  const std::vector<U32> places = striped_slots(shape);
  items = radix.exchange(items, ranking.places, places);
  digits = digits_of(items, shape, counted.pass(), counted.source.flip());
  Writer writer(arguments.target, shape.dtype);
  for (int i = 0; i < shape.items; ++i) {
    const U32 rank = places[i] + place_to_rank.load(digits[i]);
    writer.add(tile.has(places[i]), group_index(1), rank, items[i]);
  }
  writer.write();
}

}  // namespace rushlight::gpu
