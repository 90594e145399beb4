#include "gpu/kernels/standardize_kernels.h"

#include "gpu/kernels/standardize_sets.h"

namespace rushlight::gpu {
namespace {

using Pass = NormKernel::Pass;
using Walk = NormKernel::Walk;
using Varying = NormKernel::Varying;

constexpr int kEntryNumbers = 4;

/// Runs `body` in a loop that adds what it returns.
template <class V>
std::vector<V> accumulate(std::size_t count, U32 begin, U32 end, U32 step,
                          FunctionRef<std::vector<V>(U32)> body) {
  std::vector<Variable<V>> totals(count);
  loop(begin, end, step, [&](U32 index) {
    const std::vector<V> terms = body(index);
    for (std::size_t i = 0; i < count; ++i) totals[i] += terms[i];
  });
  return {totals.begin(), totals.end()};
}

template <class V>
class NormTracer {
  using Sums = math::TermSums<V>;
  using Statistics = typename SetTracer<V>::Statistics;
  using Numbers = std::vector<V>;

 public:
  NormTracer(const NormKernel& kernel, const NormKernel::Arguments& arguments)
      : kernel_(kernel),
        arguments_(arguments),
        sets_(kernel.rule, arguments.sets),
        slab_(arguments.slabs, kernel.threads, is_across()),
        lanes_(is_across() ? kernel.run : 1) {
    const auto [piece, strip] = arguments.strips.divide(slab_.index());
    const auto [sample, part] = arguments.parts.divide(piece);
    const U32 channels = arguments.sets.channels();
    const auto lanes = static_cast<std::uint32_t>(lanes_.size());
    const U32 channel = (strip * slab_.width() + slab_.column()) * lanes;
    const U32 first_channel = smaller(channel, channels - lanes);
    is_busy_ = slab_.is_busy() & (channel < channels);
    is_leader_ = is_busy_ & (slab_.member() == 0);
    entry_ = wide(piece) * wide(channels) + wide(first_channel);
    origin_ = wide(sample * channels) * wide(arguments.positions()) +
              wide(first_channel) * (is_across() ? 1 : wide(arguments.length()));
    begin_ = part * arguments.part_positions();
    end_ = smaller(begin_ + arguments.part_positions(), arguments.positions());
    for (std::uint32_t i = 0; i < lanes; ++i) prepare(lanes_[i], sample, first_channel + i);
  }

  void trace() {
    const U32 first = begin_ + slab_.member() * step();
    if (kernel_.pass == Pass::Outputs) return trace_outputs(first);
    if (kernel_.pass == Pass::Held) return trace_held(load(first));
    if (finds_centres()) find_centres(load(first));
    store_entries(slab_.sum(accumulate<V>(2 * lanes_.size(), first, end_, stride(),
                                          [&](U32 position) { return terms(load(position)); })));
  }

 private:
  /// One of the thread's channels.
  struct Lane {
    U32 set;
    /// Until the set is settled in a forward pass, `mean` is only its centre.
    Statistics statistics;
    Sums means;
    V weight = 1;
    V bias = math::kNothing<V>;
  };

  /// A run beyond the end repeats the last one, and does not count.
  struct Run {
    Condition counts;
    U32 position;
    U64 offset;
    Numbers input;
    Numbers gradient;
    /// Only if the kernel `is_brief`.
    Numbers weights = {};
    Numbers biases = {};
  };
  /// The runs that a thread has in flight at once.
  using Batch = std::vector<Run>;

  bool is_across() const { return kernel_.walk == Walk::Across; }
  bool is_backward() const { return kernel_.rule.is_backward; }
  bool is_frozen() const { return kernel_.rule.statistics == NormStatistics::Running; }
  bool finds_centres() const { return !is_backward() && sets_.is_centred(); }
  /// Then there are registers to load the parameters along with the input.
  bool is_brief() const {
    return kernel_.pass == Pass::Held && kernel_.varying == Varying::Parameters &&
           kernel_.loads * kernel_.run <= 8;
  }
  /// The positions in a run, and in the batches of a whole crew.
  int step() const { return is_across() ? 1 : kernel_.run; }
  U32 stride() const { return slab_.crew() * (step() * kernel_.loads); }
  const Lane& lane_of(int element) const { return lanes_[element % lanes_.size()]; }

