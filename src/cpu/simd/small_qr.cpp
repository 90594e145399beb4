#include "cpu/small_qr.h"

#include "cpu/simd/lane_matrices.h"
#include "math/small_qr.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

/// `LaneMatrices` for entries that are kept column after column.
template <class T>
struct Columns {
  std::int64_t first;
  std::int64_t end;

  void read(const Matrices& matrices, LanesOf<T>* entries, int pitch) const {
    LaneMatrices<T>(transposed(matrices), first, end).read(entries, pitch);
  }
  /// Absent matrices are skipped.
  void write(const Matrices& matrices, LanesOf<T>* entries, int pitch) const {
    if (matrices.data == nullptr) return;
    LaneMatrices<T>(transposed(matrices), first, end).write(entries, pitch);
  }

  static Matrices transposed(const Matrices& m) {
    return {m.data, m.batch_stride, m.column_stride, m.row_stride, m.columns, m.rows, m.conj};
  }
};

template <class T>
bool factor(const SmallQrs& work, std::int64_t begin, std::int64_t end, void* scratch) {
  const int m = work.a.rows;
  const int n = work.a.columns;
  const int pitch = m | 1;
  auto* tau = static_cast<LanesOf<T>*>(scratch);
  auto* factors = tau + pitch;
  const bool forms_q = work.q.data != nullptr;
  auto* r = forms_q ? factors + pitch * (n < work.q.columns ? work.q.columns : n) : factors;
  const int r_pitch = forms_q ? work.r.rows : pitch;
  const math::SmallQr qr(factors, tau, m, m < n ? m : n, pitch);
  for (std::int64_t first = begin; first < end; first += kLanes<T>) {
    const Columns<T> lanes{first, end};
    lanes.read(work.a, factors, pitch);
    qr.factor(n);
    lanes.write(work.factors, factors, pitch);
    lanes.write(work.tau, tau, pitch);
    qr.copy_r(r, work.r.rows, work.r.columns, r_pitch);
    lanes.write(work.r, r, r_pitch);
    qr.form_q(work.q.columns);
    lanes.write(work.q, factors, pitch);
  }
  return false;
}

template <class T>
bool reflect(const SmallReflections& work, std::int64_t begin, std::int64_t end, void* scratch) {
  const int k = work.reflectors.columns;
  const int pitch = work.out.rows | 1;
  auto* tau = static_cast<LanesOf<T>*>(scratch);
  auto* reflectors = tau + pitch;
  const bool forms_q = work.c.data == nullptr;
  auto* out = forms_q ? reflectors : reflectors + pitch * k;
  const math::SmallQr qr(reflectors, tau, work.out.rows, k, pitch);
  for (std::int64_t first = begin; first < end; first += kLanes<T>) {
    const Columns<T> lanes{first, end};
    lanes.read(work.reflectors, reflectors, pitch);
    lanes.read(work.tau, tau, pitch);
    if (forms_q) {
      qr.form_q(work.out.columns);
    } else {
      lanes.read(work.c, out, pitch);
      qr.apply(out, work.out.columns, work.adjoint);
    }
    lanes.write(work.out, out, pitch);
  }
  return false;
}

}  // namespace

LaneKernel<SmallQrs> small_qr_kernel(ScalarType dtype) {
  return choose_lane_kernel(dtype, []<class T>(std::type_identity<T>) { return &factor<T>; });
}

LaneKernel<SmallReflections> small_reflection_kernel(ScalarType dtype) {
  return choose_lane_kernel(dtype, []<class T>(std::type_identity<T>) { return &reflect<T>; });
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
