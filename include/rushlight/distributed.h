#pragma once

// Several processes that compute together, as `mpirun` starts them. See docs/distributed.md.
//
// Each member of a group makes the same collective calls in the same order. The ranks compare
// their calls before any data move, so a disagreement is an `Error` on all of them. Ranks in
// arguments are those of the whole job. Autograd does not record these calls.

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "rushlight/export.h"
#include "rushlight/tensor.h"

namespace rushlight::distributed {

struct Group;
class Outcome;

using Timeout = std::chrono::milliseconds;

/// For bool, SUM and MAX are "or", and PRODUCT and MIN are "and".
enum class ReduceOp : std::uint8_t { SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR };

/// How tensors on CUDA travel. All others go by MPI, through the host.
enum class Backend : std::uint8_t {
  /// By NCCL if it is installed and each rank has a GPU of its own.
  MPI,
  /// The same, but it is an error if NCCL is not installed.
  NCCL,
  /// Always through the host.
  GLOO,
};

/// A call that may still be running. Leave its tensors alone until it is complete.
class RUSHLIGHT_API Work {
 public:
  /// One that is complete.
  Work() = default;
  explicit Work(std::shared_ptr<Outcome> outcome) : outcome_(std::move(outcome)) {}

  /// Returns once the results can be used, on a GPU in the current stream, or throws the call's
  /// error. If `timeout` passes first, it throws and the call goes on.
  void wait(std::optional<Timeout> timeout = std::nullopt) const;
  /// Whether it has ended, well or not.
  bool is_completed() const;
  /// Waits, and gives the sender of a message that was received, or else -1.
  int source_rank() const;

 private:
  std::shared_ptr<Outcome> outcome_;
};

/// A handle to some of the job's ranks.
class RUSHLIGHT_API ProcessGroup {
 public:
  /// Stands for the default group, whichever that is when the handle is used.
  ProcessGroup() = default;
  explicit ProcessGroup(std::shared_ptr<Group> group) : group_(std::move(group)) {}

  /// The members, by their ranks in the whole job.
  std::vector<int> ranks() const;

 private:
  friend struct Group;

  std::shared_ptr<Group> group_;
};

struct GroupOptions {
  /// By default that of the default group, and for that one `MPI`.
  std::optional<Backend> backend = std::nullopt;
  /// How long a call may take. By default that of the default group, and for that one 30 minutes.
  std::optional<Timeout> timeout = std::nullopt;
};

/// Whether the library can be loaded.
RUSHLIGHT_API bool is_mpi_available();
RUSHLIGHT_API bool is_nccl_available();

/// Joins the job, and makes the default group of all its ranks. A process that no launcher of MPI
/// started is a job of one, and needs no MPI.
RUSHLIGHT_API ProcessGroup init_process_group(const GroupOptions& options = {});
RUSHLIGHT_API bool is_initialized();
/// Leaves the group, and with the default group all others too. It waits for no other rank.
RUSHLIGHT_API void destroy_process_group(const ProcessGroup& group = {});

/// A group of these ranks, in this order. All ranks of the job call this alike, or with
/// `use_local_synchronization` only the members. For the others, calls on the group do nothing.
RUSHLIGHT_API ProcessGroup new_group(const std::vector<int>& ranks,
                                     const GroupOptions& options = {},
                                     bool use_local_synchronization = false);

/// These two are -1 for a process outside the group.
RUSHLIGHT_API int get_rank(const ProcessGroup& group = {});
RUSHLIGHT_API int get_world_size(const ProcessGroup& group = {});
RUSHLIGHT_API Backend get_backend(const ProcessGroup& group = {});
/// The position among the job's processes on this machine, by which to choose a GPU.
RUSHLIGHT_API int get_node_local_rank();

// Collectives. Unless `async_op`, each has waited for its `Work`.

/// Ends once all members have called it. `timeout` replaces the group's.
RUSHLIGHT_API Work barrier(const ProcessGroup& group = {}, bool async_op = false,
                           std::optional<Timeout> timeout = std::nullopt);
RUSHLIGHT_API Work broadcast(const Tensor& tensor, int src, const ProcessGroup& group = {},
                             bool async_op = false);

/// Every member gets the same bits.
RUSHLIGHT_API Work all_reduce(const Tensor& tensor, ReduceOp op = ReduceOp::SUM,
                              const ProcessGroup& group = {}, bool async_op = false);
/// Changes the tensor on `dst` alone.
RUSHLIGHT_API Work reduce(const Tensor& tensor, int dst, ReduceOp op = ReduceOp::SUM,
                          const ProcessGroup& group = {}, bool async_op = false);
/// Member i gets the reduction of everybody's `input_list[i]`.
RUSHLIGHT_API Work reduce_scatter(const Tensor& output, TensorList input_list,
                                  ReduceOp op = ReduceOp::SUM, const ProcessGroup& group = {},
                                  bool async_op = false);
/// The same for equal parts of `input`, in row-major order.
RUSHLIGHT_API Work reduce_scatter_tensor(const Tensor& output, const Tensor& input,
                                         ReduceOp op = ReduceOp::SUM,
                                         const ProcessGroup& group = {}, bool async_op = false);

/// `tensor_list[i]` gets member i's tensor. In any list, the shapes may differ.
RUSHLIGHT_API Work all_gather(TensorList tensor_list, const Tensor& tensor,
                              const ProcessGroup& group = {}, bool async_op = false);
/// The same into equal parts of `output`, in row-major order.
RUSHLIGHT_API Work all_gather_into_tensor(const Tensor& output, const Tensor& input,
                                          const ProcessGroup& group = {}, bool async_op = false);
/// The lists of these two are empty but on `dst` or `src`.
RUSHLIGHT_API Work gather(const Tensor& tensor, TensorList gather_list, int dst,
                          const ProcessGroup& group = {}, bool async_op = false);
RUSHLIGHT_API Work scatter(const Tensor& tensor, TensorList scatter_list, int src,
                           const ProcessGroup& group = {}, bool async_op = false);

/// Member i's `inputs[j]` goes to member j's `outputs[i]`.
RUSHLIGHT_API Work all_to_all(TensorList outputs, TensorList inputs, const ProcessGroup& group = {},
                              bool async_op = false);
/// The same for runs of rows, which are equally long unless their lengths are given.
RUSHLIGHT_API Work all_to_all_single(const Tensor& output, const Tensor& input,
                                     IntArrayRef output_split_sizes = {},
                                     IntArrayRef input_split_sizes = {},
                                     const ProcessGroup& group = {}, bool async_op = false);

// Messages between two ranks. Those of one sender with one tag arrive in order, and sending ends
// only once the message is being received.

RUSHLIGHT_API Work isend(const Tensor& tensor, int dst, const ProcessGroup& group = {},
                         std::int64_t tag = 0);
/// From any member, unless `src` is given.
RUSHLIGHT_API Work irecv(const Tensor& tensor, std::optional<int> src = std::nullopt,
                         const ProcessGroup& group = {}, std::int64_t tag = 0);
RUSHLIGHT_API void send(const Tensor& tensor, int dst, const ProcessGroup& group = {},
                        std::int64_t tag = 0);
/// Returns the sender.
RUSHLIGHT_API int recv(const Tensor& tensor, std::optional<int> src = std::nullopt,
                       const ProcessGroup& group = {}, std::int64_t tag = 0);

}  // namespace rushlight::distributed
