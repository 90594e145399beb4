#pragma once

// A map function as the CPU has it: one loop over whole vectors, for each dtype it computes in.

#include <cstddef>
#include <cstdint>

#include "core/plans/map.h"
#include "cpu/instruction_set.h"
#include "rushlight/dtype.h"

namespace rushlight::cpu {

struct MapInput {
  const std::byte* data;
  /// `data` is a single element that holds for all. Otherwise the elements are contiguous.
  bool repeated;
};

/// Where an input's vectors are: each `step` bytes after the last.
struct MapCursor {
  const std::byte* start;
  std::int64_t step;
};

struct MapKernel {
  using Driver = void(const MapKernel& kernel, std::byte* output, const MapInput* inputs,
                      std::int64_t count);

  /// Computes `count` contiguous elements, of which there may be any number.
  void run(std::byte* output, const MapInput* arguments, std::int64_t count) const {
    driver(*this, output, arguments, count);
  }

  /// Null if there is no such kernel.
  Driver* driver = nullptr;
  void (*loop)(std::byte* output, const MapCursor* inputs, std::int64_t vectors) = nullptr;
  std::uint8_t inputs = 0;
  std::uint8_t result_size = 0;
  ScalarType result = kFloat;
};

/// One function's kernels, by the dtype that they compute in.
using MapKernelRow = MapKernel[kDTypeCount];

/// Fills a row for each function of a family. Each family has a generated source file.
RUSHLIGHT_FOR_EACH_SET(template <class Family> void add_map_kernels(MapKernelRow* rows));

}  // namespace rushlight::cpu
