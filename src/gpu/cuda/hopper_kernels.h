#pragma once

// The two kernels that gpu/kernels/residue_product.h needs, for compute capability 9.0. cuBLAS has
// both products, but cannot be told from the device to leave one out. They are in CUDA C, since the
// builder has no words for these instructions. Each has a group on every multiprocessor, which
// takes tiles in turn.

#include <array>
#include <complex>
#include <cstdint>
#include <string>

#include "rushlight/dtype.h"

namespace rushlight::gpu::cuda {

inline constexpr int kHopper = 90;

struct HopperSource {
  std::string text;
  int group_size;
  /// Beyond what the source declares.
  int shared_bytes;
};

/// See `PlaneProducts`.
struct PlaneArguments {
  const void* a;
  const void* b;
  void* out;
  const void* refused;
  std::int32_t row_tiles;
  std::int32_t column_tiles;
  std::int32_t slices;
  std::int32_t planes;
  std::array<std::int32_t, 36> moduli;
};

HopperSource plane_product_source();

/// A `MatrixProduct` of one member, to be summed in float64.
struct WideArguments {
  struct Matrix {
    void* data;
    std::int64_t row_stride;
    std::int64_t column_stride;
    std::int64_t conj;
  };

  Matrix out;
  Matrix a;
  Matrix b_transposed;
  /// Its data is null if there is none.
  Matrix bias;
  std::complex<double> alpha;
  std::complex<double> beta;
  const void* wanted;
  std::int32_t rows;
  std::int32_t columns;
  std::int32_t inner;
};

/// For float32, complex64 or complex128.
HopperSource wide_product_source(ScalarType dtype);

}  // namespace rushlight::gpu::cuda
