// For its loss, a crew reads a line once, or twice with smoothing. The slopes need no sums, so
// there lines are cut into parts of which each thread has one stride.

#include <algorithm>

#include "gpu/kernels/class_losses.h"
#include "gpu/kernels/crews.h"
#include "gpu/kernels/fault_reporter.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/reals.h"
#include "math/division.h"
#include "math/rows.h"

namespace rushlight::gpu {
namespace {

/// The runs that a thread has in flight.
constexpr int loads_for(std::int64_t run) { return run == 1 ? 8 : 4; }

struct CrossEntropyKernel {
  std::uint16_t threads;
  ScalarType dtype;
  RunAccess access;
  std::uint16_t run;
  bool finds_slopes;
  bool normalizes;
  bool smooths;
  bool has_weights;

  struct Arguments {
    CrewArguments crews;
    Argument<std::uint64_t> first_line;
    Argument<const std::byte*> scores;
    Argument<const std::int64_t*> labels;
    Argument<std::int64_t> ignore_index;
    RealArgument smoothing;
    Argument<const std::byte*> weights;
    Argument<std::byte*> normalizers;
    Argument<std::byte*> losses;
    Argument<std::byte*> shares;
    Argument<std::byte*> slopes;
    Argument<const std::byte*> gradient;
    Argument<std::uint64_t> gradient_stride;
    Argument<const std::byte*> weight_sum;
    FaultReporter faults;
  };

  int group_size() const { return threads; }
  void trace(const Arguments& arguments) const;
};

template <class V>
class Tracer {
  using T = typename V::Element;
  using Function = math::LogSoftmax<V>;
  using Summary = math::RowSummary<V>;

 public:
  Tracer(const CrossEntropyKernel& kernel, const CrossEntropyKernel::Arguments& arguments)
      : kernel_(kernel),
        arguments_(arguments),
        crew_(arguments.crews, kernel.threads, kernel.run, kernel.access),
        line_(arguments.first_line() + select(crew_.is_busy(), crew_.line(), 0)),
        label_(arguments.labels().load(line_)),
        counts_(crew_.is_busy() & (label_ != arguments.ignore_index()) &
                (cast<std::uint64_t>(label_) < arguments.crews.length())),
        label_step_(class_of_label() - class_at(0)) {}

  void find_losses() const {
    Normalizers normalizers;
    if (kernel_.normalizes) normalizers = find_normalizers();
    const V smoothed = kernel_.smooths ? sum_for_every_label(normalizers) : 0;
    return_if(!crew_.is_busy() | (crew_.member() != 0));

    const V share = weight(class_of_label());
    const V loss = spread() * smoothed - kept() * share * normalizers.apply(label_score());
    numbers(arguments_.losses()).store(line_, select(counts_, loss, 0));
    numbers(arguments_.shares()).store(line_, select(counts_, share, 0));
    if (kernel_.normalizes) {
      numbers(arguments_.normalizers())
          .store_run(line_ * 2, std::array{normalizers.peak, normalizers.excess});
    }
    arguments_.faults.report_if(!counts_ & (label_ != arguments_.ignore_index()), label_,
                                cast<std::int64_t>(arguments_.crews.length()));
  }

  void find_slopes() const {
    const V gradient = numbers(arguments_.gradient()).load(line_ * arguments_.gradient_stride());
    const V share = weight(class_of_label());
    if (!kernel_.normalizes) return when(counts_, [&] { store_at_label(-gradient * share); });

    const U32 first = crew_.member() * kernel_.run;
    const std::vector<V> scores = load(first);
    const std::vector<V> pair = numbers(arguments_.normalizers()).load_run(line_ * 2, 2);
    const V peak = pair[0];
    const V excess = pair[1];
    const V reciprocal = math::divide_moderate(V(1), excess + 1);
    const V mass = kernel_.smooths ? kept() * share + spread() * weight_sum() : share;
    const V factor = gradient * mass * reciprocal;
    Condition has_label = false;
    for (int load = 0; load < loads_for(kernel_.run); ++load) {
      const U32 start = run_start(first, load);
      std::vector<Words> run;
      for (int i = 0; i < kernel_.run; ++i) {
        V slope = factor * math::exp_of_negative(scores[load * kernel_.run + i] - peak);
        if (kernel_.smooths) slope = slope - gradient * spread() * weight_at(start, i);
        run.push_back(encode(kernel_.dtype, select(counts_, slope, 0)));
      }
      crew_.store(slopes(), start, run);
      has_label = has_label | (label_step_ - start < kernel_.run);
    }
    when(counts_ & has_label, [&] {
      const V power = math::exp_of_negative(label_score() - peak);
      V slope = kept() * share * ((power - 1) - excess) * reciprocal;
      if (kernel_.smooths) slope = slope + spread() * (weight_sum() * power * reciprocal - share);
      store_at_label(gradient * slope);
    });
  }

