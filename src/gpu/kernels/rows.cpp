// A line that fits its crew's registers is read once. A longer one is read twice: for its summary,
// and for the results. Where such lines are too few to fill the device they are cut into parts,
// whose summaries come from a launch of their own.

#include "gpu/kernels/rows.h"

#include <algorithm>
#include <cstdlib>

#include "core/dtypes.h"
#include "core/tensors.h"
#include "gpu/kernels/crews.h"
#include "gpu/kernels/indexing.h"
#include "math/rows.h"

namespace rushlight::gpu {
namespace {

constexpr std::int64_t kLongestRun = 4;
/// The runs that a thread holds at once are an even count, so that shapes share kernels.
constexpr std::int64_t kFewLoads = 2;
constexpr std::int64_t kSomeLoads = 6;
constexpr std::int64_t kMostLoads = 8;
/// Up to this many are taken rather than a larger group, of which a multiprocessor may have
/// registers for only one, so that nothing is loaded while it computes.
constexpr std::int64_t kStretchedLoads = 12;
/// Up to this many runs of a contiguous line, a crew that takes few each is still small.
constexpr std::int64_t kFewRuns = 64;
/// A thread's strides are the only chain of additions, so their number bounds the error.
constexpr std::int64_t kMostStrides = 256;
constexpr std::int64_t kFewestStrides = 4;
/// Every thread of the last launch merges its share of the parts, a few at a time.
constexpr std::int64_t kPartsPerMember = 16;
constexpr int kMergedAtOnce = 4;
/// From this many elements in this many strided lines on, the second reading misses the cache.
/// Strips are then wide and their parts short, so that groups follow the order of memory.
constexpr std::int64_t kManyElements = 1 << 24;
constexpr std::int64_t kManyLines = 2048;
constexpr std::int64_t kWideStrip = 128;

enum class Pass : std::uint8_t {
  /// Everything, for lines that crews can hold.
  Held,
  /// Everything, for longer lines.
  Streamed,
  /// From elements to the summary of each part.
  Summaries,
  /// From elements and those summaries to the outputs.
  Outputs,
};

struct RowKernel {
  std::uint16_t threads;
  RowFunction function;
  ScalarType input;
  ScalarType output;
  Pass pass;
  RunAccess access;
  std::uint8_t run;
  std::uint16_t loads;

  struct Arguments {
    CrewArguments crews;
    Argument<const std::byte*> input;
    Argument<const std::byte*> gradient;
    Argument<std::byte*> output;
    Argument<std::uint32_t*> summaries;
  };

  int group_size() const { return threads; }
  void trace(const Arguments& arguments) const;
};

/// A function of math/rows.h, chosen while tracing.
template <class V>
struct RowRule {
  using Sums = math::Sums<V>;
  using Summary = math::RowSummary<V>;

  template <class Function>
  static RowRule of() {
    return {Function::kSums,
            Function::kForward,
            math::kept_of<Function, V>,
            Function::terms,
            math::raise_peak<Function, V>,
            Function::settle,
            Function::result};
  }

  static RowRule find(RowFunction function) {
    switch (function) {
      case RowFunction::Softmax: return of<math::Softmax<V>>();
      case RowFunction::LogSoftmax: return of<math::LogSoftmax<V>>();
      case RowFunction::SoftmaxBackward: return of<math::SoftmaxBackward<V>>();
      case RowFunction::LogSoftmaxBackward: break;
    }
    return of<math::LogSoftmaxBackward<V>>();
  }

  int summary_numbers() const { return sums + (is_forward ? 1 : 0); }

  int sums;
  bool is_forward;
  V (*kept_of)(const V& input, const V& peak);
  Sums (*terms)(const V& kept, const V& gradient);
  Summary (*raise_peak)(const Summary& summary, const V& peak);
  Sums (*settle)(const Sums& sums);
  V (*result)(const V& kept, const V& gradient, const Sums& settled);
};

template <class V>
class RowTracer {
  using Sums = math::Sums<V>;
  using Summary = math::RowSummary<V>;

