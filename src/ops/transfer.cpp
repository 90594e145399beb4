// Only plain runs of bytes cross between devices. Dtypes are converted on the host, which has them
// all, unless the host is not to wait. Gaps, broadcasts and lazy flags are dealt with on the side
// where they are.

#include "ops/transfer.h"

#include "core/backend.h"
#include "core/pinned_memory.h"
#include "core/queued_work.h"
#include "core/shapes.h"
#include "core/stream_control.h"
#include "core/tensor_impl.h"
#include "core/tensors.h"
#include "core/trace_hook.h"
#include "ops/checks.h"
#include "ops/spec.h"

namespace rushlight::ops {
namespace {

bool is_plain_run(const Tensor& tensor) { return is_dense(tensor) && !has_lazy_flag(tensor); }

/// Whether `host` holds its values in the same bytes as the plain run `remote`.
bool mirrors(const Tensor& host, const Tensor& remote) {
  return host.dtype() == remote.dtype() && host.sizes() == remote.sizes() && !has_lazy_flag(host) &&
         equivalent_strides(host.sizes(), host.strides(), remote.strides());
}

Tensor allocate_mirror(const Tensor& remote) {
  return allocate_tensor(remote.sizes(), remote.strides(), remote.dtype(), kCPU);
}

std::byte* bytes_of(const Tensor& tensor) { return elements_of(tensor).data; }

void upload(const Tensor& destination, const Tensor& host) {
  if (!is_plain_run(destination) || host.numel() != destination.numel()) {
    const Tensor run = allocate_tensor(host.sizes(), strides_like(host), destination.dtype(),
                                       destination.device());
    upload(run, host);
    copy_elements(destination, run);
  } else if (!mirrors(host, destination)) {
    const Tensor mirror = allocate_mirror(destination);
    copy_elements(mirror, host);
    upload(destination, mirror);
  } else {
    backend_of(destination).upload(bytes_of(destination), bytes_of(host), host.nbytes());
  }
}

void download(const Tensor& host, const Tensor& source) {
  if (!is_plain_run(source)) {
    const Tensor run =
        allocate_tensor(source.sizes(), strides_like(source), source.dtype(), source.device());
    copy_elements(run, source);
    download(host, run);
  } else if (!mirrors(host, source)) {
    const Tensor mirror = allocate_mirror(source);
    download(mirror, source);
    copy_elements(host, mirror);
  } else {
    backend_of(source).download(bytes_of(host), bytes_of(source), source.nbytes());
  }
}

/// Queues a copy that the GPU makes by itself, and returns false if it cannot.
bool queue_copy(const PinnedBlock& pinned, const Tensor& host, const Tensor& remote,
                bool is_upload) {
  Backend& gpu = backend_of(remote);
  if (!is_plain_run(host) || !gpu.holds(host.dtype())) return false;
  HostMapping* mapping = pinned.mapping_for(gpu);
  if (mapping == nullptr) return false;

  const bool is_direct = mirrors(host, remote) && !has_lazy_flag(remote);
  const Tensor run =
      is_direct ? remote
                : allocate_tensor(host.sizes(), host.strides(), host.dtype(), gpu.device());
  const StreamId stream = current_stream(gpu.device());
  const QueuedWork queued(gpu.device(), is_upload ? "upload" : "download");
  if (is_upload) {
    mapping->queue_upload(bytes_of(run), bytes_of(host), host.nbytes(), stream);
    pinned.keep_for_copy(gpu);
    if (!is_direct) copy_elements(remote, run);
  } else {
    if (!is_direct) copy_elements(run, remote);
    mapping->queue_download(bytes_of(host), bytes_of(run), host.nbytes(), stream);
    pinned.keep_for_copy(gpu);
  }
  return true;
}

void cross(const Tensor& destination, const Tensor& source, bool non_blocking) {
  const bool is_upload = source.is_cpu();
  const Tensor& host = is_upload ? source : destination;
  const Tensor& remote = is_upload ? destination : source;
  if (const PinnedBlock* pinned = PinnedBlock::of(*TensorImpl::of(host).storage())) {
    const bool returns_at_once = non_blocking && may_leave_queued();
    if ((returns_at_once || host.dtype() == remote.dtype()) &&
        queue_copy(*pinned, host, remote, is_upload)) {
      if (returns_at_once) return;
      Backend& gpu = backend_of(remote);
      gpu.streams()->wait(current_stream(gpu.device()));
      return gpu.raise_deferred_error();
    }
    pinned->wait_for_copies();
  }
  is_upload ? upload(destination, source) : download(destination, source);
}

}  // namespace

bool may_leave_queued() { return trace_hook() == nullptr && placer() == nullptr; }

void transfer(const Tensor& destination, const Tensor& source, bool non_blocking) {
  if (destination.is_meta()) return;
  check_has_data({"the source", source});
  if (destination.numel() == 0) return;

  if (destination.device() == source.device()) {
    copy_elements(destination, source);
  } else if (source.is_cpu() || destination.is_cpu()) {
    cross(destination, source, non_blocking);
  } else {
    const Tensor host = allocate_tensor(source.sizes(), strides_like(source), source.dtype(), kCPU);
    download(host, source);
    upload(destination, host);
  }
}

}  // namespace rushlight::ops
