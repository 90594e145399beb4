#pragma once

#include <tuple>
#include <utility>

#include "gpu/vulkan/queue.h"

namespace rushlight::gpu::vulkan {

class Pipeline final : public Kernel {
 public:
  Pipeline(Queue& queue, Owned<VkPipeline> handle) : queue_(queue), handle_(std::move(handle)) {}
  ~Pipeline() override {
    if (!queue_.drain()) std::ignore = handle_.release();
  }

  VkPipeline handle() const { return handle_.get(); }

 private:
  Queue& queue_;
  Owned<VkPipeline> handle_;
};

}  // namespace rushlight::gpu::vulkan
