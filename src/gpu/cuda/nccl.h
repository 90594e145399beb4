#pragma once

// NCCL, for the distributed layer. These exist in a build without CUDA too.

#include <array>
#include <cstddef>
#include <memory>
#include <string>

#include "rushlight/array_ref.h"
#include "rushlight/tensor.h"

namespace rushlight::gpu::cuda {

/// Tells GPUs apart across processes and machines.
using GpuIdentity = std::array<char, 16>;
/// What the ranks of a new communicator find each other by.
using NcclId = std::array<char, 128>;

/// The ranks' GPUs, each a different one. Tensors are contiguous, and work goes to the current
/// stream. Destroying it ends the work that is still running.
class Communicator {
 public:
  struct Transfer {
    int rank;
    Tensor data;
  };

  /// Whether it has sums of that dtype.
  static bool adds(ScalarType dtype) {
    return dtype != kBool && dtype != kInt16 && dtype != kUInt16;
  }

  virtual ~Communicator() = default;

  /// All of these run side by side.
  virtual void exchange(ArrayRef<Transfer> sends, ArrayRef<Transfer> receives) = 0;
  virtual void broadcast(const Tensor& data, int root) = 0;
  virtual void all_gather(const Tensor& output, const Tensor& input) = 0;
  // These add, and with `averages` divide by the number of ranks.
  virtual void all_reduce(const Tensor& data, bool averages) = 0;
  virtual void reduce(const Tensor& data, bool averages, int root) = 0;
  virtual void reduce_scatter(const Tensor& output, const Tensor& input, bool averages) = 0;
};

/// Why NCCL cannot be used, or an empty string. It is opened at the first call.
const std::string& nccl_problem();

GpuIdentity identity_of(Device device);
NcclId make_nccl_id();
/// Waits for all ranks.
std::unique_ptr<Communicator> make_communicator(Device device, const NcclId& id, int rank,
                                                int size);

}  // namespace rushlight::gpu::cuda
