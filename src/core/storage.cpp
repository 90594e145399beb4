#include "core/storage.h"

#include <new>

#include "core/backend.h"
#include "core/caching_allocator.h"
#include "core/call.h"
#include "core/copy_bytes.h"
#include "core/fail.h"
#include "core/out_of_memory.h"
#include "core/recorded_work.h"
#include "core/sanitizers.h"
#include "core/spare_blocks.h"
#include "core/storage_hold.h"
#include "core/trace_hook.h"

namespace rushlight {
namespace {

/// Up to this size a CPU tensor's elements share one `malloc` with its storage, which is several
/// times cheaper than the caching allocator and causes no page faults either.
constexpr std::int64_t kLargestInline = 8192;
constexpr std::size_t kInlineAlignment = 64;
/// All storages of up to this size take blocks of one size. None ever shrinks, so the size tells at
/// its end whether its block is such a one.
constexpr std::int64_t kLargestTiny = 64;
using TinyBlocks = SpareBlocks<sizeof(Storage) + kLargestTiny + kInlineAlignment>;

[[noreturn, gnu::cold]] void fail_for_lack_of(std::int64_t bytes, Backend& backend) {
  fail<OutOfMemoryError>(
      "out of memory on {}: wanted {} bytes while tensors hold {} of the device's {}",
      backend.device(), bytes, backend.allocated().current(), backend.properties().total_memory);
}

void* take_from_heap(std::int64_t bytes, std::size_t spare) {
  return bytes <= kLargestTiny ? TinyBlocks::take() : ::operator new(sizeof(Storage) + spare);
}

[[gnu::cold, gnu::noinline]] void* take_after_emptying_caches(std::int64_t bytes,
                                                              std::size_t spare) {
  empty_host_caches();
  try {
    return take_from_heap(bytes, spare);
  } catch (const std::bad_alloc&) {
    fail_for_lack_of(static_cast<std::int64_t>(sizeof(Storage) + spare), backend_for(kCPU));
  }
}

}  // namespace

StorageRef Storage::create(Device device, std::int64_t bytes, std::size_t spare) {
  Backend* backend = device.is_meta() ? nullptr : &backend_for(device);
  void* block = nullptr;
  try {
    block = take_from_heap(bytes, spare);
  } catch (const std::bad_alloc&) {
    block = take_after_emptying_caches(bytes, spare);
  }
  return StorageRef(new (block) Storage(backend, bytes));
}

StorageRef Storage::allocate(Device device, std::int64_t bytes) {
  if (!is_any_thread_watched()) [[likely]] {
    return allocate_unwatched(device, bytes);
  }
  const ThreadModes& modes = thread_modes;
  if (std::byte* place = modes.placer != nullptr ? modes.placer->place(device, bytes) : nullptr) {
    StorageRef placed = create(device, bytes, 0);
    placed->data_ = place;
    return placed;
  }
  StorageRef storage = allocate_unwatched(device, bytes);
  if (modes.observer != nullptr) modes.observer->memory_changed(device, storage->counted_bytes_);
  if (modes.trace_hook != nullptr) modes.trace_hook->made(*storage);
  return storage;
}

[[gnu::always_inline]] inline StorageRef Storage::allocate_unwatched(Device device,
                                                                     std::int64_t bytes) {
  const bool is_inline = device.is_cpu() && bytes <= kLargestInline;
  std::size_t spare = is_inline ? bytes + kInlineAlignment : 0;
  StorageRef storage = create(device, bytes, spare);
  if (bytes == 0 || device.is_meta()) return storage;

  if (is_inline) {
    void* behind = &*storage + 1;
    storage->data_ = static_cast<std::byte*>(std::align(kInlineAlignment, bytes, behind, spare));
    sanitizer::forbid(storage->data_ + bytes, spare - bytes);
    storage->counted_bytes_ = bytes;
    storage->backend_->allocated().add(bytes);
  } else {
    storage->take_block(bytes);
  }
  return storage;
}

StorageRef Storage::borrow(Device device, void* data, std::int64_t bytes) {
  StorageRef storage = create(device, bytes, 0);
  storage->data_ = static_cast<std::byte*>(data);
  storage->pin_address();
  if (TraceHook* hook = trace_hook()) hook->made(*storage);
  return storage;
}

void Storage::take_block(std::int64_t bytes) {
  CachingAllocator& allocator = backend_->allocator();
  const Device device = backend_->device();
  CachingAllocator::Allocation allocation = allocator.allocate(bytes, current_stream(device));
  if (allocation.address == nullptr && device.is_cpu()) {
    empty_host_caches();
    allocation = allocator.allocate(bytes, current_stream(device));
  }
  if (allocation.address == nullptr) fail_for_lack_of(bytes, *backend_);
  data_ = allocation.address;
  block_ = allocation.block;
  counted_bytes_ = bytes;
  backend_->allocated().add(bytes);
}

void Storage::grow(std::int64_t bytes) {
  if (bytes <= bytes_) return;
  if (is_pinned()) {
    fail(
        "the tensor needs {} bytes, but its storage of {} is shared with other code and cannot be "
        "resized",
        bytes, bytes_);
  }
  if (StorageHold::exists_for(*this)) {
    fail("the tensor needs {} bytes, but a call is still using its storage of {}; wait for that",
         bytes, bytes_);
  }
  if (bytes_ > 0) obstruct_trace("resizes a tensor");
  if (backend_ != nullptr) {
    const StorageRef larger = create(backend_->device(), bytes, 0);
    larger->take_block(bytes);
    if (CallObserver* observer = thread_modes.observer)
      observer->memory_changed(backend_->device(), bytes);
    if (bytes_ > 0) copy_bytes(*backend_, larger->data_, data_, bytes_);
    std::swap(data_, larger->data_);
    std::swap(block_, larger->block_);
    std::swap(counted_bytes_, larger->counted_bytes_);
  }
  bytes_ = bytes;
  if (TraceHook* hook = trace_hook()) hook->made(*this);
}

Storage::~Storage() {
  if (is_any_thread_watched() && backend_ != nullptr) [[unlikely]] {
    const ThreadModes& modes = thread_modes;
    if (modes.observer != nullptr)
      modes.observer->memory_changed(backend_->device(), -counted_bytes_);
    if (modes.trace_hook != nullptr) modes.trace_hook->freed(*this);
  }
  if (counted_bytes_ != 0) backend_->allocated().subtract(counted_bytes_);
  // Another library's streams are in no order with ours, and either may reuse the memory at once.
  if (loan_ != nullptr && !backend_->device().is_cpu()) {
    try {
      backend_->synchronize();
    } catch (const NotRecordable&) {
      if (Placer* keeper = placer()) keeper->keep(std::move(loan_));
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed device runs nothing
    }
  }
  if (block_ != nullptr) backend_->allocator().free(block_);
}

void Storage::release() noexcept {
  // A sole owner races with no one, and so skips the atomic write.
  if (references_.load(std::memory_order_acquire) == 1 ||
      references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    const bool is_tiny = bytes_ <= kLargestTiny;
    this->~Storage();
    is_tiny ? TinyBlocks::give(this) : ::operator delete(this);
  }
}

}  // namespace rushlight
