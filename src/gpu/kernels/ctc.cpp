// A group follows a strip of one sequence's states through some steps, with a state for each
// thread. States depend only on earlier ones, so strips are launched in order. Where a strip meets
// the one before, in states or in steps, it reads that one's results from the lattice.
//
// The paths to the end are those from the start, with steps and states reversed. So a turn is a
// step, and a rank is a state, counted in the direction of the work.

#include <algorithm>

#include "gpu/kernels/class_losses.h"
#include "gpu/kernels/indexing.h"
#include "math/rows.h"

namespace rushlight::gpu {
namespace {

/// The states before a strip's own that its first threads repeat.
constexpr int kOverlap = 2;
constexpr std::int64_t kTurnsPerLaunch = 4096;
constexpr int kLargestGroup = 512;

struct CtcKernel {
  std::uint16_t threads;
  ScalarType dtype;
  bool is_forward;

  struct Arguments {
    Argument<const std::byte*> log_probs;
    std::array<Argument<std::uint64_t>, 3> strides;
    Argument<std::uint64_t> classes;
    Argument<const std::int64_t*> labels;
    Argument<const std::int64_t*> lengths;
    Argument<std::byte*> lattice;
    Argument<std::uint64_t> lattice_step;
    Argument<std::uint32_t> most_steps;
    Argument<std::uint32_t> most_states;
    Argument<std::byte*> losses;
    Argument<std::uint32_t> first_rank;
    Argument<std::uint32_t> first_turn;
  };

  int group_size() const { return threads; }
  void trace(const Arguments& arguments) const;
};

template <class V>
class Tracer {
  using T = typename V::Element;
  static constexpr T kNever = -math::Format<V>::kInfinity;

 public:
  Tracer(const CtcKernel& kernel, const CtcKernel::Arguments& arguments)
      : kernel_(kernel),
        arguments_(arguments),
        sequence_(cast<std::uint64_t>(group_index())),
        steps_(length(0, arguments.most_steps())),
        states_(length(1, arguments.most_states())),
        rank_(arguments.first_rank() + thread_index() - kOverlap),
        has_state_(rank_ < states_),
        label_(label_at(rank_)),
        is_reachable_(has_state_ & (label_ < arguments.classes())),
        skips_((rank_ >= 2) & (label_at(rank_ - 2) != label_)),
        rows_(2 * kernel.threads) {}

  void trace() const {
    const U32 first = arguments_.first_turn();
    return_if((first > steps_) | (arguments_.first_rank() >= states_));
    Variable<V> reached(select(has_state_ & (rank_ == 0), V(0), kNever));
    when(first > 0, [&] { reached = recorded(first - 1, score(first - 1)); });
    Variable<V> upcoming(score(first));

    loop(first, smaller(steps_, first + kTurnsPerLaunch), 1, [&](U32 turn) {
      const V own_score = upcoming;
      upcoming = score(turn + 1);
      const V arrived = arrive(turn, reached);
      reached = select(is_reachable_, arrived + own_score, kNever);
      when(
          thread_index() < kOverlap, [&] { reached = recorded(turn, own_score); },
          [&] {
            when(has_state_, [&] { place(turn).store(0, kernel_.is_forward ? reached : arrived); });
          });
    });
    if (!kernel_.is_forward) return;

    // The whole paths are those that one more step would bring to the last blank.
    return_if(steps_ >= first + kTurnsPerLaunch);
    const V whole = arrive(steps_, reached);
    when((thread_index() >= kOverlap) & (rank_ == states_ - 1),
         [&] { Pointer<T>(arguments_.losses().address()).store(sequence_, V(0) - whole); });
  }

 private:
  U32 length(int column, const U32& most) const {
    return smaller(cast<std::uint32_t>(arguments_.lengths().load(sequence_ * 2 + column)), most);
  }

  /// Sums the paths that come to this thread's state. Turns use the two rows alternately, so one
  /// barrier is enough.
  V arrive(U32 turn, const V& stayed) const {
    const U32 row = turn % 2 * kernel_.threads;
    rows_.store(row + thread_index(), stayed);
    barrier();
    const U32 own = row + larger(thread_index(), U32(kOverlap));
    const V moved = rows_.load(own - 1);
    const V skipped = select(skips_, rows_.load(own - 2), kNever);
    const V peak = larger(larger(stayed, moved), larger(skipped, math::RowSummary<V>::kNoPeak));
    const V sum = math::exp_of_negative(stayed - peak) + math::exp_of_negative(moved - peak) +
                  math::exp_of_negative(skipped - peak);
    // The sum is at least 1, unless it is zero or NaN.
    return select(sum >= 1, peak + math::log1p_ordinary(sum - 1), select(sum == 0, V(kNever), sum));
  }

