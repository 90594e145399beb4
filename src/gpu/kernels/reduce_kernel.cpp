#include "gpu/kernels/reduce_kernel.h"

namespace rushlight::gpu {
namespace {

using State = Reducer::State;

/// A state that loops can change.
class Accumulator {
 public:
  explicit Accumulator(const State& initial) : words_(initial.begin(), initial.end()) {}

  State get() const { return {words_.begin(), words_.end()}; }
  void set(const State& state) { std::ranges::copy(state, words_.begin()); }

 private:
  std::vector<Variable<U32>> words_;
};

class ReduceTracer {
 public:
  ReduceTracer(const ReduceKernel& kernel, const ReduceKernel::Arguments& arguments)
      : kernel_(kernel),
        reducer_(kernel.reducer),
        arguments_(arguments),
        crew_size_(1 << arguments.member_bits()),
        member_((thread_index() >> arguments.member_shift()) & (crew_size_ - 1)),
        totals_(kernel.kept_run, Accumulator(reducer_.identity())) {}

  void trace() {
    const U32 crews = kernel_.threads >> arguments_.member_bits();
    const U32 crew =
        select(arguments_.member_shift() == 0, thread_index() >> arguments_.member_bits(),
               thread_index() & (crews - 1));
    const U32 run = group_index(0) * crews + crew;
    const Condition has_output = run < arguments_.kept.runs();
    Coordinates place = arguments_.kept.extents.coordinates(run, kernel_.kept_rank);
    place[0] = place[0] * kernel_.kept_run;

    when(has_output, [&] {
      const ElementPointer input(arguments_.input(), kernel_.input);
      accumulate(input + arguments_.kept.input_strides.offset(place));
    });
    combine_crew();
    when(has_output & (member_ == 0), [&] { store(place); });
  }

 private:
  void accumulate(const ElementPointer& input) {
    const U32 begin = group_index(1) * arguments_.runs_per_part();
    const U32 end = smaller(begin + arguments_.runs_per_part(), arguments_.reduced.runs());
    loop(begin + member_, end, crew_size_ * kernel_.loads_per_step, [&](U32 first) {
      // For each output, the elements of this step.
      std::vector<std::vector<State>> states(kernel_.kept_run);
      for (int i = 0; i < kernel_.loads_per_step; ++i) {
        const std::vector<State> run = load(input, first + crew_size_ * i, end);
        for (std::size_t j = 0; j < run.size(); ++j) states[j % states.size()].push_back(run[j]);
      }
      for (std::size_t i = 0; i < totals_.size(); ++i) add(totals_[i], combine_pairwise(states[i]));
    });
  }

  /// What lies beyond the end is loaded from before it and replaced, so no branch separates loads.
  std::vector<State> load(const ElementPointer& input, U32 run, U32 end) const {
    const ReduceKernel::Space& space = arguments_.reduced;
    Coordinates place = space.extents.coordinates(smaller(run, end - 1), kernel_.reduced_rank);
    place[0] = place[0] * kernel_.reduced_run;
    const int length = kernel_.kept_run * kernel_.reduced_run;
    const bool may_end_early = kernel_.reduced_run > 1 && kernel_.reduced_rank == 1;
    const U32 room = may_end_early ? space.length() - place[0] : U32(length);

    const ElementPointer first = input + space.input_strides.offset(place);
    std::vector<Words> elements;
    if (kernel_.aligned) {
      elements = first.load_run(length);
    } else {
      for (int i = 0; i < length; ++i) elements.push_back((first + smaller(room - 1, i)).load());
    }

    const U32 wanted = select(run < end, room, 0);
    std::vector<State> states;
    for (int i = 0; i < length; ++i) {
      const State state = reducer_.start(decode(kernel_.input.dtype, elements[i]));
      const Condition counts = may_end_early ? i < wanted : run < end;
      states.push_back(select_words(counts, state, reducer_.identity()));
    }
    return states;
  }

  State combine_pairwise(std::span<const State> states) const {
    if (states.size() == 1) return states[0];
    const std::size_t half = states.size() / 2;
    const State first = combine_pairwise(states.first(half));
    return reducer_.combine(first, combine_pairwise(states.subspan(half)));
  }

  void add(Accumulator& total, const State& state) const {
    total.set(reducer_.combine(total.get(), state));
  }

  /// Leaves the crew's totals in its first member. Each round, the upper half of those that remain
  /// hand theirs to the lower half; no thread writes twice, so one barrier a round is enough.
  void combine_crew() {
    const int words = static_cast<int>(reducer_.identity().size());
    const SharedWords handed(kernel_.threads * kernel_.kept_run * words);
    const auto slot = [&](U32 thread, int i) { return (thread + i * kernel_.threads) * words; };
    loop(arguments_.member_bits(), [&](U32 round) {
      const U32 half = crew_size_ >> (round + 1);
      when((member_ >= half) & (member_ < 2 * half), [&] {
        for (int i = 0; i < kernel_.kept_run; ++i) {
          handed.store(slot(thread_index(), i), totals_[i].get());
        }
      });
      barrier();
      when(member_ < half, [&] {
        const U32 partner = thread_index() + (half << arguments_.member_shift());
        for (int i = 0; i < kernel_.kept_run; ++i) {
          add(totals_[i], handed.load(slot(partner, i), words));
        }
      });
    });
  }

  void store(Coordinates place) const {
    const U64 part = cast<std::uint64_t>(group_index(1)) * arguments_.part_stride();
    const ElementPointer output = ElementPointer(arguments_.output(), {kernel_.output}) + part;
    for (const Accumulator& total : totals_) {
      (output + arguments_.output_strides.offset(place))
          .store(encode(kernel_.output, reducer_.finish(total.get())));
      place[0] = place[0] + 1;
    }
  }

  const ReduceKernel& kernel_;
  const Reducer& reducer_;
  const ReduceKernel::Arguments& arguments_;
  U32 crew_size_;
  U32 member_;
  std::vector<Accumulator> totals_;
};

}  // namespace

void ReduceKernel::trace(const Arguments& arguments) const {
  ReduceTracer(*this, arguments).trace();
}

}  // namespace rushlight::gpu
