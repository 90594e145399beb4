// The values alone of banded matrices. Each thread finds one, a bit at a time, by counting the
// negative pivots of shifted matrices (Demmel, "Applied Numerical Linear Algebra", 5.3.4).

#include <algorithm>

#include "gpu/kernels/spectral_parts.h"

namespace rushlight::gpu {
namespace {

constexpr int kBurst = 8;

template <class R>
struct Bisect {
  using V = Value<R>;
  using F = math::Format<V>;
  /// The numbers as integers in the same order.
  using Key = math::Unsigned<V>;

  bool hermitian;

  struct Arguments {
    /// They hold the keys between launches.
    Argument<R*> values;
    Argument<const std::complex<R>*> bands;
    Argument<const R*> roots;
    Divisor n;
    Argument<std::uint32_t> count;
    /// The bits that this launch decides, counted from the highest.
    Argument<std::uint32_t> begin_bit;
    Argument<std::uint32_t> end_bit;
  };

  static int group_size() { return 64; }

  void trace(const Arguments& arguments) const {
    return_if(global_index() >= arguments.count());
    const Divisor::Result place = arguments.n.divide(global_index());
    const U32 n = arguments.n();
    const Pointer<const std::complex<R>> rows = arguments.bands() + place.quotient * n;
    // The singular values and their opposites are the eigenvalues of a matrix of order 2n.
    const U32 rank = hermitian ? place.remainder : 2 * n - 1 - place.remainder;
    const Pointer<R> result = arguments.values() + global_index();

    Variable<Key> key;
    when(arguments.begin_bit() != 0, [&] { key = math::bit_cast<Key>(result.load()); });
    loop(arguments.begin_bit(), arguments.end_bit(), 1, [&](U32 bit) {
      const Key trial = key.get() | (Key(F::kSignMask) >> cast<typename F::Bits>(bit));
      key = select(count_below(number_of(trial), rows, n) <= rank, trial, key);
    });
    const V found = number_of(key);
    const V value = select(magnitude(found) < math::Rescaling<V>::kLeastSquare, V(0), found);
    const math::Rescaling<V> rescaling(arguments.roots().load(place.quotient));
    when(
        arguments.end_bit() == F::kWidth, [&] { result.store(0, rescaling.undo(value)); },
        [&] { Pointer<typename F::Bits>(result.address()).store(0, key); });
  }

 private:
  static V number_of(const Key& key) {
    return math::bit_cast<V>(select(key >= F::kSignMask, key ^ F::kSignMask, ~key));
  }

  /// A pivot may overflow: the next is then as it should be.
  U32 count_below(const V& shift, Pointer<const std::complex<R>> rows, U32 n) const {
    Variable<U32> count;
    Variable<V> carried;
    const auto eliminate = [&](const V& shifted_diagonal, const V& beside) {
      const V pivot = shifted_diagonal - carried;
      const Condition negative = pivot <= -F::kSmallestNormal;
      count += select(negative, U32(1), 0);
      carried = beside * beside / select(negative, pivot, larger(pivot, F::kSmallestNormal));
    };
    Bursts{kBurst}(
        0, n, [&](U32 i) { return rows.load(i); },
        [&](U32, const Complex<V>& row) {
          const auto& [diagonal, beside] = row;
          if (hermitian) return eliminate(diagonal - shift, beside);
          eliminate(-shift, diagonal);
          eliminate(-shift, beside);
        });
    return count;
  }
};

}  // namespace

void bisect_bands(GpuBackend& backend, const SpectralProblem& problem, const Condensed& condensed) {
  const std::int64_t n = problem.a.size(kRowDim);
  const std::int64_t count = problem.values.numel();
  const std::int64_t width = 8 * problem.values.element_size();
  const std::int64_t bits_per_launch = kMaxIterationsPerThread / (n / kBurst + 3);
  visit_real_dtype(problem, [&]<class R>(std::type_identity<R>) {
    for (std::int64_t bit = 0; bit < width; bit += bits_per_launch) {
      backend.launch(
          Bisect<R>{problem.hermitian}, {divide_up(count, Bisect<R>::group_size())},
          {problem.values.data_ptr(), condensed.bands.data_ptr(), condensed.roots.data_ptr(), n,
           count, bit, std::min(width, bit + bits_per_launch)});
    }
  });
}

}  // namespace rushlight::gpu
