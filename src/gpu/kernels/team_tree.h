#pragma once

#include "gpu/kernels/reducer.h"

namespace rushlight::gpu {

/// Gives every member of a team the reducer's state for all of them, with the same bits. A team is
/// `team` threads that lie `spacing` apart. The whole group must take part.
class TeamTree {
 public:
  using State = Reducer::State;

  /// No state has more than `most_words`.
  TeamTree(int threads, int team, int spacing, int most_words);

  /// If it `commutes`, the order of two states changes no bit of their combination.
  State join(const Reducer& reducer, bool commutes, const State& own) const;

 private:
  State swap(State state, U32 partner, bool shuffles) const;
  State one_of_each_subgroup(State state) const;

  int threads_;
  int spacing_;
  int span_;
  /// Threads that exchange words without a barrier.
  int lanes_;
  Shared<U32> exchange_;
};

}  // namespace rushlight::gpu
