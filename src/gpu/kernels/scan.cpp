// A crew walks along its line: at each stride every member combines a run, the crew scans those
// totals, and each member finishes its run from the total before it. Where lines are too few to
// fill the device they are cut into parts, and two launches before that one find what each part
// starts from. Strided lines are often too few to hide the latency of memory, so each of their
// strides is fetched while the one before it is scanned.

#include "gpu/kernels/scan.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/dtypes.h"
#include "core/tensors.h"
#include "gpu/kernels/crews.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/scan_rule.h"

namespace rushlight::gpu {
namespace {

constexpr std::int64_t kRunBytes = 32;
/// One thread takes a line of up to this length, in order.
constexpr std::int64_t kShortLine = 32;
/// Crews are no larger than they must be, since each doubling costs a round with two barriers. But
/// a strip's threads should be this many, and its parts few.
constexpr std::int64_t kFewestThreads = 32;
constexpr std::int64_t kSmallestCrewOfPart = 8;
/// This many strides take about as long as the two launches that cutting adds.
constexpr std::int64_t kFewStrides = 8;
constexpr std::int64_t kMostStrides = kMaxIterationsPerThread / 12;
/// This many strided lines fill the device without being cut, and this many do in wide strips.
constexpr std::int64_t kManyLines = 4096;
constexpr std::int64_t kWideLines = 6144;
constexpr std::int64_t kWideStrip = 64;
/// The threads of the lightest scans that a multiprocessor has registers for.
constexpr std::int64_t kThreadsPerUnit = 1024;

enum class Pass : std::uint8_t {
  /// From elements to the state of each part.
  Totals,
  /// Scans those states in place.
  Carries,
  /// From elements, and the states if there are parts, to the outputs.
  Outputs,
};

struct ScanKernel {
  std::uint16_t threads;
  Scan scan;
  ScalarType input;
  ScalarType output;
  Pass pass;
  RunAccess access;
  std::uint8_t run;
  bool reverse;
  bool has_factors;

  struct Arguments {
    CrewArguments crews;
    Argument<const std::byte*> input;
    Argument<const std::byte*> factors;
    Argument<std::byte*> output;
    Argument<std::byte*> integers;
    Argument<std::uint32_t*> states;
  };

  int group_size() const { return threads; }
  void trace(const Arguments& arguments) const;
};

class ScanTracer {
 public:
  ScanTracer(const ScanKernel& kernel, const ScanKernel::Arguments& arguments)
      : kernel_(kernel),
        arguments_(arguments),
        compute_(compute_dtype(kernel.output)),
        rule_(find_scan_rule(kernel.scan, compute_)),
        crew_(arguments.crews, kernel.threads, kernel.run, kernel.access),
        exchange_(kernel.threads, rule_.words),
        carry_(rule_.identity()) {}

  void trace() {
    if (kernel_.pass == Pass::Outputs) load_carry();
    const U32 length = arguments_.crews.part_length();
    const U32 step = crew_.size() * kernel_.run;
    if (kernel_.access == RunAccess::Strided) {
      WordVariables next(fetch(0));
      loop(0, length, step, [&](U32 done) {
        const Words fetched = next.get();
        // The branch also keeps a compiler from putting off the loads until they are needed.
        when(step < length - done, [&] { next.set(fetch(done + step)); });
        stride(first_after(done), fetched);
      });
    } else {
      loop(0, length, step, [&](U32 done) { stride(first_after(done), fetch(done)); });
    }
    if (kernel_.pass != Pass::Totals) return;
    when(crew_.is_busy() & (crew_.member() == 0),
         [&] { store_entry(arguments_.states(), crew_.slot(crew_.part()), carry_.get()); });
  }

 private:
  /// The start of this thread's run when the crew has done so many steps. Before the line's start
  /// it wraps to a step that the line does not have either.
  U32 first_after(U32 done) const {
    const U32 ahead = done + crew_.member() * kernel_.run;
    return kernel_.reverse ? arguments_.crews.part_length() - kernel_.run - ahead : ahead;
  }

  void load_carry() {
    const U32 previous = kernel_.reverse ? crew_.part() + 1 : crew_.part() - 1;
    when(crew_.is_busy() & (previous < arguments_.crews.parts()),
         [&] { carry_.set(load_entry(arguments_.states(), crew_.slot(previous), rule_.words)); });
  }

