#pragma once

// A map function as the CPU has it: one loop over whole vectors, for each dtype it computes in.

#include <cstddef>
#include <cstdint>

#include "cpu/instruction_set.h"
#include "rushlight/dtype.h"

namespace rushlight::cpu {

struct MapInput {
  const std::byte* data;
  /// `data` is a single element that holds for all. Otherwise the elements are contiguous.
  bool repeated;
};

struct MapKernel {
  /// Computes `count` contiguous elements, of which there may be any number.
  void (*run)(std::byte* output, const MapInput* inputs, std::int64_t count) = nullptr;
  ScalarType result = kFloat;
};

/// One function's kernels, by the dtype that they compute in.
using MapKernelRow = MapKernel[kDTypeCount];

/// Fills a row for each function of a family. Each family has a generated source file.
RUSHLIGHT_FOR_EACH_SET(template <class Family> void add_map_kernels(MapKernelRow* rows));

}  // namespace rushlight::cpu
