#include "cpu/simd/vector.h"
#include "cpu/standardize_loops.h"

namespace rushlight::cpu::RUSHLIGHT_SET {
namespace {

using math::standardized;
using math::TermSums;

// A loop's body is generic over its place: a vector, or one of the elements that are left over.

template <class T>
struct VectorAt {
  using Number = Vector<T>;
  RUSHLIGHT_INLINE Number get(const T* row) const { return load(row + column); }
  RUSHLIGHT_INLINE void set(T* row, Number value) const { store(row + column, value); }
  std::int64_t column;
};

template <class T>
struct ElementAt {
  using Number = T;
  RUSHLIGHT_INLINE T get(const T* row) const { return row[column]; }
  RUSHLIGHT_INLINE void set(T* row, T value) const { row[column] = value; }
  std::int64_t column;
};

template <class T, class Body>
RUSHLIGHT_INLINE void for_each_place(std::int64_t count, const Body& body) {
  std::int64_t column = 0;
  for (; column + kLanes<T> <= count; column += kLanes<T>) body(VectorAt<T>{column});
  for (; column < count; ++column) body(ElementAt<T>{column});
}

/// Several chains of additions hide each other's latency.
template <class T, int kChains, class Terms>
RUSHLIGHT_INLINE TermSums<T> sum_terms(std::int64_t count, const Terms& terms) {
  using V = Vector<T>;
  TermSums<V> chains[kChains];
#pragma GCC unroll 4
  for (int i = 0; i < kChains; ++i) chains[i] = {0, 0};
  std::int64_t column = 0;
  for (; column + kChains * kLanes<T> <= count; column += kChains * kLanes<T>) {
#pragma GCC unroll 4
    for (int i = 0; i < kChains; ++i) {
      chains[i] = chains[i] + terms(VectorAt<T>{column + i * kLanes<T>});
    }
  }
  TermSums<V> lanes = chains[0];
#pragma GCC unroll 4
  for (int i = 1; i < kChains; ++i) lanes = lanes + chains[i];
  for (; column + kLanes<T> <= count; column += kLanes<T>) {
    lanes = lanes + terms(VectorAt<T>{column});
  }
  TermSums<T> rest = {0, 0};
  for (; column < count; ++column) rest = rest + terms(ElementAt<T>{column});
  return rest + TermSums<T>{total_of(lanes.plain), total_of(lanes.products)};
}

template <class T, bool kVaries>
struct Coefficient {
  RUSHLIGHT_INLINE explicit Coefficient(const T* given)
      : values(given), value(kVaries ? 0 : *given) {}

  template <class Place>
  RUSHLIGHT_INLINE typename Place::Number operator()(Place place) const {
    if constexpr (kVaries) return place.get(values);
    return value;
  }

  const T* values;
  T value;
};

template <class T>
[[gnu::flatten]] T total(const T* elements, std::int64_t count) {
  return sum_terms<T, 4>(count,
                         [=]<class Place>(Place at) {
                           return TermSums<typename Place::Number>{at.get(elements), 0};
                         })
      .plain;
}

template <class T, class Number, class Place>
RUSHLIGHT_INLINE void add_at(Place at, TermSums<T*> columns, const TermSums<Number>& terms) {
  at.set(columns.plain, at.get(columns.plain) + terms.plain);
  at.set(columns.products, at.get(columns.products) + terms.products);
}

template <class T>
[[gnu::flatten]] TermSums<T> sum_row(const NormBlock<T>& given, TermSums<T*> columns) {
  const NormBlock<T> block = given;
  const Coefficient<T, false> mean(block.mean);
  if (block.gradient == nullptr) {
    return sum_terms<T, 4>(block.columns, [&]<class Place>(Place at) {
      const auto deviation = at.get(block.input) - mean(at);
      return TermSums<typename Place::Number>::of(deviation, deviation);
    });
  }
  const Coefficient<T, false> rstd(block.rstd);
  return sum_terms<T, 2>(block.columns, [&]<class Place>(Place at) {
    const auto terms = TermSums<typename Place::Number>::of(
        at.get(block.gradient), standardized(at.get(block.input), mean(at), rstd(at)));
    if (block.varying == Varying::None) return terms;
    if (columns.plain != nullptr) add_at(at, columns, terms);
    return terms * at.get(block.weight);
  });
}

template <class T>
[[gnu::flatten]] void sum_columns(const NormBlock<T>& given, TermSums<T*> columns) {
  const NormBlock<T> block = given;
  for (std::int64_t start = 0; start < block.rows * block.columns; start += block.columns) {
    for_each_place<T>(block.columns, [&]<class Place>(Place at) {
      using Sums = TermSums<typename Place::Number>;
      const auto deviation = at.get(block.input + start) - at.get(block.mean);
      if (block.gradient == nullptr) return add_at(at, columns, Sums::of(deviation, deviation));
      add_at(at, columns, Sums::of(at.get(block.gradient + start), deviation * at.get(block.rstd)));
    });
  }
}

template <class T, Varying kVarying>
RUSHLIGHT_INLINE void apply_rows(const NormBlock<T>& block, T* output) {
  using Statistic = Coefficient<T, kVarying == Varying::All>;
  using Parameter = Coefficient<T, kVarying != Varying::None>;
  const Statistic mean(block.mean);
  const Statistic rstd(block.rstd);
  const Parameter weight(block.weight);
  const std::int64_t columns = block.columns;
  for (std::int64_t start = 0; start < block.rows * columns; start += columns) {
    const T* input = block.input + start;
    const auto standard = [&](auto at) { return standardized(at.get(input), mean(at), rstd(at)); };
    if (block.gradient == nullptr) {
      const Parameter bias(block.bias);
      for_each_place<T>(
          columns, [&](auto at) { at.set(output + start, standard(at) * weight(at) + bias(at)); });
    } else {
      const T* gradient = block.gradient + start;
      const Statistic plain(block.means.plain);
      const Statistic products(block.means.products);
      for_each_place<T>(columns, [&](auto at) {
        at.set(output + start,
               math::standardized_backward(at.get(gradient) * weight(at), standard(at),
                                           {plain(at), products(at)}, rstd(at)));
      });
    }
  }
}

template <class T>
[[gnu::flatten]] void apply(const NormBlock<T>& block, T* output) {
  switch (block.varying) {
    case Varying::None: return apply_rows<T, Varying::None>(block, output);
    case Varying::Parameters: return apply_rows<T, Varying::Parameters>(block, output);
    case Varying::All: return apply_rows<T, Varying::All>(block, output);
  }
}

}  // namespace

template <class T>
NormLoops<T> norm_loops() {
  return {total<T>, sum_row<T>, sum_columns<T>, apply<T>};
}

template NormLoops<float> norm_loops();
template NormLoops<double> norm_loops();

}  // namespace rushlight::cpu::RUSHLIGHT_SET
