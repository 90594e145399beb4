#pragma once

// Eigenproblems and singular value decompositions. The smallest are solved by one thread each. All
// others go through real bands: tridiagonal or bidiagonal matrices with the same values.

#include "core/plans/spectral.h"
#include "gpu/backend.h"

namespace rushlight::gpu {

void eigh(GpuBackend& backend, const EighPlan& plan);
void svd(GpuBackend& backend, const SvdPlan& plan);

/// Either plan. A Hermitian matrix has vectors on one side only.
struct SpectralProblem {
  bool hermitian;
  Tensor values;
  Tensor sides[2];
  Tensor a;

  int side_count() const { return !sides[0].defined() ? 0 : (hermitian ? 1 : 2); }
};

bool suits_threads(const SpectralProblem& problem);
void decompose_in_threads(GpuBackend& backend, const SpectralProblem& problem);

/// A square problem, rescaled and reduced to bands.
struct Condensed {
  /// [batch, n, 2], real and contiguous: each row's entry on the diagonal, and the one beside it.
  Tensor bands;
  /// [batch]: that of each member's `math::Rescaling`.
  Tensor roots;
  /// For each side with vectors, [batch, n, n] by columns and [batch, n]. Column k has the
  /// reflector of step k, whose head is on the diagonal for the left side of an SVD and otherwise
  /// below it.
  Tensor reflectors[2];
  Tensor tau[2];
};

bool suits_groups(const SpectralProblem& problem, const Limits& limits);
void condense_in_groups(GpuBackend& backend, const SpectralProblem& problem, const Condensed& out);
void condense_in_steps(GpuBackend& backend, const SpectralProblem& problem, const Condensed& out);

/// Copies the square matrices to `copy`, each rescaled to entries near 2^exponent, and gives the
/// roots. A Hermitian one gets both triangles, and one that is not finite becomes zero.
void copy_rescaled(GpuBackend& backend, const SpectralProblem& problem, int exponent,
                   const Tensor& copy, const Tensor& roots);
/// Brings the results for such a copy back to the plan's scale. They become NaN where the matrix
/// was not finite, or where the int32 `info` is not zero.
void undo_rescaling(GpuBackend& backend, const EighPlan& plan, const Tensor& roots,
                    const Tensor& info);

/// Gives the values.
void bisect_bands(GpuBackend& backend, const SpectralProblem& problem, const Condensed& condensed);

/// The values and the real vectors of bands, in any order and with any strides. Singular values may
/// have signs. What lies beyond the first n rows and columns does not count.
struct BandSpectra {
  Tensor values;
  Tensor sides[2];
};

/// The QR iteration, for n up to 64, beyond which a thread would loop too long. It spoils the
/// bands.
BandSpectra sweep_bands(GpuBackend& backend, const SpectralProblem& problem,
                        const Condensed& condensed);
/// Divide and conquer.
BandSpectra merge_bands(GpuBackend& backend, const SpectralProblem& problem,
                        const Condensed& condensed);

/// Gives the values, and the vectors of the bands in the place of the matrix's.
void arrange_spectra(GpuBackend& backend, const SpectralProblem& problem,
                     const BandSpectra& spectra, const Tensor& roots);

}  // namespace rushlight::gpu