  void prepare(Lane& lane, U32 sample, U32 channel) const {
    const SetArguments& sets = arguments_.sets;
    lane.set = sets.group.divide(sample * sets.channels() + channel).quotient;
    if (kernel_.varying == Varying::Statistics) return;
    if (kernel_.varying == Varying::Nothing) {
      if (kernel_.has_weight) lane.weight = parameters(arguments_.weight, channel, 1)[0];
      if (kernel_.has_bias) lane.bias = parameters(arguments_.bias, channel, 1)[0];
    }
    if (is_frozen() && !is_backward()) {
      lane.statistics = sets_.running_statistics(lane.set);
    } else if (is_backward() || kernel_.pass == Pass::Outputs) {
      lane.statistics = sets_.saved_statistics(lane.set);
    }
    if (is_backward() && kernel_.pass == Pass::Outputs && !is_frozen()) {
      const Numbers means = load_numbers<V>(sets.means(), kDTypeIn<V>, lane.set * 2, 2);
      lane.means = {means[0], means[1]};
    }
  }

  Numbers parameters(const Argument<const std::byte*>& array, U32 first, int count) const {
    return load_numbers<V>(array(), kernel_.rule.parameter_dtype, first, count);
  }

  /// The weights or biases of a run's elements.
  Numbers parameters(const Run& run, V Lane::* kind) const {
    const bool is_weight = kind == &Lane::weight;
    if (const Numbers& loaded = is_weight ? run.weights : run.biases; !loaded.empty())
      return loaded;
    if (kernel_.varying == Varying::Parameters &&
        (is_weight ? kernel_.has_weight : kernel_.has_bias)) {
      return parameters(is_weight ? arguments_.weight : arguments_.bias, run.position, kernel_.run);
    }
    Numbers values(kernel_.run);
    for (int i = 0; i < kernel_.run; ++i) values[i] = lane_of(i).*kind;
    return values;
  }

  U64 offset_of(U32 position) const {
    const U64 channels = wide(arguments_.sets.channels());
    if (kernel_.walk == Walk::Line) return origin_ + wide(position);
    if (is_across()) return origin_ + wide(position) * channels;
    const U32 rest = arguments_.length.divide(position).remainder;
    return origin_ + wide(position - rest) * channels + wide(rest);
  }

  Batch load(U32 first) const {
    Batch batch;
    for (int i = 0; i < kernel_.loads; ++i) {
      const U32 wanted = first + slab_.crew() * (step() * i);
      const U32 position = smaller(wanted, end_ - step());
      const U64 offset = offset_of(position);
      const auto from = [&](const Argument<const std::byte*>& tensor) {
        return load_numbers<V>(tensor(), kernel_.rule.dtype, offset, kernel_.run);
      };
      batch.push_back({wanted < end_, position, offset, from(arguments_.input),
                       is_backward() ? from(arguments_.gradient) : Numbers()});
      if (!is_brief()) continue;
      batch.back().weights = parameters(batch.back(), &Lane::weight);
      batch.back().biases = parameters(batch.back(), &Lane::bias);
    }
    return batch;
  }

  Numbers standard(const Run& run) const {
    const Statistics own = kernel_.varying == Varying::Statistics
                               ? sets_.saved_statistics(run.position)
                               : Statistics{};
    Numbers values(kernel_.run);
    for (int i = 0; i < kernel_.run; ++i) {
      const auto [mean, rstd] =
          kernel_.varying == Varying::Statistics ? own : lane_of(i).statistics;
      values[i] = math::standardized(run.input[i], mean, rstd);
    }
    return values;
  }

