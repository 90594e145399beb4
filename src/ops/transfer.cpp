// Only plain runs of bytes cross between devices. Dtypes are converted on the host, which has them
// all; gaps, broadcasts and lazy flags are dealt with on the side where they are.

#include "ops/transfer.h"

#include "core/backend.h"
#include "core/shapes.h"
#include "core/tensors.h"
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

}  // namespace

void transfer(const Tensor& destination, const Tensor& source) {
  if (destination.is_meta()) return;
  check_has_data({"the source", source});
  if (destination.numel() == 0) return;

  if (destination.device() == source.device()) {
    copy_elements(destination, source);
  } else if (source.is_cpu()) {
    upload(destination, source);
  } else if (destination.is_cpu()) {
    download(destination, source);
  } else {
    const Tensor host = allocate_tensor(source.sizes(), strides_like(source), source.dtype(), kCPU);
    download(host, source);
    upload(destination, host);
  }
}

}  // namespace rushlight::ops