 public:
  RowTracer(const RowKernel& kernel, const RowKernel::Arguments& arguments)
      : kernel_(kernel),
        arguments_(arguments),
        rule_(RowRule<V>::find(kernel.function)),
        crew_(arguments.crews, kernel.threads, kernel.run, kernel.access) {}

  void trace() {
    if (kernel_.pass == Pass::Held) return trace_held();
    const Summary own = kernel_.pass == Pass::Outputs ? merge_parts() : summarize();
    const V peak = crew_peak(own.peak);
    const Summary total{peak, crew_sums(rule_.raise_peak(own, peak).sums)};
    if (kernel_.pass == Pass::Summaries) {
      return when(crew_.is_busy() & (crew_.member() == 0), [&] {
        store_entry(arguments_.summaries(), crew_.slot(crew_.part()), pack(total));
      });
    }
    const Sums settled = rule_.settle(total.sums);
    for_each_stride([&](U32 first) { store(first, keep(load(first), peak), settled); });
  }

 private:
  /// A thread's elements in one stride.
  struct Batch {
    std::vector<V> values;
    std::vector<V> gradients;
  };

  void trace_held() {
    const U32 first = crew_.member() * kernel_.run;
    const Batch batch = load(first);
    const Batch kept = keep(batch, crew_peak(peak_of(batch, Summary::kNoPeak)));
    store(first, kept, rule_.settle(crew_sums(sums_of(kept))));
  }

  void for_each_stride(FunctionRef<void(U32)> body) const {
    loop(crew_.member() * kernel_.run, arguments_.crews.part_length(),
         crew_.size() * (kernel_.run * kernel_.loads), body);
  }

  Summary summarize() const {
    WordVariables summary(pack({}));
    for_each_stride([&](U32 first) {
      const Batch batch = load(first);
      const Summary before = unpack(summary.get());
      const V peak = peak_of(batch, before.peak);
      summary.set(
          pack({peak, add(rule_.raise_peak(before, peak).sums, sums_of(keep(batch, peak)))}));
    });
    return unpack(summary.get());
  }

  Summary merge_parts() const {
    WordVariables summary(pack({}));
    const U32 parts = select(crew_.is_busy(), arguments_.crews.parts(), 0);
    loop(crew_.member(), parts, crew_.size() * kMergedAtOnce, [&](U32 first) {
      const Summary before = unpack(summary.get());
      std::array<Summary, kMergedAtOnce> others;
      V peak = before.peak;
      for (int i = 0; i < kMergedAtOnce; ++i) {
        others[i] = summary_of(first + crew_.size() * i);
        peak = larger(peak, others[i].peak);
      }
      Sums sums = rule_.raise_peak(before, peak).sums;
      for (const Summary& other : others) sums = add(sums, rule_.raise_peak(other, peak).sums);
      summary.set(pack({peak, sums}));
    });
    return unpack(summary.get());
  }

  /// Empty for a part beyond the last.
  Summary summary_of(U32 part) const {
    const Condition exists = part < arguments_.crews.parts();
    const Words entry = load_entry(arguments_.summaries(), crew_.slot(select(exists, part, 0)),
                                   rule_.summary_numbers() * kWordsIn<V>);
    return unpack(select_words(exists, entry, pack({})));
  }

  U32 run_start(U32 first, int load) const { return first + crew_.size() * (kernel_.run * load); }

  /// Elements beyond the line come as `padding`.
  std::vector<V> load_operand(Pointer<const std::byte> operand, U32 first, V padding) const {
    std::vector<V> values;
    for (const Words& bits : crew_.load_turns({operand, {kernel_.input}}, first, kernel_.loads)) {
      const auto [load, i] = std::div(static_cast<int>(values.size()), kernel_.run);
      const V value = std::get<V>(convert(decode(kernel_.input, bits), kDTypeIn<V>));
      values.push_back(select(crew_.holds(run_start(first, load), i), value, padding));
    }
    return values;
  }

