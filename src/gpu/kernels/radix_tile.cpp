#include "gpu/kernels/radix_tile.h"

#include <algorithm>

#include "gpu/kernels/group_sum.h"

namespace rushlight::gpu {
namespace {

constexpr int kTeam = TileShape::kTeam;

U32 team() { return thread_index() / kTeam; }
U32 member() { return thread_index() % kTeam; }

}  // namespace

RadixTile::RadixTile(TileShape shape)
    : shape_(shape), room_(std::max(teams() * shape.threads, shape.size())) {}

std::vector<U32> RadixTile::slots() const {
  const U32 first = team() * (kTeam * shape_.items) + member();
  std::vector<U32> slots(shape_.items);
  for (int i = 0; i < shape_.items; ++i) slots[i] = first + i * kTeam;
  return slots;
}

/// Each member adds one to the upper half of its digit's counter, and its own bit to the lower. So
/// it learns which members share the digit, whatever the order in which the additions were made.
U32 RadixTile::rank_in_team(U32 counter) const {
  room_.add_atomically(counter, (U32(1) << member()) + (1U << kTeam));
  team_barrier(kTeam);
  const U32 word = room_.load(counter);
  team_barrier(kTeam);
  const U32 peers = word % (1U << kTeam);
  const U32 this_and_later = peers >> member();
  when(this_and_later == 1, [&] { room_.store(counter, word - peers); });
  team_barrier(kTeam);
  return (word >> kTeam) - count_ones(this_and_later);
}

RadixTile::Ranking RadixTile::rank(const std::vector<U32>& digits) const {
  const auto own_counter = [&](int of_team) { return thread_index() + of_team * shape_.threads; };
  for (int i = 0; i < teams(); ++i) room_.store(own_counter(i), 0);
  barrier();

  const U32 counters = team() * shape_.threads;
  std::vector<U32> places(digits.size());
  for (std::size_t i = 0; i < digits.size(); ++i) places[i] = rank_in_team(counters + digits[i]);
  barrier();

  std::vector<U32> in_earlier_teams(teams());
  U32 count = 0;
  for (int i = 0; i < teams(); ++i) {
    in_earlier_teams[i] = count;
    count = count + (room_.load(own_counter(i)) >> kTeam);
  }
  const U32 start = sum_over_group(count, shape_.threads).before;
  for (int i = 0; i < teams(); ++i) room_.store(own_counter(i), start + in_earlier_teams[i]);
  barrier();

  for (std::size_t i = 0; i < digits.size(); ++i) {
    places[i] = places[i] + room_.load(counters + digits[i]);
  }
  barrier();
  return {places, start};
}

std::vector<Words> RadixTile::exchange(std::vector<Words> items, const std::vector<U32>& places,
                                       const std::vector<U32>& slots) const {
  for (std::size_t word = 0; word < items[0].size(); ++word) {
    for (std::size_t i = 0; i < items.size(); ++i) room_.store(places[i], items[i][word]);
    barrier();
    for (std::size_t i = 0; i < items.size(); ++i) items[i][word] = room_.load(slots[i]);
    barrier();
  }
  return items;
}

}  // namespace rushlight::gpu
