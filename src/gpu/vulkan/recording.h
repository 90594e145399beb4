#pragma once

#include <memory>
#include <span>

#include "gpu/recorder.h"
#include "gpu/vulkan/queues.h"

namespace rushlight::gpu::vulkan {

/// A command buffer of launches, whose kernels are `Pipeline`s, for any number of batches at once.
std::unique_ptr<RecordedWork> make_command_list(const Context& context, Queues& queues,
                                                Device device, std::span<const Launch> launches);

}  // namespace rushlight::gpu::vulkan