  /// Adds the terms of a batch's elements. The result has both sums for each lane in turn.
  Numbers add_up(const Batch& batch, FunctionRef<std::vector<Sums>(const Run&)> terms_of) const {
    Numbers totals(2 * lanes_.size(), math::kNothing<V>);
    for (const Run& run : batch) {
      std::vector<Sums> sums = terms_of(run);
      for (int half = step() / 2; half > 0; half /= 2) {
        for (int i = 0; i < half; ++i) sums[i] = sums[i] + sums[i + half];
      }
      for (std::size_t i = 0; i < lanes_.size(); ++i) {
        totals[2 * i] = totals[2 * i] + select(run.counts, sums[i].plain, 0);
        totals[2 * i + 1] = totals[2 * i + 1] + select(run.counts, sums[i].products, 0);
      }
    }
    return totals;
  }

  /// Weights count only if they vary.
  Numbers terms(const Batch& batch) const {
    return add_up(batch, [&](const Run& run) {
      std::vector<Sums> sums;
      if (!is_backward()) {
        for (int i = 0; i < kernel_.run; ++i) {
          const V deviation = run.input[i] - lane_of(i).statistics.mean;
          sums.push_back(Sums::of(deviation, deviation));
        }
        return sums;
      }
      const Numbers partners = standard(run);
      const Numbers gradient = weighs_terms() ? weighted_gradient(run) : run.gradient;
      for (int i = 0; i < kernel_.run; ++i) sums.push_back(Sums::of(gradient[i], partners[i]));
      return sums;
    });
  }

  bool weighs_terms() const { return kernel_.varying == Varying::Parameters; }

  Numbers weighted_gradient(const Run& run) const {
    Numbers products = parameters(run, &Lane::weight);
    for (int i = 0; i < kernel_.run; ++i) products[i] = products[i] * run.gradient[i];
    return products;
  }

  /// The mean of the first batches, which are a fair share of the part.
  void find_centres(const Batch& batch) {
    const Numbers sums = terms(batch);
    Numbers totals(lanes_.size());
    for (std::size_t i = 0; i < lanes_.size(); ++i) totals[i] = sums[2 * i];
    totals = slab_.sum(totals);
    const V share = kernel_.pass == Pass::Held
                        ? sets_.share()
                        : V(1) / V::from_value(smaller(end_ - begin_, stride()));
    for (std::size_t i = 0; i < lanes_.size(); ++i) lanes_[i].statistics.mean = totals[i] * share;
  }

  void trace_outputs(U32 first) const {
    loop(first, end_, stride(), [&](U32 position) { store(load(position)); });
    if (is_backward() || !is_frozen()) return;
    for (const Lane& lane : lanes_)
      sets_.save(lane.set, lane.statistics, is_leader_ & (begin_ == 0));
  }

  void trace_held(const Batch& batch) {
    if (finds_centres()) find_centres(batch);
    const Numbers totals = slab_.sum(terms(batch));
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      Lane& lane = lanes_[i];
      const Sums sums{totals[2 * i], totals[2 * i + 1]};
      if (is_backward()) {
        lane.means = sets_.backward_means(sums * lane.weight);
      } else {
        lane.statistics = sets_.settle(lane.set, lane.statistics.mean, sums, is_leader_);
      }
    }
    store(batch);
    if (is_backward() && !weighs_terms()) store_entries(totals);
  }

  void store_entries(const Numbers& totals) const {
    when(is_leader_ & is_given(arguments_.sets.entries), [&] {
      for (std::size_t i = 0; i < lanes_.size(); ++i) {
        const Sums sums{totals[2 * i], totals[2 * i + 1]};
        const Sums rest = is_backward()
                              ? sums * lanes_[i].weight
                              : Sums{lanes_[i].statistics.mean, V::from_value(end_ - begin_)};
        store_numbers<V>(arguments_.sets.entries(), kDTypeIn<V>, (entry_ + i) * kEntryNumbers,
                         {sums.plain, sums.products, rest.plain, rest.products});
      }
    });
  }

  Numbers results(const Run& run) const {
    Numbers values = standard(run);
    const Numbers factors = is_backward() ? weighted_gradient(run) : parameters(run, &Lane::weight);
    const Numbers biases = parameters(run, &Lane::bias);
    for (int i = 0; i < kernel_.run; ++i) {
      const Lane& lane = lane_of(i);
      if (!is_backward()) {
        values[i] = multiply_add(values[i], factors[i], biases[i]);
      } else if (is_frozen()) {
        values[i] = factors[i] * lane.statistics.rstd;
      } else {
        values[i] = standardized_backward(factors[i], values[i], lane.means, lane.statistics.rstd);
      }
    }
    return values;
  }

