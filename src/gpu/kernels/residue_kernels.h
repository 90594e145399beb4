#pragma once

// The kernels of residue_product.h before and after the products of planes.

#include <complex>
#include <cstdint>
#include <vector>

#include "gpu/kernels/elements.h"
#include "gpu/kernels/encoded_matrices.h"
#include "gpu/kernels/residue_product.h"
#include "math/complex.h"

namespace rushlight::gpu::residues {

inline constexpr int kThreads = 256;

using Parts = std::vector<F64>;

inline Parts load_parts(const EncodedMatrices& matrices, ScalarType dtype, U32 row, U32 column) {
  const Words bits = ElementPointer(matrices.address(dtype, 0, row, column), {dtype}).load();
  const Number number = convert(decode(dtype, matrices.resolved(dtype, bits)), kComplexDouble);
  const auto [re, im] = std::get<Complex<F64>>(number);
  return is_complex(dtype) ? Parts{re, im} : Parts{re};
}

/// One operand as [1, lines, terms], and the power of two by which each line is multiplied.
struct Lines {
  Lines() = default;
  Lines(const Tensor& operand, const Tensor& line_scales)
      : matrices(operand),
        scales(line_scales.data_ptr()),
        count(operand.size(kRowDim)),
        terms(operand.size(kColumnDim)) {}

  /// The last line stands in for those beyond it, and zeros for the terms beyond a line's end.
  Parts load(ScalarType dtype, U32 line, U32 term) const {
    Parts parts = load_parts(matrices, dtype, valid(line), smaller(term, terms() - 1));
    for (F64& part : parts) part = select(term < terms(), part, 0);
    return parts;
  }
  U32 valid(U32 line) const { return smaller(line, count() - 1); }

  EncodedMatrices matrices;
  Argument<double*> scales;
  Argument<std::uint32_t> count;
  Argument<std::uint32_t> terms;
};

/// Finds the lines' scales, and refuses the product if one of them is not even.
struct MeasureLines {
  static constexpr int kLines = 8;
  static constexpr int kTeam = kThreads / kLines;
  static constexpr int kLoadsInFlight = 8;

  ScalarType dtype;

  struct Arguments {
    Lines lines;
    Argument<std::uint32_t> along_lines;
    Argument<std::uint32_t*> refused;
  };

  static int group_size() { return kThreads; }

  void trace(const Arguments& arguments) const {
    const Condition along = arguments.along_lines() != 0;
    const U32 place = select(along, thread_index() / kTeam, thread_index() % kLines);
    const U32 rank = select(along, thread_index() % kTeam, thread_index() / kLines);
    const U32 line = arguments.lines.valid(group_index() * kLines + place);
    Variable<F64> magnitudes;
    Variable<F64> squares;
    loop(rank, arguments.lines.terms(), kLoadsInFlight * kTeam, [&](U32 first) {
      Parts parts;
      for (int i = 0; i < kLoadsInFlight; ++i) {
        for (const F64 part : arguments.lines.load(dtype, line, first + i * kTeam)) {
          parts.push_back(part);
        }
      }
      for (const F64 part : parts) {
        magnitudes += magnitude(part);
        squares = multiply_add(part, part, squares.get());
      }
    });

    const Shared<Complex<F64>> shares(kThreads);
    shares.store(rank * kLines + place, {magnitudes, squares});
    barrier();
    return_if(rank != 0);
    Complex<F64> total = shares.load(place);
    for (int i = 1; i < kTeam; ++i) total = total + shares.load(i * kLines + place);
    judge(arguments, line, total.re, total.im);
  }

 private:
  void judge(const Arguments& arguments, U32 line, F64 magnitudes, F64 squares) const {
    constexpr std::uint64_t kExponent = 0x7FFULL << 52;
    const ResidueSystem system(dtype);
    const F64 parts = cast<double>(arguments.lines.terms() * system.parts());
    const Condition is_zero = magnitudes == 0;
    // In this range the product of two scales is a normal number.
    const Condition is_moderate = (squares > 0x1p-800) & (squares < 0x1p800);
    const Condition is_even = magnitudes * magnitudes >= 9.0 / 16 * parts * squares;
    when(!(is_zero | (is_moderate & is_even)), [&] { arguments.refused().store(0, 1); });
    const F64 room = system.largest_norm() / math::square_root(select(is_zero, F64(1), squares));
    arguments.lines.scales().store(line, F64::from_bits(U64::from_bits(room) & kExponent));
  }
};

/// The order of the terms in a slice is free, since both operands get the same one. This one lets
/// neighbouring threads read neighbouring terms, and write eight bytes each.
struct SplitLines {
  static constexpr int kTermsPerThread = 8;
  static constexpr int kTeam = kResidueSlice / kTermsPerThread;
  static constexpr int kLines = kThreads / kTeam;

