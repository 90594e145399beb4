#pragma once

// Bytes between ranks. This is all that is asked of MPI: its collectives know no half types, fix no
// order of summation, and can be neither timed out nor given up.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "rushlight/distributed_binding.h"

namespace rushlight::distributed {

using detail::Position;

inline constexpr int kAnyRank = -1;
/// The highest tag that every MPI has.
inline constexpr int kLastTag = 32767;

/// One thread makes and uses it. Messages from one rank to another, or to itself, that have the
/// same tag arrive in order. A message has fewer than 2^31 bytes.
class Transport {
 public:
  using Request = std::uintptr_t;

  virtual ~Transport() = default;

  virtual Position position() const = 0;
  /// The job's processes that may run on this one's cores, itself included.
  virtual int core_sharers() const = 0;

  /// These return at once, and use the memory until the request is done.
  virtual Request send(std::span<const std::byte> bytes, int rank, int tag) = 0;
  virtual Request receive(std::span<std::byte> bytes, int rank, int tag) = 0;
  /// Once this has said yes, the request is gone.
  virtual bool is_done(Request request) = 0;
  /// Withdraws a request to receive.
  virtual void cancel(Request request) = 0;

  /// Ends MPI unless the program started it. It may wait for every rank to do the same.
  virtual void close() = 0;
};

/// That of a job of one process.
std::unique_ptr<Transport> make_loopback();

/// Whether a launcher of MPI started the process, or the program has started MPI itself.
bool is_mpi_job();
/// Waits for all ranks. `before_finalize` is called by whichever thread ends MPI.
std::unique_ptr<Transport> connect_by_mpi(std::function<void()> before_finalize);

}  // namespace rushlight::distributed
