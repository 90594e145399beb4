#pragma once

#include <cstddef>
#include <span>

#include "core/backend.h"
#include "core/plan_cache.h"

namespace rushlight {

/// Constants on a device. They lie outside its allocator, where they would pin whole segments.
class DeviceTable : public PlanCache::Entry {
 public:
  DeviceTable(Backend& backend, MemorySource& memory, std::span<const std::byte> content);
  DeviceTable(const DeviceTable&) = delete;
  DeviceTable& operator=(const DeviceTable&) = delete;
  ~DeviceTable() override { memory_.release(data_, bytes_); }

  const std::byte* data() const { return data_; }
  std::size_t bytes() const override { return bytes_; }

 private:
  MemorySource& memory_;
  std::size_t bytes_;
  std::byte* data_;
};

}  // namespace rushlight
