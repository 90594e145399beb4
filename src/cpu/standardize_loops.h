#pragma once

#include <cstdint>

#include "cpu/instruction_set.h"
#include "math/standardize.h"

namespace rushlight::cpu {

/// Which coefficients have a value for each column. The others have one for the whole block.
enum class Varying : std::uint8_t { None, Parameters, All };

/// Contiguous rows of elements in the compute dtype. Only with `Varying::All` are there several.
template <class T>
struct NormBlock {
  Varying varying = Varying::None;
  std::int64_t rows = 1;
  std::int64_t columns = 0;
  const T* input = nullptr;
  /// Null in a forward pass.
  const T* gradient = nullptr;
  const T* mean = nullptr;
  const T* rstd = nullptr;
  /// Those of the set's backward terms.
  math::TermSums<const T*> means = {};
  const T* weight = nullptr;
  const T* bias = nullptr;
};

template <class T>
struct NormLoops {
  T (*total)(const T* elements, std::int64_t count);
  /// Of one row, with weights only if they vary. Then the terms without them are also added to
  /// `columns`, unless that is null.
  math::TermSums<T> (*sum_row)(const NormBlock<T>& block, math::TermSums<T*> columns);
  /// Adds each column's terms, without weights.
  void (*sum_columns)(const NormBlock<T>& block, math::TermSums<T*> columns);
  void (*apply)(const NormBlock<T>& block, T* output);
};

RUSHLIGHT_FOR_EACH_SET(template <class T> NormLoops<T> norm_loops());

}  // namespace rushlight::cpu
