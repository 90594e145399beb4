#pragma once

// How the kernels of an `FftPass` find their lines, and read and write them.

#include <array>
#include <complex>
#include <cstdint>

#include "core/fft_planner.h"
#include "gpu/builder.h"
#include "math/fft.h"

namespace rushlight::gpu {

/// The part of an `FftSide` that changes a kernel.
struct SideKey {
  SideKey() = default;
  explicit SideKey(const FftSide& side) : format(side.format), factored(side.factors != nullptr) {}

  FftFormat format = FftFormat::Complex;
  bool factored = false;
};

/// Arguments: a `RootTable`.
template <class T>
struct RootArguments {
  Argument<const std::complex<T>*> table;
  Argument<std::uint32_t> shift;

  RootArguments() = default;
  explicit RootArguments(const RootTable& roots) : table(roots.data), shift(roots.shift) {}

  Complex<Value<T>> operator()(U32 power) const {
    const U32 fine = U32(1) << shift();
    return nudged(table().load(fine + (power >> shift())), table().load(power & (fine - 1)));
  }
};

/// Arguments: up to `kRank` axes. A twiddled one is among the first two.
struct AxisArguments {
  static constexpr std::size_t kRank = 4;

  /// Offsets are in bytes.
  struct Line {
    U64 source;
    U64 destination;
    /// Along the twiddled axis.
    U32 turn;
  };

  std::array<Divisor, kRank - 1> counts;
  std::array<Argument<std::uint64_t>, kRank> source_strides;
  std::array<Argument<std::uint64_t>, kRank> destination_strides;
  Argument<std::uint32_t> first_is_twiddled;

  explicit AxisArguments(const FftAxes& axes)
      : first_is_twiddled(!axes.empty() && axes[0].twiddled ? 1 : 0) {
    for (std::size_t i = 0; i < kRank; ++i) {
      const FftAxis axis = i < axes.size() ? axes[i] : FftAxis();
      if (i < counts.size()) counts[i] = static_cast<std::uint32_t>(axis.count);
      source_strides[i] = static_cast<std::uint64_t>(axis.source_stride);
      destination_strides[i] = static_cast<std::uint64_t>(axis.destination_stride);
    }
  }

  Line line(U32 number) const {
    Line line;
    for (std::size_t i = 0; i < kRank; ++i) {
      const auto [rest, place] =
          i < counts.size() ? counts[i].divide(number) : Divisor::Result{0, number};
      line.source = line.source + cast<std::uint64_t>(place) * source_strides[i]();
      line.destination = line.destination + cast<std::uint64_t>(place) * destination_strides[i]();
      if (i < 2) line.turn = i == 0 ? place : select(first_is_twiddled() != 0, line.turn, place);
      number = rest;
    }
    return line;
  }
};

/// Arguments: an `FftSide`, whose members take the offset of a line.
template <class T>
struct SideArguments {
  using V = Value<T>;
  using Number = Complex<V>;

  Argument<std::byte*> data;
  Argument<std::uint64_t> step;
  Argument<std::uint32_t> count;
  Argument<std::uint32_t> entries;
  /// Of real and of imaginary parts, as they are read or written.
  Argument<T> real_scale;
  Argument<T> imaginary_scale;
  Argument<const std::complex<T>*> factors;
  RootArguments<T> roots;

  explicit SideArguments(const FftSide& side, double scale = 1)
      : data(side.data),
        step(static_cast<std::uint64_t>(side.step)),
        count(static_cast<std::uint32_t>(side.count)),
        entries(static_cast<std::uint32_t>(side.entries())),
        real_scale(static_cast<T>(scale)),
        imaginary_scale(static_cast<T>(side.conjugate ? -scale : scale)),
        factors(side.factors),
        roots(side.roots) {}

  /// Number `k` of those that a source stands for. Only with factors may it be beyond the count.
  Number read(SideKey key, U64 line, U32 k) const {
    if (!key.factored) return decoded(key.format, line, k);
    const U32 own = smaller(k, count() - 1);
    const Number z = turned(decoded(key.format, line, own), factors().load(own));
    return select(k == own, z, Number());
  }

  /// Entry `k` of a destination, given any of the results.
  Number entry(SideKey key, U32 k, FunctionRef<Number(U32)> result) const {
    const auto factored = [&](U32 i) {
      return key.factored ? turned(conj(result(i)), factors().load(i)) : result(i);
    };
    if (key.format == FftFormat::Half) return real_if(k == 0, factored(k));
    if (key.format != FftFormat::Tangled) return factored(k);
    const Condition at_end = (k == 0) | (k == count());
    const math::Opposites<V> z = {factored(select(at_end, U32(0), k)),
                                  factored(select(at_end, U32(0), count() - k))};
    return real_if(at_end, untangle(z, roots(k)).near);
  }

  void write(SideKey key, U64 line, U32 k, const Number& z) const {
    // Adding zero leaves no negative zeros of conjugates.
    const V re = multiply_add(z.re, real_scale(), 0);
    if (key.format == FftFormat::Real) return Pointer<T>(address(line, k)).store(0, re);
    Pointer<std::complex<T>>(address(line, k))
        .store(0, {re, multiply_add(z.im, imaginary_scale(), 0)});
  }

 private:
  static Number real_if(Condition is_real, const Number& z) {
    return {z.re, select(is_real, V(0), z.im)};
  }

  U64 address(U64 line, U32 k) const {
    return data().address() + line + cast<std::uint64_t>(k) * step();
  }

  Number decoded(FftFormat format, U64 line, U32 k) const {
    const auto load = [&](U32 i) {
      const Number z = Pointer<const std::complex<T>>(address(line, i)).load();
      return Number{z.re, z.im * imaginary_scale()};
    };
    switch (format) {
      case FftFormat::Complex: return load(k);
      case FftFormat::Real: return {Pointer<const T>(address(line, k)).load(), 0};
      case FftFormat::Half: {
        const U32 stored = smaller(k, count() - k);
        const Number z = real_if(k == 0, load(stored));
        return select(k == stored, z, conj(z));
      }
      case FftFormat::Tangled: break;
    }
    const math::Opposites<V> x = {real_if(k == 0, load(k)), real_if(k == 0, load(count() - k))};
    return tangle(x, roots(k)).near;
  }
};

}  // namespace rushlight::gpu