  void stride(U32 first, const Words& fetched) {
    std::vector<Words> states = states_of(first, fetched);
    if (kernel_.reverse) std::ranges::reverse(states);
    const Condition leads = crew_.member() == 0;
    const Words carry = carry_.get();
    Words total = select_words(leads, rule_.combine(carry, states[0]), states[0]);
    for (std::size_t i = 1; i < states.size(); ++i) total = rule_.combine(total, states[i]);

    scan_crew(total);
    Words running =
        select_words(leads, carry, exchange_.get(crew_.thread_at(select(leads, U32(0), ~0U))));
    carry_.set(exchange_.get(crew_.thread_at(crew_.size() - 1 - crew_.member())));
    barrier();
    if (kernel_.pass == Pass::Totals) return;

    for (Words& state : states) state = running = rule_.combine(running, state);
    if (kernel_.reverse) std::ranges::reverse(states);
    store(first, states);
  }

  /// Leaves in the exchange, for each member, the total of all up to itself.
  void scan_crew(const Words& own) {
    WordVariables total(own);
    exchange_.put(own);
    barrier();
    loop(arguments_.crews.crew_bits(), [&](U32 round) {
      const U32 distance = 1 << round;
      const Condition takes = crew_.member() >= distance;
      const Words earlier = exchange_.get(crew_.thread_at(select(takes, -distance, 0)));
      barrier();
      when(takes, [&] {
        total.set(rule_.combine(earlier, total.get()));
        exchange_.put(total.get());
      });
      barrier();
    });
  }

  /// The bits of a run, and then of its factors. Using them would wait for the loads.
  Words fetch(U32 done) const {
    const U32 first = first_after(done);
    Words bits;
    const auto append = [&](const Words& more) {
      bits.insert(bits.end(), more.begin(), more.end());
    };
    if (kernel_.pass == Pass::Carries) {
      for (int i = 0; i < kernel_.run; ++i) {
        append(load_entry(arguments_.states(), crew_.offset(first, i), rule_.words));
      }
      return bits;
    }
    std::ranges::for_each(crew_.load({arguments_.input(), {kernel_.input}}, first), append);
    if (kernel_.has_factors) {
      std::ranges::for_each(crew_.load({arguments_.factors(), {kernel_.input}}, first), append);
    }
    return bits;
  }

  std::vector<Words> states_of(U32 first, const Words& fetched) const {
    const int words = kernel_.pass == Pass::Carries ? rule_.words : words_in(kernel_.input);
    const auto element = [&](int i) {
      return Words(fetched.begin() + i * words, fetched.begin() + (i + 1) * words);
    };
    // What comes after a line's end reaches none of its outputs.
    const bool pads = kernel_.reverse || kernel_.access != RunAccess::Strided;
    std::vector<Words> states(kernel_.run);
    for (int i = 0; i < kernel_.run; ++i) {
      states[i] = element(i);
      if (kernel_.pass != Pass::Carries) {
        const Words factor = element(kernel_.has_factors ? kernel_.run + i : i);
        states[i] = rule_.start(number(states[i]), number(factor), crew_.position(first + i));
      }
      if (pads) states[i] = select_words(crew_.holds(first, i), states[i], rule_.identity());
    }
    return states;
  }

  Number number(const Words& bits) const { return convert(decode(kernel_.input, bits), compute_); }

  void store(U32 first, std::span<const Words> states) const {
    if (kernel_.pass == Pass::Carries) {
      for (int i = 0; i < kernel_.run; ++i) {
        when(crew_.holds(first, i),
             [&] { store_entry(arguments_.states(), crew_.offset(first, i), states[i]); });
      }
      return;
    }
    std::vector<Words> elements;
    for (const Words& state : states)
      elements.push_back(encode(kernel_.output, rule_.value(state)));
    crew_.store({arguments_.output(), {kernel_.output}}, first, elements);
    if (rule_.integer == nullptr) return;
    for (int i = 0; i < kernel_.run; ++i) elements[i] = encode(kLong, rule_.integer(states[i]));
    crew_.store({arguments_.integers(), {kLong}}, first, elements);
  }

  const ScanKernel& kernel_;
  const ScanKernel::Arguments& arguments_;
  ScalarType compute_;
  const ScanRule& rule_;
  Crew crew_;
  Exchange exchange_;
  WordVariables carry_;
};

void ScanKernel::trace(const Arguments& arguments) const { ScanTracer(*this, arguments).trace(); }

class ScanLauncher {
 public:
  ScanLauncher(GpuBackend& backend, const ScanPlan& plan)
      : backend_(backend),
        plan_(plan),
        factors_{plan.factors, plan.input.dtype},
        integers_{plan.integers, kLong},
        words_(find_scan_rule(plan.scan, compute_dtype(plan.output.dtype)).words),
        run_(kRunBytes / std::max(element_size(plan.output.dtype),
                                  element_size(plan.integers != nullptr ? kLong : kInt))),
        threads_(wide_group_size(backend.limits())) {
    if (plan.lines.inner > 1 && words_ <= 4 && backend.limits().max_group_size >= 2 * threads_) {
      threads_ *= 2;
    }
  }

