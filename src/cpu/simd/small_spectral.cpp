#include "cpu/small_spectral.h"

#include <complex>

#include "cpu/simd/lane_matrices.h"
#include "math/small_condense.h"
#include "math/small_diagonalize.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

struct LaneControl {
  template <class V>
  using Cell = V;

  template <class Mask, class Body>
  RUSHLIGHT_INLINE static void where(const Mask& mask, Body body) {
    if (mask.any()) body();
  }

  template <class Prepare, class Body>
  RUSHLIGHT_INLINE static void repeat(std::int64_t limit, Prepare prepare, Body body) {
    for (std::int64_t done = 0;; ++done) {
      const auto prepared = prepare();
      if (done == limit || !prepared.found().any()) return;
      body(prepared);
    }
  }
};

template <class T>
class Workspace {
  using Entry = LanesOf<T>;
  using Real = decltype(std::real(T()));
  using V = Vector<Real>;

 public:
  RUSHLIGHT_INLINE Workspace(const SmallSpectra& spectra, void* scratch)
      : spectra_(spectra), n_(spectra.a.rows), vectors_(spectra.left.data != nullptr) {
    const int right_size = spectra.right.data != nullptr ? n_ : 0;
    left_ = {static_cast<Entry*>(scratch), spectra.a.columns, vectors_ ? spectra.left.rows : n_};
    right_ = {left_[left_.columns], right_size, right_size};
    Entry* const rest = right_[right_size];
    bands_ = {reinterpret_cast<V*>(rest), reinterpret_cast<V*>(rest + n_), rest + 2 * n_};
  }

  RUSHLIGHT_INLINE void eigh() const {
    const auto rescaling = bands_.tridiagonalize(left_, vectors_);
    const math::SmallDiagonalization<math::TridiagonalSweep, V, LaneControl> iteration{
        bands_.diagonal, bands_.beside, n_, {numbers_of(left_)}};
    iteration.run(rescaling);
  }

  RUSHLIGHT_INLINE void svd() const {
    const auto rescaling = bands_.bidiagonalize(left_, n_, right_);
    const math::SmallDiagonalization<math::BidiagonalSweep, V, LaneControl> iteration{
        bands_.diagonal, bands_.beside, n_, {numbers_of(left_), numbers_of(right_)}};
    iteration.run(rescaling);
  }

  RUSHLIGHT_INLINE void read(std::int64_t first, std::int64_t end) const {
    LaneMatrices<T>(spectra_.a, first, end).read(left_.entries, left_.rows);
  }

  RUSHLIGHT_INLINE void write(std::int64_t first, std::int64_t end) const {
    LaneMatrices<Real>(spectra_.values, first, end).write(bands_.diagonal, 1);
    if (vectors_) LaneMatrices<T>(spectra_.left, first, end).write(left_.entries, left_.rows);
    if (right_.rows > 0) LaneMatrices<T>(spectra_.right, first, end).write(right_.entries, n_);
  }

 private:
  RUSHLIGHT_INLINE math::SmallVectors<V> numbers_of(math::SmallColumns<Entry> matrix) const {
    constexpr int kParts = std::is_same_v<T, Real> ? 1 : 2;
    return {reinterpret_cast<V*>(matrix.entries), vectors_ ? matrix.rows * kParts : 0};
  }

  const SmallSpectra& spectra_;
  int n_;
  bool vectors_;
  math::SmallColumns<Entry> left_;
  math::SmallColumns<Entry> right_;
  math::SmallCondensation<Entry> bands_;
};

template <class T, void (Workspace<T>::*kDecompose)() const>
[[gnu::flatten]] bool decompose(const SmallSpectra& spectra, std::int64_t begin, std::int64_t end,
                                void* scratch) {
  const Workspace<T> workspace(spectra, scratch);
  for (std::int64_t first = begin; first < end; first += kLanes<T>) {
    workspace.read(first, end);
    (workspace.*kDecompose)();
    workspace.write(first, end);
  }
  return false;
}

}  // namespace

LaneKernel<SmallSpectra> small_eigh_kernel(ScalarType dtype) {
  return choose_lane_kernel(
      dtype, []<class T>(std::type_identity<T>) { return &decompose<T, &Workspace<T>::eigh>; });
}

LaneKernel<SmallSpectra> small_svd_kernel(ScalarType dtype) {
  return choose_lane_kernel(
      dtype, []<class T>(std::type_identity<T>) { return &decompose<T, &Workspace<T>::svd>; });
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
