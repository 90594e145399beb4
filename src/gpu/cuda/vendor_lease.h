#pragma once

#include <memory>

#include "core/backlog.h"
#include "core/out_of_memory.h"
#include "gpu/cuda/runtime.h"
#include "gpu/handle_pool.h"

namespace rushlight::gpu::cuda {

/// Owns a vendor library's handle, which points to a `Context`.
template <class Context>
using VendorHandle = std::unique_ptr<Context, void (*)(Context*) noexcept>;

/// The use of such a handle by one thread, which meanwhile is in the device's context.
template <class Context>
class VendorLease {
 public:
  /// `make` gives a new handle if the pool has none, and `prepare` readies it for this thread.
  template <class Make, class Prepare>
  VendorLease(const CudaRuntime& runtime, CachingAllocator& allocator,
              HandlePool<VendorHandle<Context>>& pool, const Make& make, const Prepare& prepare)
      : context_(runtime.enter()),
        // Some libraries report a lack of memory as an internal error.
        lease_(pool.lease([&] { return retry_with_empty_cache<Error>(allocator, make); })) {
    prepare(get());
  }

  Context* get() const { return lease_->get(); }

 private:
  /// Our kernels run between the library's routines, as to copy a bias before a product.
  BacklogPause in_order_;
  ContextScope context_;
  typename HandlePool<VendorHandle<Context>>::Lease lease_;
};

}  // namespace rushlight::gpu::cuda