  void store(const Batch& batch) const {
    std::vector<Numbers> all;
    for (const Run& run : batch) all.push_back(results(run));
    for (std::size_t i = 0; i < batch.size(); ++i) {
      when(is_busy_ & batch[i].counts, [&] {
        store_numbers(arguments_.output(), kernel_.rule.dtype, batch[i].offset, all[i]);
      });
    }
  }

  const NormKernel& kernel_;
  const NormKernel::Arguments& arguments_;
  SetTracer<V> sets_;
  Slab slab_;
  std::vector<Lane> lanes_;
  Condition is_busy_;
  Condition is_leader_;
  U64 entry_;
  /// The offset of the first position of the first lane.
  U64 origin_;
  U32 begin_;
  U32 end_;
};

template <class V>
void trace_settle(const SettleKernel& kernel, const SettleKernel::Arguments& arguments) {
  using Numbers = std::vector<V>;
  constexpr ScalarType kCompute = kDTypeIn<V>;
  const SetArguments& given = arguments.sets;
  const SetTracer<V> sets(kernel.rule, given);
  const Slab slab(arguments.slabs, kernel.threads, false);
  const U32 set = slab.index();
  const Condition writes = slab.is_busy() & (slab.member() == 0);
  const Divisor::Result place = arguments.groups.divide(set);

  const auto sum_entries = [&](std::size_t count, FunctionRef<Numbers(const Numbers&)> terms) {
    const auto terms_at = [&](U32 index) {
      const auto [part, member] = given.group.divide(index);
      const U64 entry = wide(place.quotient * arguments.parts() + part) * wide(given.channels()) +
                        wide(place.remainder * given.group() + member);
      return terms(
          load_numbers<V>(given.entries(), kCompute, entry * kEntryNumbers, kEntryNumbers));
    };
    return slab.sum(accumulate<V>(count, slab.member(), arguments.parts() * given.group(),
                                  slab.crew(), terms_at));
  };

  if (kernel.rule.is_backward) {
    const Numbers totals = sum_entries(kEntryNumbers, [](const Numbers& entry) { return entry; });
    const math::TermSums<V> means = sets.backward_means({totals[2], totals[3]});
    const auto store = [&](const Argument<std::byte*>& array, ScalarType dtype,
                           const Numbers& run) {
      when(writes & is_given(array),
           [&] { store_numbers(array(), dtype, set * static_cast<int>(run.size()), run); });
    };
    store(given.means, kCompute, {means.plain, means.products});
    store(arguments.bias_gradient, kernel.rule.parameter_dtype, {totals[0]});
    store(arguments.weight_gradient, kernel.rule.parameter_dtype, {totals[1]});
    return;
  }
  const auto part_total = [](const Numbers& entry) {
    return Numbers{entry[0] + entry[2] * entry[3]};
  };
  const V centre = sets.is_centred() ? sum_entries(1, part_total)[0] * sets.share() : 0;
  const Numbers totals = sum_entries(2, [&](const Numbers& entry) {
    const auto sums = math::recentred<V>({entry[0], entry[1]}, entry[3], entry[2] - centre);
    return sets.is_centred() ? Numbers{sums.plain, sums.products} : Numbers{entry[0], entry[1]};
  });
  sets.settle(set, centre, {totals[0], totals[1]}, writes);
}

}  // namespace

void NormKernel::trace(const Arguments& arguments) const {
  if (rule.dtype == kDouble) return NormTracer<F64>(*this, arguments).trace();
  NormTracer<F32>(*this, arguments).trace();
}

void SettleKernel::trace(const Arguments& arguments) const {
  (rule.dtype == kDouble ? trace_settle<F64> : trace_settle<F32>)(*this, arguments);
}

}  // namespace rushlight::gpu
