#include "gpu/kernels/team_tree.h"

#include <algorithm>

#include "gpu/kernels/powers_of_two.h"
#include "gpu/kernels/word_variables.h"

namespace rushlight::gpu {

TeamTree::TeamTree(int threads, int team, int spacing, int most_words)
    : threads_(threads),
      spacing_(spacing),
      span_(team * spacing),
      lanes_(device_limits().subgroup_shuffle ? std::min(device_limits().subgroup_size, span_) : 1),
      exchange_(threads * most_words) {}

TeamTree::State TeamTree::join(const State& own, Combine combine, bool commutes) const {
  WordVariables total(own);
  // Combines with the thread at each distance from `first` to below `end`.
  const auto swap_rounds = [&](int first, int end) {
    if (first >= end) return;
    loop(exponent_of(end / first), [&](U32 round) {
      const U32 distance = first << round;
      const State mine = total.get();
      const State theirs = swap(mine, thread_index() ^ distance, end <= lanes_);
      const Condition leads = commutes | ((thread_index() & distance) == 0);
      total.set(combine(select_words(leads, mine, theirs), select_words(leads, theirs, mine)));
    });
  };
  swap_rounds(spacing_, lanes_);
  const int subgroups = span_ / lanes_;
  if (spacing_ == 1 && subgroups > 1 && subgroups <= lanes_) {
    total.set(one_of_each_subgroup(total.get()));
    swap_rounds(1, subgroups);
  } else {
    swap_rounds(std::max(spacing_, lanes_), span_);
  }
  return total.get();
}

Condition TeamTree::any_team(Condition condition) const {
  if (size() == threads_) return condition;
  const Shared<U32> votes(1);
  when(thread_index() == 0, [&] { votes.store(0, 0); });
  barrier();
  when(condition, [&] { votes.add_atomically(0, 1); });
  barrier();
  return votes.load(0) != 0;
}

TeamTree::State TeamTree::swap(State state, U32 partner, bool shuffles) const {
  if (shuffles) {
    for (U32& word : state) word = shuffle_word(word, partner % lanes_, lanes_);
    return state;
  }
  const int words = static_cast<int>(state.size());
  for (int i = 0; i < words; ++i) exchange_.store(thread_index() + i * threads_, state[i]);
  barrier();
  for (int i = 0; i < words; ++i) state[i] = exchange_.load(partner + i * threads_);
  barrier();
  return state;
}

/// Spreads the states of the team's subgroups over the lanes of each. With memory of its own, that
/// takes one barrier.
TeamTree::State TeamTree::one_of_each_subgroup(State state) const {
  const int words = static_cast<int>(state.size());
  const Shared<U32> states(threads_ / lanes_ * words);
  when(thread_index() % lanes_ == 0, [&] {
    for (int i = 0; i < words; ++i) states.store(thread_index() / lanes_ * words + i, state[i]);
  });
  barrier();
  const int subgroups = span_ / lanes_;
  const U32 source = thread_index() / span_ * subgroups + thread_index() % subgroups;
  for (int i = 0; i < words; ++i) state[i] = states.load(source * words + i);
  return state;
}

}  // namespace rushlight::gpu
