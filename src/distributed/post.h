#pragma once

// The short messages by which ranks agree on their calls, and tell of failures and departures.

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <type_traits>

#include "distributed/transport.h"
#include "gpu/cuda/nccl.h"

namespace rushlight::distributed {

struct Envelope {
  enum class Kind : std::int32_t {
    /// The sender's next collective in the group.
    Call,
    /// It has a message with the tag `number`.
    Offer,
    /// It is receiving the message whose offer had the lane `number`.
    Answer,
    /// It will start nothing more in the group.
    Leave,
    /// A call failed half-way, so the group is of no more use.
    Failure,
    /// The process is exiting with the status `number`.
    Exit,
  };

  /// Cuts what does not fit.
  void set_text(std::string_view words);
  std::string_view text() const { return text_bytes.data(); }

  Kind kind;
  std::int32_t sender = 0;
  std::uint64_t group = 0;
  std::int64_t number = 0;
  /// The transport's tag under which the sender takes this call's data.
  std::int64_t lane = 0;
  /// The hash of what the ranks must agree on.
  std::uint64_t terms = 0;
  std::uint64_t balance = 0;
  gpu::cuda::GpuIdentity gpu = {};
  /// For errors.
  std::array<char, 192> text_bytes = {};
};
static_assert(std::has_unique_object_representations_v<Envelope>);

/// One rank's envelopes arrive in the order in which it sent them.
class Post {
 public:
  explicit Post(Transport& transport);
  Post(const Post&) = delete;
  Post& operator=(const Post&) = delete;

  void send(Envelope envelope, int rank);
  std::optional<Envelope> take();
  /// Whether all that was sent has left.
  bool flush();
  /// Takes no more.
  void close() { transport_.cancel(arrival_); }

 private:
  void listen();

  Transport& transport_;
  Envelope arriving_{};
  Transport::Request arrival_ = 0;
  std::deque<std::pair<Envelope, Transport::Request>> leaving_;
};

}  // namespace rushlight::distributed
