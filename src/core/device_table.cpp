#include "core/device_table.h"

#include <algorithm>

#include "core/caching_allocator.h"
#include "core/fail.h"
#include "core/stream_control.h"

namespace rushlight {

DeviceTable::DeviceTable(Backend& backend, MemorySource& memory, std::span<const std::byte> content)
    : memory_(memory),
      bytes_(std::max(content.size(), CachingAllocator::kAlignment)),
      data_(memory.acquire(bytes_)) {
  if (data_ == nullptr) {
    backend.allocator().empty_cache();
    data_ = memory.acquire(bytes_);
  }
  if (data_ == nullptr) {
    fail<OutOfMemoryError>("out of memory: {} has no room for a table of {} bytes",
                           backend.device(), bytes_);
  }
  try {
    if (!content.empty()) backend.upload(data_, content.data(), content.size());
    // The copy is queued in this thread's stream, and the next to read the table may be another.
    if (StreamControl* streams = backend.streams()) streams->wait(current_stream(backend.device()));
  } catch (...) {
    memory.release(data_, bytes_);
    throw;
  }
}

}  // namespace rushlight
