#pragma once

// What the two routes of the CPU's norms share. `T` is the compute type.

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "core/plans/standardize.h"
#include "core/tensors.h"
#include "cpu/convert.h"
#include "cpu/standardize_loops.h"
#include "cpu/threads.h"

namespace rushlight::cpu::norms {

using math::TermSums;

/// The elements that are worth a thread's while.
inline constexpr std::int64_t kGrain = 1 << 14;

inline std::int64_t grain_of(std::int64_t elements_each) {
  return std::max<std::int64_t>(kGrain / elements_each, 1);
}

/// Blocks of a tensor as `T`s: its own memory, or a buffer if it has another dtype.
template <class T>
class Staged {
 public:
  Staged(std::byte* data, ScalarType dtype, std::int64_t capacity) : data_(data), dtype_(dtype) {
    if (data != nullptr && dtype != dtype_of<T>) {
      buffer_ = std::make_unique_for_overwrite<T[]>(capacity);
    }
  }

  /// Null if there is no tensor. Blocks with the same start have the same size.
  const T* read(std::int64_t start, std::int64_t count) {
    if (buffer_ != nullptr && std::exchange(held_, start) != start) {
      find_converter(dtype_, dtype_of<T>)(buffer_.get(), address(start), count);
    }
    return data_ == nullptr ? nullptr : place(start);
  }

  T* place(std::int64_t start) const {
    return buffer_ != nullptr ? buffer_.get() : reinterpret_cast<T*>(data_) + start;
  }
  /// To be called once `place(start)` has been filled.
  void write(std::int64_t start, std::int64_t count) const {
    if (buffer_ == nullptr) return;
    find_converter(dtype_of<T>, dtype_)(address(start), buffer_.get(), count);
  }

 private:
  std::byte* address(std::int64_t start) const { return data_ + start * element_size(dtype_); }

  std::byte* data_;
  ScalarType dtype_;
  std::unique_ptr<T[]> buffer_;
  std::int64_t held_ = -1;
};

/// A vector of parameters as `T`s, or copies of `absent` if there is none.
template <class T>
class Widened {
 public:
  Widened(const std::byte* data, ScalarType dtype, std::int64_t count, T absent = 0)
      : copy_(data == nullptr || dtype != dtype_of<T> ? count : 0, absent),
        values_(copy_.empty() ? reinterpret_cast<const T*>(data) : copy_.data()) {
    if (data != nullptr && !copy_.empty()) {
      find_converter(dtype, dtype_of<T>)(copy_.data(), data, count);
    }
  }

  const T* data() const { return values_; }
  T operator[](std::int64_t index) const { return values_[index]; }

 private:
  std::vector<T> copy_;
  const T* values_;
};

/// A workspace of [entries, rows, columns] that starts as zeros. Its first two rows are sums.
template <class T>
class Table {
 public:
  Table() = default;
  Table(std::int64_t entries, std::int64_t rows, std::int64_t columns)
      : memory_(allocate_tensor({entries, rows, columns}, dtype_of<T>, kCPU)),
        values_(reinterpret_cast<T*>(elements_of(memory_).data)),
        entries_(entries),
        rows_(rows),
        columns_(columns) {
    std::fill_n(values_, memory_.numel(), 0);
  }

  std::int64_t entries() const { return entries_; }
  T* row(std::int64_t entry, std::int64_t index) const {
    return values_ + (entry * rows_ + index) * columns_;
  }
  TermSums<T*> sums(std::int64_t entry, std::int64_t column = 0) const {
    return {row(entry, 0) + column, row(entry, 1) + column};
  }

 private:
  Tensor memory_;
  T* values_ = nullptr;
  std::int64_t entries_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
};

/// The deviations of a set, about the centre of its first block.
struct Moments {
  void add(double block_count, double block_centre, const TermSums<double>& block_sums) {
    if (std::exchange(is_empty, false)) centre = block_centre;
    sums = sums + math::recentred(block_sums, block_count, block_centre - centre);
  }

  bool is_empty = true;
  double centre = 0;
  TermSums<double> sums = {0, 0};
};

template <class T>
struct Statistics {
  T mean;
  T rstd;
};

/// A plan, with its vectors made ready and the steps that happen once for each set.
template <class T>
class Job {
 public:
  explicit Job(const NormPlan& given)
      : plan(given),
        shape(given.shape),
        loops(RUSHLIGHT_CHOSEN(template norm_loops<T>)()),
        weight(plan.weight, plan.parameter_dtype, shape.weights(), 1),
        bias(plan.bias, plan.parameter_dtype, shape.weights()),
        running_mean_(plan.running_mean, plan.running_dtype, running_count()),
        running_variance_(plan.running_variance, plan.running_dtype, running_count()),
        share_(1 / static_cast<double>(shape.set_size())) {}

