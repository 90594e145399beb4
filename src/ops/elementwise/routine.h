#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "ops/elementwise/memo.h"
#include "ops/elementwise/program.h"
#include "rushlight/tensor.h"

namespace rushlight::ops {

/// A program, and its kernels for the devices and layouts that it has lately met.
class Routine {
 public:
  explicit Routine(Program program) : program_(std::move(program)) {}

  ScalarType value_dtype() const { return program_.nodes[program_.results[0]].dtype; }
  bool has_loops() const { return program_.results.size() > 1; }

  /// Writes each of the program's results to a new tensor. Those are alike but for their dtypes,
  /// and not empty; the arguments are on their device and broadcast to them.
  void run(TensorList arguments, TensorList results);

 private:
  Program program_;
  Memo<std::vector<std::int64_t>, const FusedKernel> kernels_;
};

}  // namespace rushlight::ops
