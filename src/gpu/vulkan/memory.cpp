#include "gpu/vulkan/memory.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include "core/fail.h"

namespace rushlight::gpu::vulkan {
namespace {

constexpr std::size_t kStageBytes = std::size_t{4} << 20;
/// Uploads up to this size travel with their batch, and so never wait for a stage.
constexpr std::size_t kSmallUploadBytes = Queue::kInboxBytes / 4;

}  // namespace

Memory::Memory(const Context& context, Queues& queues)
    : context_(context), queues_(queues), free_bytes_(context.adapter().properties.total_memory) {
  // A tensor can then be read even when the driver has no memory left.
  stages_of(stagings_[0]);
}

std::vector<Memory::Stage>& Memory::stages_of(Staging& staging) const {
  while (staging.stages.size() < 2)
    staging.stages.push_back({{context_, kStageBytes, Placement::Host}});
  return staging.stages;
}

std::byte* Memory::acquire(std::size_t bytes) {
  queues_.check_usable();
  const Adapter& adapter = context_.adapter();
  if (bytes > adapter.max_buffer_bytes) {
    fail<OutOfMemoryError>(
        "out of memory: {} bytes are needed in one buffer, but {} allows at most {}; split the "
        "tensor",
        bytes, adapter.properties.name, adapter.max_buffer_bytes);
  }
  const std::lock_guard lock(segments_mutex_);
  // Some drivers grant more than their heap holds, and fail or thrash later.
  if (bytes > free_bytes_) return nullptr;
  try {
    Buffer buffer(context_, bytes, Placement::Device);
    std::byte* const address = buffer.address();
    segments_.emplace(address, std::move(buffer));
    free_bytes_ -= bytes;
    return address;
  } catch (const OutOfMemoryError&) {
    return nullptr;
  }
}

void Memory::release(std::byte* segment, std::size_t bytes) noexcept {
  if (!queues_.drain()) return;
  const std::lock_guard lock(segments_mutex_);
  segments_.erase(segment);
  free_bytes_ += bytes;
}

Location Memory::locate(const std::byte* address) {
  const std::lock_guard lock(segments_mutex_);
  const auto& [start, buffer] = *std::prev(segments_.upper_bound(address));
  return buffer.at(static_cast<std::size_t>(address - start));
}

void Memory::upload(std::byte* destination, const std::byte* host, std::size_t bytes,
                    StreamId stream) {
  Queue& queue = queues_.of(stream);
  queue.check_usable();
  if (bytes == 0) return;
  if (bytes <= kSmallUploadBytes) return queue.write(locate(destination), {host, bytes});

  Staging& staging = stagings_[Queues::number_of(stream)];
  const std::lock_guard lock(staging.mutex);
  std::vector<Stage>& stages = stages_of(staging);
  for (std::size_t start = 0; start < bytes; start += kStageBytes) {
    const std::size_t count = std::min(kStageBytes, bytes - start);
    Stage& stage = *std::ranges::min_element(stages, {}, &Stage::last_use);
    queue.wait_for(stage.last_use);
    std::memcpy(stage.buffer.host(), host + start, count);
    stage.last_use = queue.copy(locate(destination + start), stage.buffer.at(0), count);
  }
}

void Memory::download(std::byte* host, const std::byte* source, std::size_t bytes,
                      StreamId stream) {
  Queue& queue = queues_.of(stream);
  queue.check_usable();
  if (bytes == 0) return wait_for(queue.end());

  Staging& staging = stagings_[Queues::number_of(stream)];
  const std::lock_guard lock(staging.mutex);
  std::vector<Stage>& stages = stages_of(staging);
  const auto stage_at = [&](std::size_t start) -> Stage& {
    return stages[start / kStageBytes % stages.size()];
  };
  const auto request = [&](std::size_t start) {
    Stage& stage = stage_at(start);
    stage.last_use = queue.copy(stage.buffer.at(0), locate(source + start),
                                std::min(kStageBytes, bytes - start));
  };
  request(0);
  for (std::size_t start = 0; start < bytes; start += kStageBytes) {
    if (start + kStageBytes < bytes) request(start + kStageBytes);
    const Stage& stage = stage_at(start);
    queue.wait_for(stage.last_use);
    std::memcpy(host + start, stage.buffer.host(), std::min(kStageBytes, bytes - start));
  }
}

}  // namespace rushlight::gpu::vulkan
