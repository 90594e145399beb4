#pragma once

// How the tiled kernel cuts a matrix product. A team of threads computes one tile of the output,
// and each thread keeps a block of it in registers. The inputs pass through shared memory in slices
// of the inner dimension. A group holds several teams if tiles are small.

#include <cstdint>

#include "core/matrices.h"
#include "gpu/runtime.h"

namespace rushlight::gpu {

/// How one input is tiled. It is seen as lines along the inner dimension: a's rows or b's columns.
struct SideTiling {
  std::uint8_t threads = 1;
  std::uint8_t lines_per_thread = 1;
  /// Whether neighbours in memory are in one line rather than in neighbouring lines.
  bool along_lines = false;
  /// The elements in one access to global memory.
  std::uint8_t run = 1;

  int lines() const { return threads * lines_per_thread; }
};

struct Tiling {
  /// That of the inputs. Shared memory holds its compute dtype.
  ScalarType dtype = kFloat;
  SideTiling rows;
  SideTiling columns;
  /// The length of a slice.
  std::uint8_t depth = 4;
  std::uint8_t output_run = 1;
  std::uint8_t teams = 1;
  /// A second slice in shared memory saves a barrier, but fewer groups then run side by side.
  std::uint8_t buffers = 2;

  int team_size() const { return rows.threads * columns.threads; }
  int group_size() const { return (teams * team_size() + 31) / 32 * 32; }
  int entry_bytes() const;
  /// The entries in the widest access.
  int vector_length() const;
  /// The lines of a thread that lie side by side in a slice.
  int bundle(const SideTiling& side) const;
  /// From one depth of a slice to the next. A slice is stored with its lines side by side.
  int pitch(const SideTiling& side) const;
  /// The slices of one team.
  int team_entries(const SideTiling& side) const;
  int shared_bytes() const;

  std::int64_t tiles(const Tensor& out) const;
};

/// Whether it has so many small matrices that a kernel for their very size pays.
bool is_large_batch(const Tensor& out);

/// Its accesses are left to `choose_accesses`.
Tiling choose_tiling(const MatrixProduct& product, const Limits& limits);
void choose_accesses(Tiling& tiling, const Tensor& out, const Tensor& a,
                     const Tensor& b_transposed);

/// Whether the tensor consists of aligned runs of `run` elements along `dim`.
bool has_runs(const Tensor& matrices, int dim, int run);

}  // namespace rushlight::gpu
