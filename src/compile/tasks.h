#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "compile/program.h"

namespace rushlight::tracing {

/// Where each buffer starts in one call.
using Bases = std::span<std::byte* const>;

/// A step that is ready to run, in one thread at a time.
class Task {
 public:
  virtual ~Task() = default;
  virtual void run(Bases bases) = 0;
};

std::unique_ptr<Task> make_task(Pass pass);
std::unique_ptr<Task> make_task(WholeCall whole, std::span<const Buffer> buffers);

}  // namespace rushlight::tracing
