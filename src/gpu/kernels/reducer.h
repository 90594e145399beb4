#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/plans/reduce.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/team_tree.h"

namespace rushlight::gpu {

/// What the host needs to know about a reducer.
struct ReducerTraits {
  int state_words;
  bool has_shortcut;
  bool is_dear;
};

ReducerTraits traits_of(Reduction reduction, ScalarType compute);

/// A reducer of math/reducer.h whose type is known only while tracing. Its state is some words.
class Reducer {
 public:
  using State = Words;

  /// A number of the compute dtype.
  struct Term {
    Number value;
    U64 position;
  };
  /// A term that may lie beyond the end. All that follow such a one do too.
  struct Candidate {
    Number value;
    Condition is_present;
  };
  struct Shortcut {
    State state;
    Condition valid;
  };

  /// The terms that a shortcut takes.
  static constexpr int kBatch = 8;

  /// `parameter` has the bits of a real number of the compute dtype.
  static std::unique_ptr<Reducer> make(Reduction reduction, ScalarType compute,
                                       std::span<const U32> parameter);
  virtual ~Reducer() = default;

  virtual State identity() const = 0;
  virtual State start(const Term& term) const = 0;
  virtual State combine(const State& a, const State& b) const = 0;
  /// Never valid if the reducer has none.
  virtual Shortcut shortcut(std::span<const Term, kBatch> terms) const = 0;
  virtual std::vector<Number> finish(const State& state) const = 0;

  State combine_pairwise(std::span<const State> states) const;
  /// The state for any number of terms in registers, whose positions do not matter.
  virtual State fold(std::span<const Candidate> terms) const;
  /// The state for the terms of the whole team.
  virtual State join(const TeamTree& team, const State& own) const = 0;
  /// The same by `combine` alone. See `TeamTree::join`.
  State join_in_tree(const TeamTree& team, const State& own, bool commutes) const;
};

}  // namespace rushlight::gpu
