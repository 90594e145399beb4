#pragma once

// A map function as the CPU has it: one loop over whole vectors, for each dtype it computes in.

#include <cstddef>
#include <cstdint>

#include "cpu/instruction_set.h"
#include "generated/map_function.h"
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

struct MapKernels {
  MapKernel entries[kMapFunctionCount][kDTypeCount];
};

/// The functions are dealt out to several object files, so that they compile in parallel.
RUSHLIGHT_FOR_EACH_SET(template <int kShard> void add_map_kernels(MapKernels& kernels));

}  // namespace rushlight::cpu
