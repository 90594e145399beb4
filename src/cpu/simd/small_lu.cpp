#include "cpu/small_lu.h"

#include "cpu/simd/lane_matrices.h"
#include "math/small_lu.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

template <class T>
[[gnu::noinline, gnu::flatten]] void write_determinant(const math::Determinant<LanesOf<T>>& product,
                                                       const Matrices& determinant,
                                                       const Matrices& logarithm,
                                                       std::int64_t first, std::int64_t end) {
  using Real = decltype(std::real(T()));
  LanesOf<T> value;
  if (logarithm.data == nullptr) {
    value = product.value();
  } else {
    auto polar = product.polar();
    value = polar.sign;
    LaneMatrices<Real>(logarithm, first, end).write(&polar.logarithm, 1);
  }
  LaneMatrices<T>(determinant, first, end).write(&value, 1);
}

template <class Integer>
void write_pivots(std::int32_t* pivots, const Vector<Integer>* chosen, int steps,
                  std::int64_t first, std::int64_t end) {
  for (int step = 0; step < steps; ++step) {
    Integer rows[kLanes<Integer>];
    store(rows, chosen[step]);
    for (int lane = 0; lane < kLanes<Integer> && first + lane < end; ++lane) {
      pivots[(first + lane) * steps + step] = static_cast<std::int32_t>(rows[lane] + 1);
    }
  }
}

template <class T>
[[gnu::flatten]] bool eliminate(const SmallElimination& work, std::int64_t begin, std::int64_t end,
                                void* scratch) {
  using Entry = LanesOf<T>;
  using Lu = math::SmallLu<Entry>;
  const int m = work.a.rows;
  const int n = work.a.columns;
  auto* entries = static_cast<Entry*>(scratch);
  auto* chosen = reinterpret_cast<typename Lu::Index*>(entries + m * work.pitch);
  const Lu lu(entries, chosen, {m, n, work.x.columns, work.pitch});
  bool singular = false;
  for (std::int64_t first = begin; first < end; first += kLanes<T>) {
    LaneMatrices<T>(work.a, first, end).read(entries, work.pitch);
    if (work.goal == LuGoal::Solution) {
      LaneMatrices<T>(work.b, first, end).read(entries + n, work.pitch);
    } else if (work.goal == LuGoal::Inverse) {
      for (int i = 0; i < n; ++i) {
        for (int j = 0; j < n; ++j) lu.row(i)[n + j] = math::from_real<Entry>(0);
        lu.row(i)[n + i] = math::from_real<Entry>(1);
      }
    }
    const auto info = lu.factor(work.pivoting, work.goal == LuGoal::Factors);
    if (work.goal == LuGoal::Determinant) {
      write_determinant<T>(lu.determinant(), work.determinant, work.logarithm, first, end);
      continue;
    }
    singular |= store_info(work.info, first, end, info);
    if (work.goal == LuGoal::Factors) {
      LaneMatrices<T>(work.factors, first, end).write(entries, work.pitch);
      write_pivots(work.pivots, chosen, m < n ? m : n, first, end);
    } else {
      lu.substitute();
      LaneMatrices<T>(work.x, first, end).write(entries + n, work.pitch);
    }
  }
  return singular;
}

template <class T>
[[gnu::flatten]] bool multiply_pivots(const PivotProducts& work, std::int64_t begin,
                                      std::int64_t end, void* scratch) {
  using Product = math::Determinant<LanesOf<T>>;
  auto* pivots = static_cast<LanesOf<T>*>(scratch);
  for (std::int64_t first = begin; first < end; first += kLanes<T>) {
    LaneMatrices<T>(work.pivots, first, end).read(pivots, 1);
    Product product = Product::one();
    for (int i = 0; i < work.pivots.rows; ++i) product = product * Product::of(pivots[i]);
    write_determinant<T>(product, work.determinant, work.logarithm, first, end);
  }
  return false;
}

template <class T>
[[gnu::flatten]] bool substitute(const SmallTriangle& work, std::int64_t begin, std::int64_t end,
                                 void* /*scratch*/) {
  using Entry = LanesOf<T>;
  const int n = work.sides.rows;
  Entry x[SmallTriangle::kMaxSize];
  for (std::int64_t first = begin; first < end; first += kLanes<T>) {
    const LaneMatrices<T> sides(work.sides, first, end);
    sides.read(x, 1);
    for (int done = 0; done < n; ++done) {
      const int step = work.upper ? n - 1 - done : done;
      const T* column = static_cast<const T*>(work.factors) + step * work.sides.batch_stride;
      if (work.upper) x[step] = math::Pivot<Entry>(broadcast<T>(column + step)).divide(x[step]);
      Entry opposite = -x[step];
      for (int i = work.upper ? 0 : step + 1, last = work.upper ? step : n; i < last; ++i) {
        x[i] = math::multiply_add(opposite, broadcast<T>(column + i), x[i]);
      }
    }
    sides.write(x, 1);
  }
  return false;
}

}  // namespace

LaneKernel<SmallTriangle> small_triangle_kernel(ScalarType dtype) {
  return choose_lane_kernel(dtype, []<class T>(std::type_identity<T>) { return &substitute<T>; });
}

LaneKernel<SmallElimination> small_lu_kernel(ScalarType dtype) {
  return choose_lane_kernel(dtype, []<class T>(std::type_identity<T>) { return &eliminate<T>; });
}

LaneKernel<PivotProducts> pivot_product_kernel(ScalarType dtype) {
  return choose_lane_kernel(dtype,
                            []<class T>(std::type_identity<T>) { return &multiply_pivots<T>; });
}

}  // namespace rushlight::cpu::RUSHLIGHT_SET
