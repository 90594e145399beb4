#include "gpu/kernels/resample_kernel.h"

#include <algorithm>
#include <vector>

#include "gpu/kernels/elements.h"
#include "math/resample.h"

namespace rushlight::gpu {
namespace {

using Kernel = ResampleKernel;

/// The work of one thread, computing in `V`.
template <class V>
class Item {
  using T = math::Element<V>;

 public:
  Item(const Kernel& kernel, const Kernel::Arguments& arguments)
      : kernel_(kernel), arguments_(arguments) {}

  void trace() {
    const U32 item =
        group_index() * (kernel_.group_size() / kernel_.team()) + thread_index() / kernel_.team();
    if (kernel_.team() == 1) return_if(item >= arguments_.items());
    locate(smaller(item, arguments_.items() - 1));
    // Starting from -0 keeps the sign of a zero that is only copied.
    const V nothing = select(has_taps_ & (kernel_.operation == TapOperation::Sum), V(-T{0}), 0);
    for (int i = 0; i < kernel_.channels; ++i) {
      values_.emplace_back(finds_max() ? V(math::kLeastPeak<T>) : nothing);
      indices_.emplace_back(I32(math::kNoIndex));
    }
    if (kernel_.team() == 1) {
      descend(kernel_.rank - 1, {});
      return store();
    }
    share_taps();
    when((item < arguments_.items()) & (thread_index() % kernel_.team() == 0), [&] { store(); });
  }

 private:
  /// Along one axis, or the product of those along several.
  struct Tap {
    U32 offset = 0;
    U32 index = 0;
    V weight = 1;
    Condition is_real = true;

    Tap operator*(const Tap& other) const {
      return {offset + other.offset, index + other.index, weight * other.weight,
              is_real & other.is_real};
    }
  };

  bool finds_max() const {
    return kernel_.operation == TapOperation::Max ||
           kernel_.operation == TapOperation::MaxWithIndices;
  }

  V factor(int axis, U32 number) const {
    return Pointer<const T>(arguments_.axes[axis].factors().address()).load(number);
  }

  void locate(U32 item) {
    int next = 0;
    const auto take = [&] {
      const auto [quotient, remainder] = arguments_.sizes[next++].divide(item);
      item = quotient;
      return remainder;
    };
    if (kernel_.channels_last) channel_ = take() * kernel_.channels;
    for (int axis = 0; axis < kernel_.rank; ++axis) {
      const U32 position = positions_[axis] = take();
      const std::vector<U32> span = arguments_.axes[axis].spans().load_run(position * 2, 2);
      first_[axis] = span[0];
      counts_[axis] = span[1];
      has_taps_ = has_taps_ & (span[1] != 0);
      own_offset_ = own_offset_ + position * arguments_.output.strides[axis]();
      own_index_ = own_index_ + position * arguments_.axes[axis].index_step();
    }
    if (!kernel_.channels_last) channel_ = take() * kernel_.channels;
    member_ = cast<std::uint64_t>(item);
    // Taps that a span lacks repeat its last.
    for (int axis = 0; axis < kernel_.rank; ++axis) {
      for (std::uint32_t n = 0; n < kernel_.unrolled[axis]; ++n) {
        taps_[axis].push_back(tap_at(axis, n == 0 ? 0 : smaller(larger(counts_[axis], 1) - 1, n)));
        taps_[axis].back().is_real = n < counts_[axis];
      }
    }
  }

  Tap tap_at(int axis, U32 n) const {
    const Kernel::Axis& table = arguments_.axes[axis];
    const U32 number = first_[axis] + (finds_max() ? n * table.step() : n);
    const U32 source = kernel_.forms[axis].has_sources ? table.sources().load(number) : number;
    return {source * arguments_.input.strides[axis](), source * table.index_step(),
            kernel_.forms[axis].has_weights ? factor(axis, number) : V(1)};
  }

  void descend(int axis, const Tap& outer) {
    if (axis < 0) return add(outer);
    if (kernel_.is_unrolled) {
      for (const Tap& tap : taps_[axis]) descend(axis - 1, outer * tap);
    } else {
      loop(counts_[axis], [&](U32 n) { descend(axis - 1, outer * tap_at(axis, n)); });
    }
  }

  void share_taps() {
    U32 total = 1;
    for (int axis = 0; axis < kernel_.rank; ++axis) total = total * counts_[axis];
    loop(thread_index() % kernel_.team(), total, kernel_.team(), [&](U32 n) {
      Tap tap;
      for (int axis = 0; axis + 1 < kernel_.rank; ++axis) {
        const U32 rest = n / counts_[axis];
        tap = tap * tap_at(axis, n - rest * counts_[axis]);
        n = rest;
      }
      add(tap * tap_at(kernel_.rank - 1, n));
    });
    for (int mask = 1; mask < kernel_.team(); mask *= 2) {
      for (int i = 0; i < kernel_.channels; ++i) {
        const bool has_index = kernel_.operation == TapOperation::MaxWithIndices;
        const V value = shuffle_xor(values_[i].get(), mask, kernel_.team());
        combine(i, value, has_index ? shuffle_xor(indices_[i].get(), mask, kernel_.team()) : 0);
      }
    }
  }

