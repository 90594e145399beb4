#include "gpu/kernels/pivot_election.h"

#include <algorithm>
#include <bit>
#include <vector>

namespace rushlight::gpu {
namespace {

Words better(const Words& a, const Words& b) {
  if (a.size() == 1) return {larger(a[0], b[0])};
  Condition less = join_words(a[0], a[1]) < join_words(b[0], b[1]);
  if (a.size() == 3) less = (a[2] < b[2]) | ((a[2] == b[2]) & less);
  return select_words(less, b, a);
}

Words best_among(int threads, Words ballot) {
  for (int mask = 1; mask < threads; mask *= 2) {
    Words other;
    for (const U32 word : ballot) other.push_back(shuffle_xor(word, mask, threads));
    ballot = better(ballot, other);
  }
  return ballot;
}

}  // namespace

PivotElection::PivotElection(const Team& team, int positions, bool exact)
    : team_(team),
      spare_(std::bit_ceil<std::uint32_t>(positions) - 1),
      exact_(exact),
      cluster_(device_limits().subgroup_shuffle ? std::min(team.size, device_limits().subgroup_size)
                                                : 1) {}

U32 PivotElection::choose(std::span<const Candidate> own) {
  Words best = ballot_of(own[0]);
  for (const Candidate& candidate : own.subspan(1)) best = better(best, ballot_of(candidate));
  best = best_among(cluster_, best);
  if (synchronizes()) best = best_of_clusters(best);
  return ~best[0] & spare_;
}

Words PivotElection::ballot_of(const Candidate& candidate) const {
  const auto& [merit, position, running] = candidate;
  Words ballot = {position ^ spare_};
  if (exact_) {
    ballot.insert(ballot.end(), merit.begin(), merit.end());
  } else {
    // Rounding up keeps the least merit above none.
    const U32 top = merit.size() == 1 ? merit[0] : merit[1] | smaller(merit[0], 1);
    ballot[0] = ballot[0] | ((top + spare_) & ~spare_);
  }
  return select_words(running, ballot, Words(ballot.size()));
}

Words PivotElection::best_of_clusters(const Words& ballot) {
  const int clusters = team_.size / cluster_;
  const int leaders_in_group = team_.group_size / cluster_;
  const auto words = static_cast<int>(ballot.size());
  if (!leaders_) leaders_.emplace(words * leaders_in_group);
  const Shared<U32>& leaders = *leaders_;
  when(thread_index() % cluster_ == 0, [&] {
    for (int i = 0; i < words; ++i) {
      leaders.store(thread_index() / cluster_ + i * leaders_in_group, ballot[i]);
    }
  });
  team_.synchronize();

  // Where there are many, neighbours share the reading. Without shuffles that costs barriers, so
  // they do it only to keep the unrolled code short.
  const int readers =
      cluster_ > 1 ? std::clamp(clusters / 4, 1, cluster_) : std::max(clusters / 32, 1);
  const int share = clusters / readers;
  const U32 first = team_.place() * clusters + thread_index() % readers * share;
  std::vector<Words> ballots(share);
  for (int i = 0; i < words; ++i) {
    const Words parts = leaders.load_run(first + i * leaders_in_group, share);
    for (int j = 0; j < share; ++j) ballots[j].push_back(parts[j]);
  }
  for (int j = 1; j < share; ++j) ballots[0] = better(ballots[0], ballots[j]);
  return best_among(readers, ballots[0]);
}

}  // namespace rushlight::gpu
