#include "cpu/standardize.h"

#include <span>

#include "cpu/standardize_parts.h"

namespace rushlight::cpu {
namespace norms {
namespace {

/// It fits the first cache, and bounds the chains of additions in `T`.
constexpr std::int64_t kBlock = 2048;

/// For channels whose elements lie in runs. A thread finishes a set while that is in its cache.
template <class T>
class AlongRuns {
 public:
  explicit AlongRuns(const Job<T>& job) : job_(job), shape_(job.shape) {
    if (!job.plan.wants_parameter_gradients()) return;
    if (shape_.weighs_positions) batch_ = std::clamp<std::int64_t>(shape_.samples / 16, 4, 256);
    terms_ = Table<T>((shape_.samples + batch_ - 1) / batch_, 2, shape_.weights());
  }

  void run() const {
    const std::int64_t sets = shape_.sets();
    parallel_for((sets + batch_ - 1) / batch_, grain_of(batch_ * shape_.set_size()),
                 [&](std::int64_t begin, std::int64_t end) {
                   do_sets(begin * batch_, std::min(end * batch_, sets));
                 });
    job_.store_parameter_gradients(terms_);
  }

 private:
  struct Set {
    std::int64_t sample = 0;
    std::int64_t first_channel = 0;
    Moments moments = {};
    Statistics<T> statistics = {};
    TermSums<T> means = {};
  };

  /// Each step of a set waits for the one before, so small sets take each step several abreast.
  void do_sets(std::int64_t begin, std::int64_t end) const {
    constexpr std::int64_t kAbreast = 8;
    const std::int64_t abreast = shape_.set_size() * kAbreast <= kBlock ? kAbreast : 1;
    const bool is_backward = job_.plan.is_backward();
    const bool measures = !is_backward && !job_.is_frozen();
    Operands<T> operands(job_.plan, std::min(kBlock, shape_.length));
    NormBlock<T> block{.varying = shape_.weighs_positions ? Varying::Parameters : Varying::None};
    std::int64_t sample = begin / shape_.groups();
    std::int64_t first_channel = begin % shape_.groups() * shape_.group;
    Set room[kAbreast];
    for (std::int64_t index = begin; index < end;) {
      const std::span<Set> sets(room, std::min(abreast, end - index));
      for (Set& set : sets) {
        set.sample = sample;
        set.first_channel = first_channel;
        first_channel += shape_.group;
        if (first_channel == shape_.channels) first_channel = 0;
        if (first_channel == 0) ++sample;
        if (measures) set.moments = measure(set, operands, block);
      }
      for (Set& set : sets) {
        set.statistics = measures ? job_.settle(index, set.moments) : job_.known_statistics(index);
        ++index;
        if (!is_backward || !job_.needs_sums()) continue;
        set.means = job_.backward_means(sum_gradients(set, operands, aimed_at(set, block)));
      }
      if (job_.plan.output == nullptr) continue;
      for (const Set& set : sets) apply(set, operands, aimed_at(set, block));
    }
  }

  static NormBlock<T>& aimed_at(const Set& set, NormBlock<T>& block) {
    block.mean = &set.statistics.mean;
    block.rstd = &set.statistics.rstd;
    block.means = {&set.means.plain, &set.means.products};
    return block;
  }

  void apply(const Set& set, Operands<T>& operands, NormBlock<T>& block) const {
    for (std::int64_t channel = 0; channel < shape_.group; ++channel) {
      for_each_block(set, channel, operands, block, [&](std::int64_t start, std::int64_t) {
        job_.apply(block, operands.output, start);
      });
    }
  }

  /// The set's mean serves as each block's centre meanwhile.
  Moments measure(Set& set, Operands<T>& operands, NormBlock<T>& block) const {
    Moments moments;
    T& centre = set.statistics.mean = 0;
    block.mean = &centre;
    for (std::int64_t channel = 0; channel < shape_.group; ++channel) {
      for_each_block(set, channel, operands, block, [&](std::int64_t, std::int64_t) {
        const auto count = static_cast<T>(block.columns);
        const T share = 1 / count;
        if (job_.is_centred()) centre = job_.loops.total(block.input, block.columns) * share;
        const TermSums<T> sums = job_.loops.sum_row(block, {});
        moments.add(count, centre, {sums.plain, sums.products});
      });
    }
    return moments;
  }