  /// Where the thread's channels are. Those beyond the last repeat it.
  ElementPointer place(Pointer<std::byte> data, ScalarType dtype, const Kernel::Side& side,
                       U32 offset, int i) const {
    const U32 channel = i == 0 ? channel_ : smaller(channel_ + i, arguments_.last_channel());
    return ElementPointer(data, {dtype}) + member_ * side.batch_stride() +
           channel * side.channel_stride() + offset;
  }

  std::vector<Words> load(Pointer<std::byte> data, ScalarType dtype, U32 offset) const {
    const auto at = [&](int i) { return place(data, dtype, arguments_.input, offset, i); };
    if (kernel_.channels_last) return at(0).load_run(kernel_.channels);
    std::vector<Words> elements(kernel_.channels);
    for (int i = 0; i < kernel_.channels; ++i) elements[i] = at(i).load();
    return elements;
  }

  void add(const Tap& tap) {
    const bool is_gradient = kernel_.operation == TapOperation::MaxGradient;
    const std::vector<Words> elements = load(arguments_.input.data(), kernel_.input, tap.offset);
    std::vector<Words> winners;
    if (is_gradient) winners = load(arguments_.indices(), kLong, tap.offset);
    const bool is_weighted = std::ranges::any_of(kernel_.forms, &Kernel::TableForm::has_weights);
    for (int i = 0; i < kernel_.channels; ++i) {
      V x = std::get<V>(convert(decode(kernel_.input, elements[i]), kDTypeIn<V>));
      if (is_weighted) x = x * tap.weight;
      if (!finds_max()) {
        x = select(is_gradient ? tap.is_real & (winners[i][0] == own_index_) : tap.is_real, x, 0);
      }
      combine(i, x, I32::from_bits(tap.index));
    }
  }

  void combine(int i, const V& x, I32 index) {
    const V value = values_[i];
    if (kernel_.operation != TapOperation::MaxWithIndices) {
      values_[i] = finds_max() ? math::raise_peak(value, x) : value + x;
      return;
    }
    const Condition beats = math::beats_peak(x, index, value, indices_[i].get());
    values_[i] = select(beats, x, value);
    indices_[i] = select(beats, index, indices_[i].get());
  }

  V finish(V value) const {
    if constexpr (math::RealLanes<V>) {
      if (std::ranges::any_of(kernel_.forms, &Kernel::TableForm::has_divisors)) {
        V divisor = 1;
        for (int axis = 0; axis < kernel_.rank; ++axis) {
          if (kernel_.forms[axis].has_divisors) divisor = divisor * factor(axis, positions_[axis]);
        }
        value = math::divide(value, divisor);
      }
      if (kernel_.output == kUInt8 && !finds_max()) value = math::round_to_byte(value);
    }
    return value;
  }

  void store() const {
    std::vector<Words> values;
    std::vector<Words> indices;
    for (int i = 0; i < kernel_.channels; ++i) {
      values.push_back(encode(kernel_.output, finish(values_[i])));
      indices.push_back({U32::from_bits(indices_[i].get()), 0});
    }
    store(arguments_.output.data(), kernel_.output, values);
    if (kernel_.operation == TapOperation::MaxWithIndices) {
      store(arguments_.indices(), kLong, indices);
    }
  }

  void store(Pointer<std::byte> data, ScalarType dtype, const std::vector<Words>& elements) const {
    const auto at = [&](int i) { return place(data, dtype, arguments_.output, own_offset_, i); };
    if (kernel_.channels_last) return at(0).store_run(elements);
    for (int i = 0; i < kernel_.channels; ++i) at(i).store(elements[i]);
  }

  const Kernel& kernel_;
  const Kernel::Arguments& arguments_;
  U64 member_;
  U32 channel_;
  U32 own_offset_;
  U32 own_index_;
  Condition has_taps_ = true;
  std::array<U32, kMaxResampledAxes> positions_;
  std::array<U32, kMaxResampledAxes> first_;
  std::array<U32, kMaxResampledAxes> counts_;
  std::array<std::vector<Tap>, kMaxResampledAxes> taps_;
  std::vector<Variable<V>> values_;
  std::vector<Variable<I32>> indices_;
};

}  // namespace

void ResampleKernel::trace(const Arguments& arguments) const {
  const ScalarType compute = resampling_dtype(output);
  if (compute == kFloat) return Item<F32>(*this, arguments).trace();
  compute == kDouble ? Item<F64>(*this, arguments).trace() : Item<I64>(*this, arguments).trace();
}

}  // namespace rushlight::gpu
