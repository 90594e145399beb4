#pragma once

// Matrix products from tiles in registers, in the manner of Goto and van de Geijn, "Anatomy of
// high-performance matrix multiplication" (2008). Unlike a BLAS it copies an operand only where the
// caches need that, reads the bias as it stores, and runs on our threads.

#include <cstdint>

#include "cpu/small_products.h"

namespace rushlight::cpu {

/// The most terms that a tile sums before they are added to the output.
inline constexpr int kBlockDepth = 512;
/// How many rows of `a` are copied at once, if their elements lie far apart.
inline constexpr int kCopiedRows = 48;

struct BlockKernel {
  /// In elements. A product must have at least the columns of one vector.
  int vector_columns;
  int tile_columns;
  int tile_rows;
  /// Multiplies the members from `begin` up to `end`. The rows of the output and of the bias are
  /// contiguous, and the bias is not conjugated. The scratch is aligned for vectors and has
  /// `kCopiedRows` lines, and one for each column and for each of a vector's, as deep as a block.
  void (*run)(const SmallProducts& products, std::int64_t begin, std::int64_t end, void* scratch);
};

RUSHLIGHT_FOR_EACH_SET(BlockKernel block_kernel(ScalarType dtype));

/// Whether the product, in a dtype of the BLAS, has a shape that `multiply_in_blocks` takes.
bool fits_blocks(const MatrixProduct& product);
void multiply_in_blocks(const MatrixProduct& product);

}  // namespace rushlight::cpu