  /// What an earlier launch found, with the score of that turn.
  V recorded(U32 turn, const V& own_score) const {
    const auto read = [&] { return place(turn).load() + (kernel_.is_forward ? V(0) : own_score); };
    return math::where_needed(is_reachable_, read, V(kNever));
  }

  /// Beyond the last turn it is any number.
  V score(U32 turn) const {
    const auto& strides = arguments_.strides;
    const U64 offset =
        step_at(turn) * strides[0]() + sequence_ * strides[1]() + label_ * strides[2]();
    return Pointer<T>(arguments_.log_probs().address())
        .load(select(is_reachable_ & (turn < steps_), offset, 0));
  }

  Pointer<T> place(U32 turn) const {
    return Pointer<T>(arguments_.lattice().address()) +
           (step_at(turn) * arguments_.lattice_step() + column_at(rank_));
  }
  U64 label_at(U32 rank) const {
    return cast<std::uint64_t>(
        arguments_.labels().load(select(rank < states_, column_at(rank), 0)));
  }
  U64 step_at(U32 turn) const {
    return cast<std::uint64_t>(kernel_.is_forward ? turn : steps_ - 1 - turn);
  }
  U64 column_at(U32 rank) const {
    return sequence_ * cast<std::uint64_t>(arguments_.most_states()) +
           cast<std::uint64_t>(kernel_.is_forward ? rank : states_ - 1 - rank);
  }

  const CtcKernel& kernel_;
  const CtcKernel::Arguments& arguments_;
  U64 sequence_;
  U32 steps_;
  U32 states_;
  /// It wraps round for the threads before the first state.
  U32 rank_;
  Condition has_state_;
  U64 label_;
  Condition is_reachable_;
  Condition skips_;
  Shared<V> rows_;
};

void CtcKernel::trace(const Arguments& arguments) const {
  dtype == kDouble ? Tracer<F64>(*this, arguments).trace() : Tracer<F32>(*this, arguments).trace();
}

}  // namespace

void align_labels(GpuBackend& backend, const CtcPlan& plan) {
  const std::int64_t steps = plan.lattice.size(0);
  const std::int64_t batch = plan.lattice.size(1);
  const std::int64_t states = plan.lattice.size(2);
  if (std::max({steps, batch, states}) > kIndexLimit / 2) {
    fail<NotImplementedError>(
        "there are {} steps, {} sequences and {} states; expected at most {} on a GPU", steps,
        batch, states, kIndexLimit / 2);
  }
  const bool is_long =
      states + kOverlap > kGroupSize && backend.limits().max_group_size >= kLargestGroup;
  const CtcKernel kernel = {
      .threads = static_cast<std::uint16_t>(is_long ? kLargestGroup : kGroupSize),
      .dtype = plan.lattice.dtype(),
      .is_forward = plan.losses.defined()};
  const IntArrayRef strides = plan.log_probs.strides();
  for (std::int64_t rank = 0; rank < states; rank += kernel.threads - kOverlap) {
    for (std::int64_t turn = 0; turn <= steps; turn += kTurnsPerLaunch) {
      backend.launch(kernel, {batch},
                     {.log_probs = plan.log_probs.data_ptr(),
                      .strides = {strides[0], strides[1], strides[2]},
                      .classes = plan.log_probs.size(2),
                      .labels = plan.labels.data_ptr(),
                      .lengths = plan.lengths.data_ptr(),
                      .lattice = plan.lattice.data_ptr(),
                      .lattice_step = batch * states,
                      .most_steps = static_cast<std::uint32_t>(steps),
                      .most_states = static_cast<std::uint32_t>(states),
                      .losses = kernel.is_forward ? plan.losses.data_ptr() : nullptr,
                      .first_rank = static_cast<std::uint32_t>(rank),
                      .first_turn = static_cast<std::uint32_t>(turn)});
    }
  }
}

}  // namespace rushlight::gpu
