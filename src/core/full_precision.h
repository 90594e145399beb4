#pragma once

namespace rushlight {

/// While one lives, the matrix products of its thread ignore `set_float32_matmul_precision`.
class FullPrecision {
 public:
  FullPrecision();
  ~FullPrecision();
  FullPrecision(const FullPrecision&) = delete;
  FullPrecision& operator=(const FullPrecision&) = delete;

 private:
  bool was_on_;
};

/// Whether a product on this thread may now round its operands to TF32.
bool allows_tf32();

}  // namespace rushlight