  /// Gives the sums with weights, and leaves those without for the parameters' gradients.
  TermSums<double> sum_gradients(const Set& set, Operands<T>& operands, NormBlock<T>& block) const {
    const bool keeps = terms_.entries() > 0;
    TermSums<double> weighted = {0, 0};
    for (std::int64_t channel = 0; channel < shape_.group; ++channel) {
      TermSums<double> total = {0, 0};
      for_each_block(set, channel, operands, block, [&](std::int64_t, std::int64_t parameter) {
        const TermSums<T> sums = job_.loops.sum_row(
            block, keeps ? terms_.sums(set.sample / batch_, parameter) : TermSums<T*>{});
        total = total + TermSums<double>{sums.plain, sums.products};
      });
      if (shape_.weighs_positions) return total;
      weighted = weighted + total * *block.weight;
      if (!keeps) continue;
      const TermSums<T*> kept = terms_.sums(set.sample, set.first_channel + channel);
      *kept.plain = static_cast<T>(total.plain);
      *kept.products = static_cast<T>(total.products);
    }
    return weighted;
  }

  /// Points `block` at each part of one of the set's channels, and calls `visit` with the offsets
  /// of its first element and its first parameter.
  template <class Visit>
  void for_each_block(const Set& set, std::int64_t member, Operands<T>& operands,
                      NormBlock<T>& block, const Visit& visit) const {
    const std::int64_t channel = set.first_channel + member;
    for (std::int64_t slice = 0; slice < shape_.slices; ++slice) {
      const std::int64_t run = (set.sample * shape_.slices + slice) * shape_.channels + channel;
      for (std::int64_t position = 0; position < shape_.length; position += kBlock) {
        const std::int64_t start = run * shape_.length + position;
        const std::int64_t parameter = shape_.weighs_positions ? position : channel;
        block.columns = std::min(kBlock, shape_.length - position);
        block.weight = job_.weight.data() + parameter;
        block.bias = job_.bias.data() + parameter;
        operands.read_into(block, start);
        visit(start, parameter);
      }
    }
  }

  const Job<T>& job_;
  const NormShape shape_;
  /// The samples that add to one entry of `terms_`, and so go to one thread.
  std::int64_t batch_ = 1;
  Table<T> terms_;
};

/// For channels that lie side by side. Each part of a sample's slices is summed by itself, and read
/// again once all sets are settled.
template <class T>
class AcrossChannels {
 public:
  explicit AcrossChannels(const Job<T>& job)
      : job_(job),
        shape_(job.shape),
        part_slices_(std::clamp<std::int64_t>(shape_.slices / 32, 16, 256)),
        parts_((shape_.slices + part_slices_ - 1) / part_slices_),
        block_slices_(std::max<std::int64_t>(kBlock / shape_.channels, 1)),
        coefficients_(shape_.samples, 4, shape_.channels) {
    if (job.needs_sums()) sums_ = Table<T>(shape_.samples * parts_, 3, shape_.channels);
  }

  void run() const {
    if (job_.plan.is_backward() || job_.is_frozen()) for_each_set(&AcrossChannels::recall);
    if (job_.needs_sums()) for_each_part(&AcrossChannels::sum_part);
    if (!job_.is_frozen()) {
      for_each_set(job_.plan.is_backward() ? &AcrossChannels::settle_backward
                                           : &AcrossChannels::settle_forward);
    }
    if (job_.plan.output != nullptr) for_each_part(&AcrossChannels::apply_part);
    job_.store_parameter_gradients(sums_);
  }

 private:
  /// The rows of `sums_` and `coefficients_` that follow the two for sums.
  static constexpr std::int64_t kMean = 2;
  static constexpr std::int64_t kRstd = 3;

  struct Set {
    std::int64_t index;
    std::int64_t sample;
    std::int64_t first_channel;
  };

  void for_each_set(void (AcrossChannels::*step)(const Set&) const) const {
    const std::int64_t groups = shape_.groups();
    parallel_for(shape_.sets(), grain_of(16 * parts_ * shape_.group),
                 [&](std::int64_t begin, std::int64_t end) {
                   for (std::int64_t index = begin; index < end; ++index) {
                     (this->*step)({index, index / groups, index % groups * shape_.group});
                   }
                 });
  }

  void for_each_part(void (AcrossChannels::*step)(std::int64_t, Operands<T>&) const) const {
    parallel_for(shape_.samples * parts_,
                 grain_of(std::min(part_slices_, shape_.slices) * shape_.channels),
                 [&](std::int64_t begin, std::int64_t end) {
                   Operands<T> operands(job_.plan, block_slices_ * shape_.channels);
                   for (std::int64_t part = begin; part < end; ++part)
                     (this->*step)(part, operands);
                 });
  }

  std::int64_t slices_in(std::int64_t part) const {
    return std::min(part_slices_, shape_.slices - part % parts_ * part_slices_);
  }

