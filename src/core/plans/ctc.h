#pragma once

#include <cstdint>

#include "rushlight/tensor.h"

namespace rushlight {

/// The recurrence of connectionist temporal classification (Graves, Fernández, Gomez and
/// Schmidhuber, 2006). A sequence of L labels has 2 L + 1 states: the labels, between blanks. At
/// each step a path stays, moves on by one state, or skips a blank between two different labels.
///
/// No tensor has a lazy flag, and all but `log_probs` are contiguous.
struct CtcPlan {
  /// [steps, batch, classes], of float32 or float64.
  Tensor log_probs;
  /// [batch, states]: the class of each state, in int64. A state whose class is out of range is
  /// never reached.
  Tensor labels;
  /// [batch, 2]: the steps and the states that each sequence has, in int64. A hook on saved
  /// tensors can write to them, so kernels keep them within the lattice.
  Tensor lengths;
  /// [steps, batch, states], and minus infinity at first. It gets the logarithm of the probability
  /// of all paths from the start up to and including each place, or from after it to the end.
  Tensor lattice;
  /// [batch]: minus that of all whole paths. If it is undefined, the paths to the end are wanted.
  Tensor losses;
};

}  // namespace rushlight
