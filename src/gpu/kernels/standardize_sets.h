#pragma once

// What the two kernels of the norms share while they are traced. `V` is the compute type.

#include <algorithm>
#include <vector>

#include "gpu/kernels/reals.h"
#include "gpu/kernels/standardize_kernels.h"
#include "math/division.h"
#include "math/standardize.h"

namespace rushlight::gpu {

/// A thread's place. Slabs beyond the last repeat it, and are not busy.
class Slab {
 public:
  Slab(const SlabArguments& arguments, int threads, bool has_width)
      : threads_(threads),
        width_bits_(has_width ? arguments.width_bits() : 0),
        bits_(width_bits_ + arguments.crew_bits()),
        number_(group_index() * (threads >> bits_) + (thread_index() >> bits_)),
        count_(arguments.count()) {}

  U32 index() const { return smaller(number_, count_ - 1); }
  Condition is_busy() const { return number_ < count_; }
  U32 width() const { return 1 << width_bits_; }
  U32 column() const { return thread_index() & (width() - 1); }
  U32 crew() const { return size() >> width_bits_; }
  U32 member() const { return (thread_index() & (size() - 1)) >> width_bits_; }

  /// Gives every member of a crew the same totals: by shuffles within teams, and through shared
  /// memory between them.
  template <class V>
  std::vector<V> sum(std::vector<V> own) const {
    const int team = std::clamp(device_limits().subgroup_size, 8, 32);
    for (int mask = 1; mask < team; mask *= 2) {
      const Condition in_crew = (width() <= mask) & (size() > mask);
      for (V& value : own) value = select(in_crew, value + shuffle_xor(value, mask, team), value);
    }
    const int count = static_cast<int>(own.size());
    std::vector<Variable<V>> totals(own.begin(), own.end());
    const U32 step = larger(width(), team);
    when(size() > step, [&] {
      const Shared<V> shared(count * threads_);
      for (int i = 0; i < count; ++i) shared.store(thread_index() + i * threads_, own[i]);
      barrier();
      for (Variable<V>& total : totals) total = V(0);
      const U32 first = (thread_index() & -size()) + (thread_index() & (step - 1));
      loop(first, first + size(), step, [&](U32 thread) {
        for (int i = 0; i < count; ++i) totals[i] += shared.load(thread + i * threads_);
      });
    });
    return {totals.begin(), totals.end()};
  }

 private:
  U32 size() const { return 1 << bits_; }

  int threads_;
  U32 width_bits_;
  U32 bits_;
  U32 number_;
  U32 count_;
};

template <class V>
std::vector<V> load_numbers(Pointer<const std::byte> array, ScalarType dtype, Offset first,
                            int count) {
  return load_reals<math::Element<V>>(dtype, ElementPointer(array, {dtype}) + first, count);
}

template <class V>
void store_numbers(Pointer<const std::byte> array, ScalarType dtype, Offset first,
                   const std::vector<V>& numbers) {
  store_reals<math::Element<V>>(dtype, ElementPointer(array, {dtype}) + first, numbers);
}

/// The steps that happen once for each set.
template <class V>
class SetTracer {
 public:
  using Sums = math::TermSums<V>;
  static constexpr ScalarType kCompute = kDTypeIn<V>;

  struct Statistics {
    V mean;
    V rstd;
  };

  SetTracer(const SetRule& rule, const SetArguments& arguments)
      : rule_(rule), arguments_(arguments) {}

  bool is_centred() const { return rule_.statistics == NormStatistics::Centred; }
  V share() const { return arguments_.share.get<math::Element<V>>(); }

  Statistics saved_statistics(U32 set) const {
    return {load_numbers<V>(arguments_.mean(), kCompute, set, 1)[0],
            load_numbers<V>(arguments_.rstd(), kCompute, set, 1)[0]};
  }

  Statistics running_statistics(U32 set) const {
    return {running(arguments_.running_mean, set),
            rstd_of(running(arguments_.running_variance, set))};
  }

  void save(U32 set, const Statistics& statistics, Condition writes) const {
    when(writes & is_given(arguments_.mean), [&] {
      store_numbers<V>(arguments_.mean(), kCompute, set, {statistics.mean});
      store_numbers<V>(arguments_.rstd(), kCompute, set, {statistics.rstd});
    });
  }

  /// From the sums of the whole set's deviations. The thread that `writes` records the result.
  Statistics settle(U32 set, const V& centre, const Sums& sums, Condition writes) const {
    const Sums means = sums * share();
    const V offset = is_centred() ? means.plain : 0;
    const V difference = means.products - offset * offset;
    const V variance = select(difference < V(0), V(0), difference);
    const Statistics statistics{centre + offset, rstd_of(variance)};
    save(set, statistics, writes);
    if (rule_.has_running) {
      when(writes, [&] {
        move_towards(arguments_.running_mean, set, statistics.mean);
        move_towards(arguments_.running_variance, set, variance / (V(1) - share()));
      });
    }
    return statistics;
  }

  Sums backward_means(const Sums& weighted) const {
    return {is_centred() ? weighted.plain * share() : 0, weighted.products * share()};
  }

 private:
  V running(const Argument<std::byte*>& array, U32 set) const {
    return load_numbers<V>(array(), rule_.running_dtype, set, 1)[0];
  }

  V rstd_of(const V& variance) const {
    const V sum = variance + arguments_.eps.get<math::Element<V>>();
    if constexpr (kCompute == kFloat) return V::reciprocal_square_root(sum);
    return math::divide(V(1), math::sqrt(sum));
  }

  void move_towards(const Argument<std::byte*>& array, U32 set, const V& target) const {
    const V momentum = arguments_.momentum.get<math::Element<V>>();
    store_numbers<V>(array(), rule_.running_dtype, set,
                     {running(array, set) * (V(1) - momentum) + target * momentum});
  }

  const SetRule& rule_;
  const SetArguments& arguments_;
};

}  // namespace rushlight::gpu