  void run() {
    const Lines& lines = plan_.lines;
    const bool has_many_strips = lines.inner >= kWideStrip && lines.length > kShortLine &&
                                 lines.outer * lines.inner >= kManyLines;
    CrewLayout layout =
        has_many_strips ? resident_strips() : whole_lines(lines, lines.length > kShortLine);
    const std::int64_t strides = divide_up(layout.runs(), layout.crew());
    const bool fills = has_many_strips || layout.threads() >= CrewLayout::kEnoughThreads / 4;
    if (strides > (fills ? kMostStrides : kFewStrides)) {
      cut(layout);
      const Lines parts{lines.outer, layout.parts(), lines.inner};
      states_ = allocate_tensor({parts.outer, parts.length, parts.inner, words_}, kInt,
                                backend_.device());
      launch(Pass::Totals, layout);
      launch(Pass::Carries, whole_lines(parts, false));
    } else {
      layout.fill_groups(threads_);
    }
    launch(Pass::Outputs, layout);
  }

 private:
  CrewLayout whole_lines(const Lines& lines, bool aligns_runs) const {
    CrewLayout layout(lines, run_, aligns_runs);
    if (lines.length > kShortLine) {
      const std::int64_t to_fill = divide_up(CrewLayout::kEnoughThreads / 2, layout.threads());
      layout.set_crew(std::min(layout.runs(), std::max(to_fill, kFewestThreads / layout.width())),
                      threads_);
    }
    return layout;
  }

  /// A group for each strip, as large as lets all run at once: a second wave would take as long.
  CrewLayout resident_strips() {
    const Limits& limits = backend_.limits();
    const Lines& lines = plan_.lines;
    CrewLayout layout(lines, run_, false);
    if (lines.outer * lines.inner >= kWideLines) layout.widen(kWideStrip);
    const std::int64_t share =
        kThreadsPerUnit * limits.compute_units / (lines.outer * layout.strips());
    const std::int64_t most =
        words_ <= 2 ? std::min<std::int64_t>(limits.max_group_size, kThreadsPerUnit) : threads_;
    threads_ = std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(share, kGroupSize, most));
    layout.set_crew(layout.runs(), threads_);
    return layout;
  }

  void cut(CrewLayout& layout) const {
    layout.set_crew(std::max(kFewestThreads / layout.width(), kSmallestCrewOfPart), threads_);
    const std::int64_t strides = divide_up(layout.runs(), layout.crew());
    const std::int64_t to_fill = divide_up(CrewLayout::kEnoughThreads, layout.threads());
    layout.cut(std::max(std::min(to_fill, divide_up(strides, 2)), divide_up(strides, kMostStrides)),
               layout.crew());
  }

  void launch(Pass pass, const CrewLayout& layout) const {
    const ScanKernel kernel{
        .threads = static_cast<std::uint16_t>(threads_),
        .scan = plan_.scan,
        .input = pass == Pass::Carries ? plan_.output.dtype : plan_.input.dtype,
        .output = plan_.output.dtype,
        .pass = pass,
        .access = pass == Pass::Carries
                      ? RunAccess::Strided
                      : layout.access({plan_.input, factors_, plan_.output, integers_}),
        .run = static_cast<std::uint8_t>(run_),
        .reverse = plan_.reverse,
        .has_factors = plan_.factors != nullptr};
    const Elements states = states_.defined() ? elements_of(states_) : Elements{};
    const Lines state_lines{1, states_.defined() ? states_.size(1) : 0, plan_.lines.inner * words_};
    layout.for_each_launch(
        threads_, [&](std::int64_t outer, const Groups& groups, const CrewArguments& crews) {
          const auto at = [&](const Elements& operand) {
            return at_outer(operand, plan_.lines, outer);
          };
          backend_.launch(kernel, groups,
                          {crews, at(plan_.input), at(factors_), at(plan_.output), at(integers_),
                           at_outer(states, state_lines, outer)});
        });
  }

  GpuBackend& backend_;
  const ScanPlan& plan_;
  Elements factors_;
  Elements integers_;
  std::int64_t words_;
  std::int64_t run_;
  std::int64_t threads_;
  Tensor states_;
};

}  // namespace

void scan(GpuBackend& backend, const ScanPlan& plan) { ScanLauncher(backend, plan).run(); }

}  // namespace rushlight::gpu