  bool is_centred() const { return plan.statistics == NormStatistics::Centred; }
  bool is_frozen() const { return plan.statistics == NormStatistics::Running; }
  bool needs_sums() const { return !is_frozen() || plan.wants_parameter_gradients(); }

  /// For a backward pass, or running statistics.
  Statistics<T> known_statistics(std::int64_t set) const {
    if (!plan.is_backward()) return publish(set, running_mean_[set], running_variance_[set]);
    return {reinterpret_cast<const T*>(plan.mean)[set], reinterpret_cast<const T*>(plan.rstd)[set]};
  }

  Statistics<T> settle(std::int64_t set, const Moments& moments) const {
    const TermSums<double> means = moments.sums * share_;
    if (!is_centred()) return publish(set, 0, means.products);
    const double mean = moments.centre + means.plain;
    const double variance = std::max(means.products - means.plain * means.plain, 0.0);
    if (plan.running_mean != nullptr) {
      move_towards(plan.running_mean, set, running_mean_[set], mean);
      move_towards(plan.running_variance, set, running_variance_[set], variance / (1 - share_));
    }
    return publish(set, mean, variance);
  }

  TermSums<T> backward_means(const TermSums<double>& weighted_sums) const {
    const TermSums<double> means = weighted_sums * share_;
    return {is_centred() ? static_cast<T>(means.plain) : 0, static_cast<T>(means.products)};
  }

  /// Writes a block of the output. Under running statistics the input's gradient is a forward pass
  /// over the output's, with no mean and no bias.
  void apply(const NormBlock<T>& block, Staged<T>& output, std::int64_t start) const {
    if (plan.is_backward() && is_frozen()) {
      NormBlock<T> forward = block;
      forward.input = std::exchange(forward.gradient, nullptr);
      forward.mean = block.bias;
      loops.apply(forward, output.place(start));
    } else {
      loops.apply(block, output.place(start));
    }
    output.write(start, block.rows * block.columns);
  }

  void store_parameter_gradients(const Table<T>& terms) const {
    if (plan.bias_gradient != nullptr) store_totals(plan.bias_gradient, terms, 0);
    if (plan.weight_gradient != nullptr) store_totals(plan.weight_gradient, terms, 1);
  }

  const NormPlan& plan;
  const NormShape shape;
  const NormLoops<T> loops;
  const Widened<T> weight;
  /// Zeros in a backward pass.
  const Widened<T> bias;

 private:
  std::int64_t running_count() const { return plan.running_mean != nullptr ? shape.sets() : 0; }

  Statistics<T> publish(std::int64_t set, double mean, double variance) const {
    const Statistics<T> found{static_cast<T>(mean),
                              static_cast<T>(1 / std::sqrt(variance + plan.eps))};
    if (plan.mean != nullptr) {
      reinterpret_cast<T*>(plan.mean)[set] = found.mean;
      reinterpret_cast<T*>(plan.rstd)[set] = found.rstd;
    }
    return found;
  }

  void move_towards(std::byte* running, std::int64_t set, double old, double target) const {
    Scalar(old * (1 - plan.momentum) + target * plan.momentum)
        .store(running + set * element_size(plan.running_dtype), plan.running_dtype);
  }

  void store_totals(std::byte* destination, const Table<T>& terms, std::int64_t row) const {
    parallel_for(shape.weights(), std::max<std::int64_t>(grain_of(terms.entries()), 16),
                 [&](std::int64_t begin, std::int64_t end) {
                   std::vector<double> totals(end - begin);
                   for (std::int64_t entry = 0; entry < terms.entries(); ++entry) {
                     const T* term = terms.row(entry, row) + begin;
                     for (double& total : totals) total += *term++;
                   }
                   find_converter(kDouble, plan.parameter_dtype)(
                       destination + begin * element_size(plan.parameter_dtype), totals.data(),
                       end - begin);
                 });
  }

  Widened<T> running_mean_;
  Widened<T> running_variance_;
  double share_;
};

/// One thread's view of the three large operands.
template <class T>
struct Operands {
  Operands(const NormPlan& plan, std::int64_t capacity)
      : input(plan.input.data, plan.input.dtype, capacity),
        gradient(plan.gradient, plan.input.dtype, capacity),
        output(plan.output, plan.input.dtype, capacity) {}

  void read_into(NormBlock<T>& block, std::int64_t start) {
    block.input = input.read(start, block.rows * block.columns);
    block.gradient = gradient.read(start, block.rows * block.columns);
  }

  Staged<T> input;
  Staged<T> gradient;
  Staged<T> output;
};

}  // namespace rushlight::cpu::norms
