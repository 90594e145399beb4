#pragma once

// Linear algebra with a whole matrix in each SIMD lane. A family describes its work in a struct of
// `Matrices`, has its `LaneKernel` in cpu/simd, and runs that through cpu/lane_batch.h.

#include <cstddef>
#include <cstdint>

#include "cpu/instruction_set.h"
#include "rushlight/dtype.h"

namespace rushlight::cpu {

/// A tensor of shape [batch, rows, columns], as code for one instruction set may see it.
struct Matrices {
  /// Null for an optional tensor that is absent.
  std::byte* data = nullptr;
  /// In elements.
  std::int64_t batch_stride = 0;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
  int rows = 0;
  int columns = 0;
  bool conj = false;
};

template <class Work>
struct LaneKernel {
  int lanes;
  /// Works on the members from `begin` up to `end`, and returns whether one of them failed. The
  /// `scratch` is aligned for vectors.
  bool (*run)(const Work& work, std::int64_t begin, std::int64_t end, void* scratch);
};

template <class Work>
LaneKernel(int, bool (*)(const Work&, std::int64_t, std::int64_t, void*)) -> LaneKernel<Work>;

}  // namespace rushlight::cpu
