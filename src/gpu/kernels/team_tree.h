#pragma once

#include "core/function_ref.h"
#include "gpu/builder.h"

namespace rushlight::gpu {

/// Gives every member of a team the combination of all their states, with the same bits. A team is
/// `team` threads that lie `spacing` apart. The whole group must take part.
class TeamTree {
 public:
  using State = Words;
  using Combine = FunctionRef<State(const State&, const State&)>;

  /// No state has more than `most_words`.
  TeamTree(int threads, int team, int spacing, int most_words);

  /// If it `commutes`, the order of two states changes no bit of their combination.
  State join(const State& own, Combine combine, bool commutes) const;

  int size() const { return span_ / spacing_; }
  /// Whether any team of the group says so. The members of each must agree.
  Condition any_team(Condition condition) const;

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