  /// The padding adds nothing to any sum.
  Batch load(U32 first) const {
    if (!rule_.is_forward) {
      return {load_operand(arguments_.input(), first, 0),
              load_operand(arguments_.gradient(), first, 0)};
    }
    return {load_operand(arguments_.input(), first, -math::Format<V>::kInfinity),
            std::vector<V>(std::size_t{kernel_.run} * kernel_.loads)};
  }

  Batch keep(Batch batch, const V& peak) const {
    for (V& value : batch.values) value = rule_.kept_of(value, peak);
    return batch;
  }

  void store(U32 first, const Batch& kept, const Sums& settled) const {
    std::vector<Words> elements(kept.values.size());
    for (std::size_t i = 0; i < elements.size(); ++i) {
      elements[i] =
          encode(kernel_.output, rule_.result(kept.values[i], kept.gradients[i], settled));
    }
    crew_.store_turns({arguments_.output(), {kernel_.output}}, first, elements);
  }

  V peak_of(const Batch& batch, V peak) const {
    if (!rule_.is_forward) return peak;
    for (const V& value : batch.values) peak = larger(peak, value);
    return peak;
  }

  Sums sums_of(const Batch& kept) const { return sum_between(kept, 0, kept.values.size()); }

  Sums sum_between(const Batch& kept, std::size_t begin, std::size_t end) const {
    if (end - begin == 1) return rule_.terms(kept.values[begin], kept.gradients[begin]);
    const Sums first = sum_between(kept, begin, (begin + end) / 2);
    return add(first, sum_between(kept, (begin + end) / 2, end));
  }

  Sums add(Sums a, const Sums& b) const {
    for (int i = 0; i < rule_.sums; ++i) a[i] = a[i] + b[i];
    return a;
  }

  V crew_peak(const V& own) const {
    if (!rule_.is_forward) return own;
    return crew_.reduce<V>({&own, 1}, [](V a, V b) { return larger(a, b); })[0];
  }

  Sums crew_sums(Sums own) const {
    std::ranges::copy(
        crew_.reduce<V>(std::span(own).first(rule_.sums), [](V a, V b) { return a + b; }),
        own.begin());
    return own;
  }

  Words pack(const Summary& summary) const {
    Words words = to_words<V>(std::span(summary.sums).first(rule_.sums));
    if (rule_.is_forward) append_words(words, summary.peak);
    return words;
  }
  Summary unpack(const Words& words) const {
    const std::vector<V> numbers = all_from_words<V>(words);
    Summary summary;
    std::copy_n(numbers.begin(), rule_.sums, summary.sums.begin());
    if (rule_.is_forward) summary.peak = numbers.back();
    return summary;
  }

  const RowKernel& kernel_;
  const RowKernel::Arguments& arguments_;
  RowRule<V> rule_;
  Crew crew_;
};

void RowKernel::trace(const Arguments& arguments) const {
  if (output == kDouble) return RowTracer<F64>(*this, arguments).trace();
  RowTracer<F32>(*this, arguments).trace();
}

class RowLauncher {
 public:
  RowLauncher(GpuBackend& backend, const RowPlan& plan)
      : backend_(backend),
        plan_(plan),
        gradient_{plan.gradient, plan.input.dtype},
        run_(plan.lines.inner > 1
                 ? 1
                 : std::min(kLongestRun, kVectorBytes / element_size(plan.output.dtype))),
        layout_(plan.lines, run_, true),
        threads_(wide_group_size(backend.limits())) {}

  void run() {
    if (layout_.runs() > most_loads() * most_threads() / layout_.width()) return run_streamed();
    run_ == 1 ? run_held_strips() : run_held();
  }

 private:
  bool is_light() const { return plan_.gradient == nullptr && plan_.output.dtype != kDouble; }

  /// In the largest groups a thread has registers for one float32 operand only, and shared memory
  /// is then enough for any function.
  std::int64_t most_threads() const {
    const std::int64_t most = is_light() ? 1024 : 512;
    const auto limit = std::bit_floor(static_cast<unsigned>(backend_.limits().max_group_size));
    return run_ == 1 ? threads_ : std::min<std::int64_t>(most, limit);
  }

