#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/class_losses.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

/// The places of a lattice that are worth a thread.
constexpr std::int64_t kGrain = 1024;

/// log(e^a + e^b + e^c).
template <class T>
T add_paths(T a, T b, T c) {
  if (b > a) std::swap(a, b);
  if (c > a) std::swap(a, c);
  if (b == -INFINITY && c == -INFINITY) return a;
  return a + std::log(1 + std::exp(b - a) + (c == -INFINITY ? 0 : std::exp(c - a)));
}

/// The paths to the end are those from the start, with steps and states reversed.
template <class T>
void align(const CtcPlan& plan, std::int64_t sequence) {
  constexpr T kNever = -INFINITY;
  const bool is_forward = plan.losses.defined();
  const std::int64_t* lengths = plan.lengths.data_ptr<std::int64_t>() + 2 * sequence;
  const std::int64_t steps = std::min(lengths[0], plan.lattice.size(0));
  const std::int64_t states = std::clamp<std::int64_t>(lengths[1], 1, plan.lattice.size(2));
  const std::int64_t* labels =
      plan.labels.data_ptr<std::int64_t>() + sequence * plan.labels.size(1);
  const IntArrayRef strides = plan.log_probs.strides();
  const std::int64_t classes = plan.log_probs.size(2);
  const std::int64_t direction = is_forward ? 1 : -1;

  // Two states that are never reached come before the first.
  std::vector<T> reached(states + 2, kNever);
  reached[2] = 0;
  for (std::int64_t turn = 0; turn < steps; ++turn) {
    const std::int64_t step = is_forward ? turn : steps - 1 - turn;
    const T* scores = plan.log_probs.data_ptr<T>() + step * strides[0] + sequence * strides[1];
    T* row = plan.lattice.data_ptr<T>() +
             (step * plan.lattice.size(1) + sequence) * plan.lattice.size(2);
    for (std::int64_t rank = states - 1; rank >= 0; --rank) {
      const std::int64_t state = is_forward ? rank : states - 1 - rank;
      const std::int64_t label = labels[state];
      const bool skips = rank >= 2 && label != labels[state - 2 * direction];
      const T arrived =
          add_paths(reached[rank + 2], reached[rank + 1], skips ? reached[rank] : kNever);
      reached[rank + 2] =
          label >= 0 && label < classes ? arrived + scores[label * strides[2]] : kNever;
      row[state] = is_forward ? reached[rank + 2] : arrived;
    }
  }
  if (is_forward) {
    plan.losses.data_ptr<T>()[sequence] =
        0 - add_paths(reached[states + 1], reached[states], kNever);
  }
}

}  // namespace

void align_labels(const CtcPlan& plan) {
  const auto align_one = plan.lattice.dtype() == kDouble ? align<double> : align<float>;
  parallel_for(plan.lattice.size(1), kGrain / (plan.lattice.size(0) * plan.lattice.size(2)),
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t sequence = begin; sequence < end; ++sequence) {
                   align_one(plan, sequence);
                 }
               });
}

}  // namespace rushlight::cpu