 private:
  struct Normalizers {
    V peak = 0;
    V excess = 0;
    V log_sum = 0;

    V apply(const V& score) const { return (score - peak) - log_sum; }
  };

  Normalizers find_normalizers() const {
    Variable<V> peak(Summary::kNoPeak);
    Variable<V> others;
    Variable<V> at_peak;
    const auto raised = [&](const V& higher) {
      return math::raise_peak<Function, V>({peak, {others, at_peak, 0}}, higher).sums;
    };
    for_each_stride([&](U32 first) {
      std::vector<V> scores = load(first);
      V highest = peak;
      for (std::size_t i = 0; i < scores.size(); ++i) {
        scores[i] = select(holds(first, i), scores[i], -math::Format<V>::kInfinity);
        highest = larger(highest, scores[i]);
      }
      math::Sums<V> sums = {0, 0, 0};
      for (const V& score : scores) {
        sums = math::add_sums<Function>(sums, Function::terms(score - highest, 0));
      }
      sums = math::add_sums<Function>(sums, raised(highest));
      peak = highest;
      others = sums[0];
      at_peak = sums[1];
    });
    const V highest =
        crew_.reduce<V>(std::array{peak.get()}, [](V a, V b) { return larger(a, b); })[0];
    const math::Sums<V> own = raised(highest);
    const std::vector<V> sums = crew_.reduce<V>(std::span(own).first(2), add);
    const V excess = select(sums[1] > 0, sums[0] + (sums[1] - 1), math::Format<V>::kNan);
    return {highest, excess, Function::settle({excess, 1, 0})[0]};
  }

  /// The weighted losses that the line would have with each label.
  V sum_for_every_label(const Normalizers& normalizers) const {
    Variable<V> total;
    for_each_stride([&](U32 first) {
      const std::vector<V> scores = load(first);
      V sum = 0;
      for (std::size_t i = 0; i < scores.size(); ++i) {
        const V term = weight_at(run_start(first, i / kernel_.run), i % kernel_.run) *
                       normalizers.apply(scores[i]);
        sum = sum - select(holds(first, i), term, 0);
      }
      total += sum;
    });
    return crew_.reduce<V>(std::array{total.get()}, add)[0];
  }

  static V add(V a, V b) { return a + b; }

  /// Skips the lines that are ignored.
  void for_each_stride(FunctionRef<void(U32)> body) const {
    loop(crew_.member() * kernel_.run, select(counts_, arguments_.crews.part_length(), 0),
         crew_.size() * (kernel_.run * loads_for(kernel_.run)), body);
  }

  U32 run_start(U32 first, int load) const { return first + crew_.size() * (kernel_.run * load); }
  Condition holds(U32 first, int i) const {
    return crew_.holds(run_start(first, i / kernel_.run), i % kernel_.run);
  }

  /// A stride, in which those that the line does not hold are anything.
  std::vector<V> load(U32 first) const {
    std::vector<V> values;
    for (int load = 0; load < loads_for(kernel_.run); ++load) {
      for (const Words& bits : crew_.load(scores(), run_start(first, load))) {
        values.push_back(std::get<V>(decode(kernel_.dtype, bits)));
      }
    }
    return values;
  }

  U32 class_at(U32 step) const { return low_word(crew_.position(step)); }
  U32 class_of_label() const { return select(counts_, cast<std::uint32_t>(label_), 0); }
  V label_score() const {
    return std::get<V>(decode(kernel_.dtype, (scores() + crew_.offset(label_step_, 0)).load()));
  }
  void store_at_label(const V& slope) const {
    (slopes() + crew_.offset(label_step_, 0)).store(encode(kernel_.dtype, slope));
  }

