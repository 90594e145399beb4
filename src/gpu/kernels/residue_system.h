#pragma once

// Exact products of wide integers from products of bytes, by the Chinese remainder theorem (Ozaki,
// Uchino and Imamura, "Ozaki Scheme II", 2025).
//
// Each modulus here has a square root of -1, call it j. Then re + j im and re - j im both respect
// complex multiplication, so a complex product takes two real ones for each modulus, and not four.

#include <cstdint>
#include <span>
#include <vector>

#include "gpu/builder.h"
#include "rushlight/dtype.h"

namespace rushlight::gpu {

/// The residues that stand for a number of one dtype. Each goes to a plane of bytes.
class ResidueSystem {
 public:
  /// float32, complex64 or complex128.
  explicit ResidueSystem(ScalarType dtype);

  ScalarType dtype() const { return dtype_; }
  int parts() const { return is_complex(dtype_) ? 2 : 1; }
  int planes() const { return static_cast<int>(moduli_.size()) * parts(); }
  int modulus_of_plane(int plane) const { return moduli_[plane / parts()]; }
  /// The sums of products of two lines of integers can be recovered if neither's norm is larger.
  double largest_norm() const;

  /// From a number's parts, which are integers within that norm, to a word for each plane. Its low
  /// byte is a residue from -120 to 120.
  Words split(std::span<const F64> number) const;
  /// From residues between -128 and 127 to the parts of the number, which are exact if they fit.
  std::vector<F64> combine(std::span<const I32> residues) const;

 private:
  F64 recover(std::span<const I32> residues, std::span<const int> divisors) const;

  ScalarType dtype_;
  std::span<const int> moduli_;
};

}  // namespace rushlight::gpu