  ScalarType dtype;

  struct Arguments {
    Lines lines;
    Argument<std::uint8_t*> planes;
    Argument<std::uint32_t> plane_bytes;
    Argument<std::uint32_t> padded_lines;
    Argument<const std::uint32_t*> refused;
  };

  static int group_size() { return kThreads; }

  void trace(const Arguments& arguments) const {
    return_if(arguments.refused().load() != 0);
    const ResidueSystem system(dtype);
    const U32 line = global_index() / kTeam;
    const U32 rank = thread_index() % kTeam;
    const U32 slice = group_index(1);
    const F64 scale = arguments.lines.scales().load(arguments.lines.valid(line));
    std::vector<Parts> terms(kTermsPerThread);
    for (int i = 0; i < kTermsPerThread; ++i) {
      terms[i] = arguments.lines.load(dtype, line, slice * kResidueSlice + i * kTeam + rank);
    }
    std::vector<Words> planes(system.planes());
    for (Parts& term : terms) {
      for (F64& part : term) part = math::round_to_even(part * scale);
      const Words residues = system.split(term);
      for (std::size_t i = 0; i < planes.size(); ++i) planes[i].push_back(residues[i]);
    }

    const U32 swizzled = (rank * kTermsPerThread) ^ (line % 8 * kVectorBytes);
    const U32 first = (slice * arguments.padded_lines() + line) * kResidueSlice + swizzled;
    for (std::uint32_t i = 0; i < planes.size(); ++i) {
      arguments.planes().store_run(first + i * arguments.plane_bytes(), planes[i]);
    }
  }
};

/// Recovers the sums and finishes them in float64. A thread has a few rows of one column.
struct CombinePlanes {
  static constexpr int kRows = 8;

  ScalarType dtype;
  bool biased;

  struct Arguments {
    EncodedMatrices out;
    EncodedMatrices bias;
    Argument<std::complex<double>> alpha;
    Argument<std::complex<double>> beta;
    Lines rows;
    Lines columns;
    Argument<const std::uint8_t*> planes;
    Argument<std::uint32_t> plane_bytes;
    Argument<std::uint32_t> padded_columns;
    Argument<const std::uint32_t*> refused;
  };

  static int group_size() { return kThreads; }

  void trace(const Arguments& arguments) const {
    const U32 column = global_index();
    return_if((arguments.refused().load() != 0) | (column >= arguments.columns.count()));
    const U32 place = (column & ~62U) | (column & 6) << 3 | (column & 56) >> 2;
    const F64 column_unit = unit_of(arguments.columns, column);
    const U32 first = group_index(1) * kRows;
    loop(first, smaller(first + kRows, arguments.rows.count()), 1, [&](U32 row) {
      const Parts bias = biased ? load_parts(arguments.bias, dtype, row, column) : Parts();
      const F64 unit = unit_of(arguments.rows, row) * column_unit;
      Parts sum = recover(arguments, row * arguments.padded_columns() + place);
      for (F64& part : sum) part = part * unit;
      ElementPointer(arguments.out.address(dtype, 0, row, column), {dtype})
          .store(encode(dtype, finish(arguments, sum, bias)));
    });
  }

 private:
  static F64 unit_of(const Lines& lines, U32 line) {
    constexpr std::uint64_t kTwiceTheBias = 0x7FEULL << 52;
    return F64::from_bits(kTwiceTheBias - U64::from_bits(lines.scales().load(line)));
  }

  Parts recover(const Arguments& arguments, U32 place) const {
    const ResidueSystem system(dtype);
    std::vector<I32> residues;
    for (int i = 0; i < system.planes(); ++i) {
      const Words bits = {arguments.planes().load(place + i * arguments.plane_bytes())};
      residues.push_back(std::get<I32>(decode(kInt8, bits)));
    }
    return system.combine(residues);
  }

  Number finish(const Arguments& arguments, const Parts& sum, const Parts& bias) const {
    if (!is_complex(dtype)) {
      const F64 scaled = arguments.alpha().re * sum[0];
      return biased ? multiply_add(arguments.beta().re, bias[0], scaled) : scaled;
    }
    const Complex<F64> scaled = arguments.alpha() * Complex<F64>{sum[0], sum[1]};
    return biased ? multiply_add(arguments.beta(), Complex<F64>{bias[0], bias[1]}, scaled) : scaled;
  }
};

}  // namespace rushlight::gpu::residues
