#pragma once

#include <tuple>
#include <utility>

#include "gpu/vulkan/queues.h"

namespace rushlight::gpu::vulkan {

class Pipeline final : public Kernel {
 public:
  Pipeline(Queues& queues, Owned<VkPipeline> handle)
      : queues_(queues), handle_(std::move(handle)) {}
  ~Pipeline() override {
    if (!queues_.drain()) std::ignore = handle_.release();
  }

  VkPipeline handle() const { return handle_.get(); }

 private:
  Queues& queues_;
  Owned<VkPipeline> handle_;
};

}  // namespace rushlight::gpu::vulkan
