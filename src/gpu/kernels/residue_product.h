#pragma once

// Floating-point matrix products on integer tensor cores.
//
// Each line, a row of `a` or a column of `b`, is scaled by a power of two and rounded to integers,
// which leaves its norm over 33 bits, or 63 in complex128. Those are multiplied exactly through
// residue_system.h, so that the result is rounded once, whatever cancels.
//
// What remains is the rounding of the lines. It is small beside the sum of the terms' magnitudes if
// large parts of one line meet large parts of the other, and that is certain if both are even: if
// the mean magnitude of a line's parts is at least 3/4 of their root mean square, its angle with
// (1, 1, ...) is at most 41.4 degrees, and so the sum is at least 1/8 of the product of the norms.
// A product with any other line, or one that is not finite, is refused. The device decides that by
// itself, so the host does not wait: the launches of both routes are queued, and one route's end
// at once.

#include <cstdint>

#include "core/plans/linear_algebra.h"
#include "gpu/backend.h"
#include "gpu/kernels/residue_system.h"

namespace rushlight::gpu {

/// The terms in a slice of a line, and the multiples to which rows and columns are padded.
inline constexpr int kResidueSlice = 128;
inline constexpr int kResidueRows = 128;
inline constexpr int kResidueColumns = 256;
/// The residues take no more memory than this many elements of the product's dtype.
inline constexpr std::int64_t kResidueWorkspace = std::int64_t{1} << 25;

/// Products of planes of int8 residues. The layouts are those of Hopper's tensor cores.
struct PlaneProducts {
  /// [plane, slice, line, term]. Vector v of a line's slice is stored at v ^ line % 8.
  Tensor a;
  Tensor b;
  /// [plane, row, column], for residues. Column 8i + 2j + k of each 64 is stored at 16j + 2i + k.
  Tensor out;
  const ResidueSystem& system;
};

/// What a device has to supply. `refused` is one int32 on it.
class ResidueEngine {
 public:
  virtual ~ResidueEngine() = default;
  virtual void multiply_unless(const Tensor& refused, const PlaneProducts& planes) = 0;
  /// The product has one member.
  virtual void multiply_if(const Tensor& refused, const MatrixProduct& product) = 0;
};

/// Returns false, having done nothing, if there is no memory for the workspace.
bool multiply_by_residues(GpuBackend& backend, ResidueEngine& engine, const MatrixProduct& product,
                          std::int64_t most_elements = kResidueWorkspace);

}  // namespace rushlight::gpu
