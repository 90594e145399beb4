#include "gpu/background_loading.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <future>
#include <mutex>
#include <typeinfo>
#include <utility>
#include <vector>

#include "core/backlog.h"
#include "core/fork_delay.h"
#include "core/machine.h"
#include "gpu/process.h"
#include "gpu/recorder.h"

namespace rushlight::gpu {
namespace {

/// Each compiler takes tens of megabytes, so only a few run at once. libstdc++'s semaphore can miss
/// a release and sleep for ever (GCC bug 104928).
class CompilerSlot {
 public:
  CompilerSlot() {
    std::unique_lock lock(slots_.mutex);
    slots_.freed.wait(lock, [this] { return slots_.vacant > 0; });
    --slots_.vacant;
  }
  CompilerSlot(const CompilerSlot&) = delete;
  CompilerSlot& operator=(const CompilerSlot&) = delete;
  ~CompilerSlot() {
    const std::lock_guard lock(slots_.mutex);
    ++slots_.vacant;
    slots_.freed.notify_one();
  }

 private:
  static constexpr int kMost = 8;

  struct Slots {
    std::mutex mutex;
    std::condition_variable freed;
    int vacant = std::min(usable_cores(), kMost);
  };

  Slots& slots_ = renewed_by_forks<Slots>();
};

class PendingKernel final : public Kernel {
 public:
  PendingKernel(Runtime& runtime, DeviceType type, KernelSource source)
      : runtime_(runtime), fork_guard_(type), source_(std::move(source)) {
    // The second policy serves if no thread can be started.
    loading_ = std::async(std::launch::async | std::launch::deferred, [this] {
      const CompilerSlot slot;
      return runtime_.load(source_);
    });
  }

  bool is_ready() const {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    return lock && (!loading_.valid() ||
                    loading_.wait_for(std::chrono::seconds(0)) == std::future_status::ready);
  }

  bool has_failed() const { return has_failed_.load(std::memory_order_relaxed); }

  /// Waits for it. After a failure, the next call tries again.
  const Kernel& get() const {
    if (is_loaded_.load(std::memory_order_acquire)) return *loaded_;
    fork_guard_.check();
    const std::lock_guard lock(mutex_);
    try {
      if (loaded_ == nullptr) loaded_ = loading_.valid() ? loading_.get() : runtime_.load(source_);
    } catch (...) {
      has_failed_ = true;
      throw;
    }
    has_failed_ = false;
    source_ = KernelSource();
    is_loaded_.store(true, std::memory_order_release);
    return *loaded_;
  }

 private:
  Runtime& runtime_;
  ForkGuard fork_guard_;
  mutable std::mutex mutex_;
  mutable KernelSource source_;
  mutable std::future<std::unique_ptr<Kernel>> loading_;
  mutable std::unique_ptr<Kernel> loaded_;
  mutable std::atomic<bool> is_loaded_ = false;
  mutable std::atomic<bool> has_failed_ = false;
};

const PendingKernel* as_pending(const Kernel* kernel) {
  return typeid(*kernel) == typeid(PendingKernel) ? static_cast<const PendingKernel*>(kernel)
                                                  : nullptr;
}

const Kernel& loaded(const Kernel* kernel) {
  const PendingKernel* pending = as_pending(kernel);
  return pending != nullptr ? pending->get() : *kernel;
}

/// The launch of a kernel that could not be loaded is not put off, so that its caller can mend the
/// cause.
bool may_put_off(const Kernel& kernel) {
  const PendingKernel* pending = as_pending(&kernel);
  return may_add_to_backlog() && (pending == nullptr || !pending->has_failed());
}

}  // namespace

std::unique_ptr<Kernel> start_loading(Runtime& runtime, DeviceType type, KernelSource source) {
  if (!may_add_to_backlog()) return runtime.load(source);
  auto kernel = std::make_unique<PendingKernel>(runtime, type, std::move(source));
  const PendingKernel* pending = kernel.get();
  add_to_backlog({[pending] { return pending->is_ready(); }, [pending] { pending->get(); }});
  return kernel;
}

void launch_in_turn(Runtime& runtime, const Kernel& kernel, Grid grid,
                    std::span<const std::byte> arguments, StreamId stream) {
  if (has_backlog() && Recorder::of(runtime) == nullptr) [[unlikely]] {
    if (may_put_off(kernel)) {
      // Its kernel's own item is ahead of it.
      const auto launch = [&runtime, &kernel, grid, stream,
                           copy = std::vector(arguments.begin(), arguments.end())] {
        const RecorderScope unrecorded(nullptr);
        runtime.launch(loaded(&kernel), grid, copy, stream);
      };
      return add_to_backlog({[] { return true; }, launch});
    }
    clear_backlog();
  }
  runtime.launch(loaded(&kernel), grid, arguments, stream);
}

}  // namespace rushlight::gpu