  /// A strided line's runs are single elements, so a thread holds more of them.
  std::int64_t most_loads() const {
    return run_ > 1 ? kMostLoads : kMostLoads * (is_light() ? kLongestRun : 2);
  }

  void run_held() {
    const std::int64_t runs = layout_.runs();
    const bool is_short = runs <= kFewRuns;
    const bool may_stretch = is_light() && runs <= threads_ * kStretchedLoads;
    layout_.set_crew(divide_up(runs, is_short ? kFewLoads : kMostLoads),
                     may_stretch ? threads_ : most_threads());
    threads_ = std::max(threads_, layout_.crew());
    loads_ = is_short ? kFewLoads : std::max(2 * divide_up(runs, 2 * layout_.crew()), kSomeLoads);
    launch(Pass::Held);
  }

  void run_held_strips() {
    const std::int64_t runs = layout_.runs();
    layout_.set_crew(divide_up(runs, kMostLoads), threads_);
    layout_.fill_groups(threads_);
    const std::int64_t each = divide_up(runs, layout_.crew());
    const std::int64_t unit = each <= kFewLoads    ? kFewLoads
                              : each <= kSomeLoads ? kSomeLoads
                                                   : kMostLoads;
    loads_ = round_up(each, unit);
    launch(Pass::Held);
  }

  void run_streamed() {
    const Lines& lines = plan_.lines;
    const std::int64_t count = lines.outer * lines.inner;
    const bool is_large = run_ == 1 && count >= kManyLines && count * lines.length >= kManyElements;
    if (is_large) layout_.widen(std::min(kWideStrip, threads_ / 2));
    loads_ = is_large || run_ > 1 ? most_loads() / 2 : kMostLoads;
    layout_.set_crew(threads_, threads_);
    const std::int64_t strides = divide_up(layout_.runs(), layout_.crew() * loads_);
    std::int64_t parts = std::min(strides / kFewestStrides, kPartsPerMember * layout_.crew());
    if (!is_large) parts = std::min(parts, CrewLayout::kEnoughThreads / layout_.threads());
    layout_.cut(std::max(parts, divide_up(strides, kMostStrides)), layout_.crew() * loads_);
    if (layout_.parts() == 1) return launch(Pass::Streamed);
    summaries_ = allocate_tensor({lines.outer, layout_.parts(), lines.inner,
                                  RowRule<F32>::find(plan_.function).summary_numbers()},
                                 compute_dtype(plan_.output.dtype), backend_.device());
    launch(Pass::Summaries);
    launch(Pass::Outputs);
  }

  void launch(Pass pass) const {
    const RowKernel kernel{.threads = static_cast<std::uint16_t>(threads_),
                           .function = plan_.function,
                           .input = plan_.input.dtype,
                           .output = plan_.output.dtype,
                           .pass = pass,
                           .access = layout_.access({plan_.input, gradient_, plan_.output}),
                           .run = static_cast<std::uint8_t>(run_),
                           .loads = static_cast<std::uint16_t>(loads_)};
    const Elements summaries = summaries_.defined() ? elements_of(summaries_) : Elements{};
    const Lines summary_lines{1, 1, summaries_.defined() ? summaries_.stride(0) : 0};
    layout_.for_each_launch(
        threads_, [&](std::int64_t outer, const Groups& groups, const CrewArguments& crews) {
          const auto at = [&](const Elements& operand) {
            return at_outer(operand, plan_.lines, outer);
          };
          backend_.launch(kernel, groups,
                          {crews, at(plan_.input), at(gradient_), at(plan_.output),
                           at_outer(summaries, summary_lines, outer)});
        });
  }

  GpuBackend& backend_;
  const RowPlan& plan_;
  Elements gradient_;
  std::int64_t run_;
  CrewLayout layout_;
  std::int64_t threads_;
  std::int64_t loads_ = 1;
  Tensor summaries_;
};

}  // namespace

void normalize_rows(GpuBackend& backend, const RowPlan& plan) { RowLauncher(backend, plan).run(); }

}  // namespace rushlight::gpu
