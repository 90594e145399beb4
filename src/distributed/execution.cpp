#include "distributed/execution.h"

#include <algorithm>
#include <set>

#include "core/tensors.h"

namespace rushlight::distributed {
namespace {

using gpu::cuda::GpuIdentity;
using gpu::cuda::NcclId;

/// MPI counts in 32 bits. Shorter messages also show the agent that a transfer is moving.
constexpr std::int64_t kMessageBytes = 4 << 20;

constinit std::atomic<std::int64_t> nccl_calls = 0;

/// The one in which the agent works on each GPU. They are its current streams.
thread_local std::vector<Stream> streams;

Stream stream_on(Device device) {
  const auto found = std::ranges::find(streams, device, &Stream::device);
  if (found != streams.end()) return *found;
  set_current_stream(streams.emplace_back(device, /*priority=*/-1));
  return streams.back();
}

/// Those of the members if NCCL can serve them, and otherwise none.
std::vector<GpuIdentity> gpus_for_nccl(const std::vector<Envelope>& calls) {
  std::vector<GpuIdentity> gpus;
  gpus.reserve(calls.size());
  for (const Envelope& call : calls) gpus.push_back(call.gpu);
  const std::set distinct(gpus.begin(), gpus.end());
  if (distinct.size() != gpus.size() || distinct.contains({})) gpus.clear();
  return gpus;
}

template <class Post>
void in_messages(const Tensor& data, const Post& post) {
  auto* const first = static_cast<std::byte*>(data.data_ptr());
  for (std::int64_t offset = 0; offset < data.nbytes(); offset += kMessageBytes)
    post(std::span(first + offset, std::min(kMessageBytes, data.nbytes() - offset)));
}

void queue_on_nccl(const Operation& operation, Communicator& communicator) {
  const Plan plan(operation, -1, &communicator);
  for (const Round& round : plan.rounds) {
    if (!round.sends.empty() || !round.receives.empty())
      communicator.exchange(round.sends, round.receives);
    if (round.then) round.then();
  }
  ++nccl_calls;
}

}  // namespace

std::int64_t detail::nccl_call_count() { return nccl_calls; }

void synchronize_calls() {
  for (const Stream& stream : streams) stream.synchronize();
}

Execution::Execution(const Operation& operation, int lane, const std::vector<Envelope>& others,
                     Transport& transport, Communicators& communicators)
    : operation_(operation), transport_(transport), lane_(lane), lanes_(operation.group->size()) {
  const Group& group = *operation.group;
  int partner = -1;
  if (operation.request.kind == Request::Kind::Collective) {
    std::ranges::transform(others, lanes_.begin(), &Envelope::lane);
  } else {
    partner = group.find_member(others.front().sender);
    lanes_[partner] = static_cast<int>(others.front().lane);
    if (operation.request.kind == Request::Kind::Receive) source_ = others.front().sender;
  }

  // A barrier also completes the calls that nobody has waited for.
  if (!operation.request.algorithm) synchronize_calls();
  if (!operation.device.is_cpu()) {
    const Stream stream = stream_on(operation.device);
    stream.wait_event(operation.ready);
    for (const Tensor& tensor : operation.inputs) record_stream(tensor, stream);
    for (const Tensor& tensor : operation.outputs) record_stream(tensor, stream);
  }

  if (const std::vector<GpuIdentity> gpus = gpus_for_nccl(others); !gpus.empty()) {
    plan_on_nccl(communicators[gpus]);
  } else {
    plan_ = Plan(operation, partner, nullptr);
  }
}

void Execution::plan_on_nccl(std::unique_ptr<Communicator>& communicator) {
  if (communicator != nullptr) return queue_on_nccl(operation_, *communicator);
  const Group& group = *operation_.group;
  const Tensor id = allocate_tensor({sizeof(NcclId)}, kByte, kCPU);
  Round& round = plan_.add_round();
  if (group.member == 0) {
    *static_cast<NcclId*>(id.data_ptr()) = gpu::cuda::make_nccl_id();
    for (int member = 1; member < group.size(); ++member) round.send(member, id);
  } else {
    round.receive(0, id);
  }
  round.then = [this, id, &group, &communicator] {
    communicator = gpu::cuda::make_communicator(
        operation_.device, *static_cast<const NcclId*>(id.data_ptr()), group.member, group.size());
    queue_on_nccl(operation_, *communicator);
  };
}

void Execution::post(const Round& round) {
  const std::vector<int>& ranks = operation_.group->ranks;
  for (const Communicator::Transfer& transfer : round.receives) {
    in_messages(transfer.data, [&](std::span<std::byte> bytes) {
      requests_.push_back(transport_.receive(bytes, ranks[transfer.rank], lane_));
    });
  }
  for (const Communicator::Transfer& transfer : round.sends) {
    in_messages(transfer.data, [&](std::span<std::byte> bytes) {
      requests_.push_back(transport_.send(bytes, ranks[transfer.rank], lanes_[transfer.rank]));
    });
  }
}

bool Execution::advance() {
  bool has_moved = false;
  while (!is_done()) {
    const Round& round = plan_.rounds.front();
    if (!std::exchange(is_posted_, true)) post(round);
    for (; !requests_.empty(); has_moved = true, requests_.pop_front()) {
      if (!transport_.is_done(requests_.front())) return has_moved;
    }
    if (round.then) round.then();
    plan_.rounds.pop_front();
    is_posted_ = false;
  }
  return true;
}

Outcome::Result Execution::result() const {
  Outcome::Result result{.source = source_};
  if (!operation_.device.is_cpu()) result.event.record(stream_on(operation_.device));
  return result;
}

}  // namespace rushlight::distributed
