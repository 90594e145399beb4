// Moves each value and its vectors to their place in the order. A few threads share a vector.

#include "gpu/kernels/spectral_parts.h"

namespace rushlight::gpu {
namespace {

constexpr int kSlices = 8;

template <class T>
struct Arrange {
  using R = RealOf<T>;
  using V = Value<R>;

  bool hermitian;

  struct Arguments {
    Argument<R*> values;
    Argument<T*> sides[2];
    MatricesArgument<const R> band_values;
    MatricesArgument<const R> band_sides[2];
    Argument<const R*> roots;
    Divisor n;
    Argument<std::uint32_t> count;
  };

  static int group_size() { return 128; }

  void trace(const Arguments& arguments) const {
    const U32 job = global_index() / kSlices;
    const U32 slice = thread_index() % kSlices;
    return_if(job >= arguments.count());
    const Divisor::Result place = arguments.n.divide(job);
    const U32 member = place.quotient;
    const U32 own = place.remainder;
    const U32 n = arguments.n();
    const math::Rescaling<V> rescaling(arguments.roots().load(member));
    const V value = arguments.band_values.load(member, own, 0);
    const U32 target =
        member * n + select(rescaling.failed(), own, rank_of(arguments, member, own));
    when(slice == 0, [&] {
      arguments.values().store(target, rescaling.undo(hermitian ? value : magnitude(value)));
    });
    for (int side = 0; side < (hermitian ? 1 : 2); ++side) {
      const V sign = side == 0 ? 1 : select(value < V(0), V(-1), 1);
      const V factor = select(rescaling.failed(), rescaling.root(), sign);
      Bursts{4, kSlices}(
          slice, n, [&](U32 i) { return arguments.band_sides[side].load(member, i, own); },
          [&](U32 i, const V& x) {
            arguments.sides[side]().store(target * n + i, math::from_real<Traced<T>>(x * factor));
          });
    }
  }

 private:
  U32 rank_of(const Arguments& arguments, U32 member, U32 own) const {
    const auto key_of = [&](U32 i) {
      const V value = arguments.band_values.load(member, i, 0);
      return hermitian ? value : -magnitude(value);
    };
    const V key = key_of(own);
    Variable<U32> rank;
    Bursts{4}(0, arguments.n(), key_of, [&](U32 i, const V& other) {
      rank += select((other < key) | ((other == key) & (i < own)), U32(1), 0);
    });
    return rank;
  }
};

}  // namespace

void arrange_spectra(GpuBackend& backend, const SpectralProblem& problem,
                     const BandSpectra& spectra, const Tensor& roots) {
  const std::int64_t count = problem.values.numel();
  void* const right = problem.hermitian ? nullptr : problem.sides[1].data_ptr();
  visit_matrix_dtype(problem.a.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(Arrange<T>{problem.hermitian},
                   {divide_up(count * kSlices, Arrange<T>::group_size())},
                   {.values = problem.values.data_ptr(),
                    .sides = {problem.sides[0].data_ptr(), right},
                    .band_values = spectra.values,
                    .band_sides = {spectra.sides[0], spectra.sides[1]},
                    .roots = roots.data_ptr(),
                    .n = problem.a.size(kRowDim),
                    .count = count});
  });
}

}  // namespace rushlight::gpu
