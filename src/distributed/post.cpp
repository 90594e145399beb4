#include "distributed/post.h"

#include <algorithm>

namespace rushlight::distributed {
namespace {

/// All other tags are lanes.
constexpr int kEnvelopeTag = 0;

}  // namespace

void Envelope::set_text(std::string_view words) {
  constexpr std::string_view kCut = "...";
  const std::size_t kept = words.copy(text_bytes.data(), text_bytes.size() - 1);
  text_bytes[kept] = '\0';
  if (kept < words.size()) kCut.copy(text_bytes.data() + kept - kCut.size(), kCut.size());
}

Post::Post(Transport& transport) : transport_(transport) { listen(); }

void Post::listen() {
  arrival_ =
      transport_.receive(std::as_writable_bytes(std::span(&arriving_, 1)), kAnyRank, kEnvelopeTag);
}

void Post::send(Envelope envelope, int rank) {
  envelope.sender = transport_.position().rank;
  auto& [kept, request] = leaving_.emplace_back(envelope, 0);
  try {
    request = transport_.send(std::as_bytes(std::span(&kept, 1)), rank, kEnvelopeTag);
  } catch (...) {
    leaving_.pop_back();
    throw;
  }
}

std::optional<Envelope> Post::take() {
  if (!transport_.is_done(arrival_)) return std::nullopt;
  const Envelope arrived = arriving_;
  listen();
  return arrived;
}

bool Post::flush() {
  while (!leaving_.empty() && transport_.is_done(leaving_.front().second)) leaving_.pop_front();
  return leaving_.empty();
}

}  // namespace rushlight::distributed
