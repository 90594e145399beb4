#pragma once

// Products of 16-bit numbers on the tensor cores of CUDA GPUs from compute capability 8.0 on, where
// `Limits::warp_matrices` is set. Unlike a fragment's, each entry's thread is known, so a kernel
// can compute with the entries between two products. All 32 threads of a warp make the same calls.
//
// A matrix is made of squares of 8 x 8. Thread t holds the entries 2 (t % 4) and the next of row
// t / 4 of each square: 16-bit numbers in one word, and sums in two values. See `mma.m16n8k16` and
// `ldmatrix` in NVIDIA's PTX manual.

#include <array>
#include <cstdint>
#include <span>

#include "gpu/builder/memory.h"

namespace rushlight::gpu {

inline constexpr int kWarpSize = 32;

enum class HalfKind : std::uint8_t { Float16, BFloat16 };

/// Two neighbours in a row, rounded to nearest.
U32 pack_halves(HalfKind kind, F32 first, F32 second);

/// sums + left @ right^T, for `left` of 16 x 16, `right` of 8 x 16 and `sums` of 16 x 8. Squares
/// are listed downwards, and then across.
std::array<F32, 4> add_warp_product(HalfKind kind, std::span<const U32> left,
                                    std::span<const U32> right, const std::array<F32, 4>& sums);

/// Four squares, or their transposes. Thread t gives the index of row t % 8 of square t / 8, which
/// is a multiple of four words.
Words load_warp_squares(const SharedWords& memory, U32 index, bool transposed);

/// Starts to copy `kVectorBytes` from global memory, past the registers.
void start_copy(const SharedWords& memory, U32 index, U64 address);
/// A barrier after which all copies that the group has started are complete.
void finish_copies();

}  // namespace rushlight::gpu