  V weight(U32 label) const {
    return kernel_.has_weights ? numbers(arguments_.weights()).load(label) : 1;
  }
  V weight_at(U32 start, int i) const {
    return weight(select(crew_.holds(start, i), class_at(start + i), 0));
  }
  V classes() const { return cast<T>(low_word(arguments_.crews.length())); }
  V weight_sum() const {
    return kernel_.has_weights ? numbers(arguments_.weight_sum()).load() : classes();
  }

  V smoothing() const { return arguments_.smoothing.get<T>(); }
  /// The parts of a smoothed target that stay with the label, and that go to each class.
  V kept() const { return kernel_.smooths ? V(1) - smoothing() : 1; }
  V spread() const { return kernel_.smooths ? smoothing() / classes() : 0; }

  static Pointer<T> numbers(Pointer<const std::byte> bytes) { return Pointer<T>(bytes.address()); }
  ElementPointer scores() const { return {arguments_.scores(), {kernel_.dtype}}; }
  ElementPointer slopes() const { return {arguments_.slopes(), {kernel_.dtype}}; }

  const CrossEntropyKernel& kernel_;
  const CrossEntropyKernel::Arguments& arguments_;
  Crew crew_;
  U64 line_;
  I64 label_;
  /// Whether the label is in range and not ignored.
  Condition counts_;
  U32 label_step_;
};

void CrossEntropyKernel::trace(const Arguments& arguments) const {
  const auto trace_with = [&](const auto& tracer) {
    finds_slopes ? tracer.find_slopes() : tracer.find_losses();
  };
  dtype == kDouble ? trace_with(Tracer<F64>(*this, arguments))
                   : trace_with(Tracer<F32>(*this, arguments));
}

}  // namespace

void cross_entropy(GpuBackend& backend, const CrossEntropyPlan& plan) {
  // No thread then makes too many strides.
  const std::int64_t most_classes = plan.normalizes ? 1 << 24 : kIndexLimit / 2;
  const Lines& lines = plan.lines;
  if (lines.length > most_classes) {
    fail<NotImplementedError>("there are {} classes; expected at most {} on a GPU", lines.length,
                              most_classes);
  }
  const Elements slopes = {plan.slopes, plan.scores.dtype};
  const int threads = wide_group_size(backend.limits());
  const std::int64_t run =
      plan.normalizes && lines.inner == 1 ? kVectorBytes / element_size(slopes.dtype) : 1;
  CrewLayout layout(lines, run, true);
  if (plan.normalizes) {
    layout.set_crew(divide_up(layout.runs(), loads_for(run)), threads);
    const std::int64_t stride = layout.crew() * loads_for(run);
    if (plan.slopes != nullptr) layout.cut(divide_up(layout.runs(), stride), stride);
  }
  const CrossEntropyKernel kernel = {
      .threads = static_cast<std::uint16_t>(threads),
      .dtype = plan.scores.dtype,
      .access = run == 1 ? RunAccess::Strided : layout.access({plan.scores, slopes}),
      .run = static_cast<std::uint16_t>(run),
      .finds_slopes = plan.slopes != nullptr,
      .normalizes = plan.normalizes,
      .smooths = plan.smoothing > 0,
      .has_weights = plan.weights != nullptr};
  layout.for_each_launch(threads,
                         [&](std::int64_t outer, const Groups& groups, const CrewArguments& crews) {
                           backend.launch(kernel, groups,
                                          {.crews = crews,
                                           .first_line = outer * lines.inner,
                                           .scores = at_outer(plan.scores, lines, outer),
                                           .labels = plan.labels,
                                           .ignore_index = plan.ignore_index,
                                           .smoothing = plan.smoothing,
                                           .weights = plan.weights,
                                           .normalizers = plan.normalizers,
                                           .losses = plan.losses,
                                           .shares = plan.shares,
                                           .slopes = at_outer(slopes, lines, outer),
                                           .gradient = plan.gradient,
                                           .gradient_stride = plan.gradient_stride,
                                           .weight_sum = plan.weight_sum,
                                           .faults = {backend, complain_of_label}});
                         });
}

}  // namespace rushlight::gpu
