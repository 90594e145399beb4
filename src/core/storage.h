#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "rushlight/device.h"

namespace rushlight {

class Backend;
class StorageRef;
struct MemoryBlock;

/// The memory that a tensor and its views share.
class Storage {
 public:
  /// Keeps borrowed memory alive, and gives it back when destroyed.
  class Loan {
   public:
    virtual ~Loan() = default;
  };

  /// `device` is resolved.
  static StorageRef allocate(Device device, std::int64_t bytes);
  static StorageRef borrow(Device device, void* data, std::int64_t bytes);

  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  /// Null if there are no bytes, and on `meta`.
  std::byte* data() const { return data_; }
  std::int64_t bytes() const { return bytes_; }
  /// Null on `meta`.
  Backend* backend() const { return backend_; }

  /// Null unless its memory is from the back end's caching allocator.
  const MemoryBlock* block() const { return block_; }

  Loan* loan() const { return loan_.get(); }
  void hold(std::unique_ptr<Loan> loan) noexcept { loan_ = std::move(loan); }
  /// Makes a borrowed storage stand for other memory of the same size.
  void point_to(std::byte* data) { data_ = data; }

  /// Moves the content to a larger block. Throws, changing nothing, if the address is pinned.
  void grow(std::int64_t bytes);
  void pin_address() { pinned_.store(true, std::memory_order_relaxed); }

  bool is_pinned() const { return pinned_.load(std::memory_order_relaxed); }
  std::int64_t use_count() const { return references_.load(std::memory_order_acquire); }

  bool is_read_only() const { return read_only_; }
  void mark_read_only() { read_only_ = true; }

  std::int64_t version() const { return version_.load(std::memory_order_relaxed); }
  void count_write() { version_.fetch_add(1, std::memory_order_relaxed); }
  /// Whether the version shows every write: not once another library has the address, or a tensor
  /// has been made whose writes are not counted.
  bool counts_all_writes() const {
    return !is_pinned() && !has_unwatched_alias_.load(std::memory_order_relaxed);
  }
  void note_unwatched_alias() { has_unwatched_alias_.store(true, std::memory_order_relaxed); }

 private:
  friend class StorageRef;

  Storage(Backend* backend, std::int64_t bytes) : backend_(backend), bytes_(bytes) {}
  ~Storage();

  /// Makes a storage with `spare` bytes of its own right behind it.
  static StorageRef create(Device device, std::int64_t bytes, std::size_t spare);
  void release() noexcept;
  void take_block(std::int64_t bytes);
  static StorageRef allocate_unwatched(Device device, std::int64_t bytes);

  std::atomic<std::int64_t> references_ = 1;
  std::atomic<std::int64_t> version_ = 0;
  Backend* backend_;
  std::byte* data_ = nullptr;
  std::int64_t bytes_;
  /// What it has added to its back end's count of allocated bytes.
  std::int64_t counted_bytes_ = 0;
  const MemoryBlock* block_ = nullptr;
  std::unique_ptr<Loan> loan_;
  std::atomic<bool> pinned_ = false;
  std::atomic<bool> has_unwatched_alias_ = false;
  bool read_only_ = false;
};

/// A counted reference to a storage.
class StorageRef {
 public:
  StorageRef(const StorageRef& other) noexcept : storage_(other.storage_) {
    storage_->references_.fetch_add(1, std::memory_order_relaxed);
  }
  StorageRef(StorageRef&& other) noexcept : storage_(std::exchange(other.storage_, nullptr)) {}
  StorageRef& operator=(StorageRef other) noexcept {
    std::swap(storage_, other.storage_);
    return *this;
  }
  ~StorageRef() {
    if (storage_ != nullptr) storage_->release();
  }

  Storage& operator*() const { return *storage_; }
  Storage* operator->() const { return storage_; }

 private:
  friend class Storage;

  explicit StorageRef(Storage* adopted) : storage_(adopted) {}

  Storage* storage_;
};

}  // namespace rushlight