  /// Calls `visit` with the blocks of a part's first `slices`, and where each starts.
  void for_each_block(std::int64_t part, std::int64_t slices, Operands<T>& operands,
                      FunctionRef<void(NormBlock<T>, std::int64_t)> visit) const {
    const std::int64_t sample = part / parts_;
    const std::int64_t first = sample * shape_.slices + part % parts_ * part_slices_;
    NormBlock<T> block{.varying = Varying::All,
                       .columns = shape_.channels,
                       .mean = coefficients_.row(sample, kMean),
                       .rstd = coefficients_.row(sample, kRstd),
                       .means = {coefficients_.row(sample, 0), coefficients_.row(sample, 1)},
                       .weight = job_.weight.data(),
                       .bias = job_.bias.data()};
    for (std::int64_t done = 0; done < slices; done += block_slices_) {
      block.rows = std::min(block_slices_, slices_in(part) - done);
      operands.read_into(block, (first + done) * shape_.channels);
      block.rows = std::min(block.rows, slices - done);
      visit(block, (first + done) * shape_.channels);
    }
  }

  void sum_part(std::int64_t part, Operands<T>& operands) const {
    const TermSums<T*> sums = sums_.sums(part);
    T* centres = sums_.row(part, kMean);
    const auto add_slices = [&](std::int64_t slices) {
      for_each_block(part, slices, operands, [&](NormBlock<T> block, std::int64_t /*start*/) {
        if (block.gradient == nullptr) block.mean = centres;
        job_.loops.sum_columns(block, sums);
      });
    };
    if (job_.is_centred() && !job_.plan.is_backward()) {
      // About the mean of any eighth of them, squares are at most 8 times those about their own.
      const std::int64_t slices = (slices_in(part) + 7) / 8;
      add_slices(slices);
      const T share = 1 / static_cast<T>(slices);
      for (std::int64_t i = 0; i < shape_.channels; ++i) centres[i] = sums.plain[i] * share;
      std::fill_n(sums.plain, 2 * shape_.channels, 0);
    }
    add_slices(slices_in(part));
  }

  void apply_part(std::int64_t part, Operands<T>& operands) const {
    for_each_block(part, slices_in(part), operands, [&](NormBlock<T> block, std::int64_t start) {
      job_.apply(block, operands.output, start);
    });
  }

  void spread(const Set& set, std::int64_t row, T value) const {
    std::fill_n(coefficients_.row(set.sample, row) + set.first_channel, shape_.group, value);
  }
  void spread(const Set& set, const Statistics<T>& statistics) const {
    spread(set, kMean, statistics.mean);
    spread(set, kRstd, statistics.rstd);
  }

  void recall(const Set& set) const { spread(set, job_.known_statistics(set.index)); }

  /// Calls `visit(part, channel, sums)`.
  template <class Visit>
  void for_each_sum(const Set& set, const Visit& visit) const {
    for (std::int64_t part = set.sample * parts_; part < (set.sample + 1) * parts_; ++part) {
      for (std::int64_t i = set.first_channel; i < set.first_channel + shape_.group; ++i) {
        visit(part, i, TermSums<double>{sums_.row(part, 0)[i], sums_.row(part, 1)[i]});
      }
    }
  }

  void settle_forward(const Set& set) const {
    Moments moments;
    for_each_sum(set, [&](std::int64_t part, std::int64_t channel, const TermSums<double>& sums) {
      moments.add(static_cast<double>(slices_in(part)), sums_.row(part, kMean)[channel], sums);
    });
    spread(set, job_.settle(set.index, moments));
  }

  void settle_backward(const Set& set) const {
    TermSums<double> total = {0, 0};
    for_each_sum(set, [&](std::int64_t, std::int64_t channel, const TermSums<double>& sums) {
      total = total + sums * job_.weight[channel];
    });
    const TermSums<T> means = job_.backward_means(total);
    spread(set, 0, means.plain);
    spread(set, 1, means.products);
  }

  const Job<T>& job_;
  const NormShape shape_;
  std::int64_t part_slices_;
  std::int64_t parts_;
  std::int64_t block_slices_;
  /// For each sample and channel: the means of the backward terms, and the statistics.
  Table<T> coefficients_;
  /// For each part and channel: the sums, and in a forward pass their centre.
  Table<T> sums_;
};

template <class T>
void run(const NormPlan& plan) {
  const Job<T> job(plan);
  if (plan.shape.length == 1) return AcrossChannels<T>(job).run();
  AlongRuns<T>(job).run();
}

}  // namespace
}  // namespace norms

void standardize(const NormPlan& plan) {
  (plan.input.dtype == kDouble ? norms::run<double> : norms::run<float>)(plan);
}

}  // namespace rushlight::cpu
