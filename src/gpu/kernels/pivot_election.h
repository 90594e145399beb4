#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "gpu/kernels/teams.h"
#include "math/pivot.h"

namespace rushlight::gpu {

/// Finds the row with the best pivot among those that the threads of a team hold. Of equals, the
/// first wins.
class PivotElection {
 public:
  /// The shared memory that it may take for each thread, that of its shuffles included.
  static constexpr int kBytesPerThread = 16;

  struct Candidate {
    /// From `merit_of`.
    Words merit;
    U32 position;
    Condition running;
  };

  /// Positions are below `positions`. Unless it is `exact`, they take the place of the merit's last
  /// bits, so that one word decides; of 128, the winner is then within a thousandth of the largest.
  PivotElection(const Team& team, int positions, bool exact);

  /// The bits of `math::pivot_merit`, lowest first.
  template <class Entry>
  static Words merit_of(const Entry& entry) {
    Words words;
    append_words(words, math::pivot_merit(entry));
    return words;
  }

  /// The winner's position. At least one candidate of the team must be running, and a barrier must
  /// come between two elections.
  U32 choose(std::span<const Candidate> own);

  /// Whether an election passes a barrier of the team. Shuffles alone do not order memory.
  bool synchronizes() const { return cluster_ < team_.size; }

 private:
  /// A number of several words, lowest first, which is largest for the winner.
  Words ballot_of(const Candidate& candidate) const;
  Words best_of_clusters(const Words& ballot);

  Team team_;
  std::uint32_t spare_;
  bool exact_;
  /// The threads that can shuffle among themselves.
  int cluster_;
  /// The clusters' ballots, in one place for all elections.
  std::optional<Shared<U32>> leaders_;
};

}  // namespace rushlight::gpu
