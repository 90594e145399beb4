#include "distributed/request.h"

#include <algorithm>

#include "core/fail.h"
#include "core/overlap.h"
#include "core/trace_hook.h"
#include "distributed/agent.h"
#include "ops/output.h"
#include "rushlight/binding.h"
#include "rushlight/profiler.h"
#include "rushlight/tracing.h"

namespace rushlight::distributed {
namespace {

void check_tensors(TensorList tensors, TensorList outputs) {
  for (const Tensor& tensor : tensors) {
    if (tensor.layout() != kStrided) {
      fail<NotImplementedError>("got a tensor of layout {}; expected a strided one",
                                tensor.layout());
    }
    if (tensor.is_meta()) fail<DeviceError>("got a tensor on meta; expected one with data");
    if (tensor.device() != tensors.front().device()) {
      fail<DeviceError>("got tensors on {} and on {}; expected all on one device",
                        tensors.front().device(), tensor.device());
    }
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    ops::check_writable({"an output", outputs[i]});
    for (std::size_t earlier = 0; earlier < i && outputs[i].numel() != 0; ++earlier) {
      const Overlap shared = overlap(outputs[earlier], outputs[i]);
      if (shared != Overlap::Same && shared != Overlap::Partial) continue;
      fail("outputs {} and {} share memory; expected a tensor of its own for each", earlier, i);
    }
  }
}

gpu::cuda::GpuIdentity gpu_for_nccl(const Operation& operation) {
  const Backend backend = operation.group->backend;
  if (!operation.device.is_cuda() || backend == Backend::GLOO ||
      operation.request.kind != Request::Kind::Collective) {
    return {};
  }
  if (is_nccl_available()) return gpu::cuda::identity_of(operation.device);
  if (backend == Backend::NCCL) fail<DeviceError>("{}", gpu::cuda::nccl_problem());
  return {};
}

Work submit(const Request& request, const std::shared_ptr<Group>& group, TensorList tensors,
            std::size_t input_count) {
  if (group->is_destroyed) fail<ValueError>("the group has been destroyed; expected a live one");
  const auto outcome =
      std::make_shared<Outcome>(request.name, request.timeout.value_or(group->timeout));
  Operation operation{request, group, outcome};
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    (i < input_count ? operation.inputs : operation.outputs).push_back(tensors[i].data());
    if (i >= input_count) ops::count_write(tensors[i]);
    operation.device = tensors[i].device();
  }
  operation.hold = std::make_shared<StorageHold>(tensors);
  if (!operation.device.is_cpu()) operation.ready.record(get_current_stream(operation.device));
  operation.gpu = gpu_for_nccl(operation);
  Agent::get().submit(std::move(operation));
  return Work(outcome);
}

}  // namespace

void Request::note_part(int from, int to, const Tensor& tensor, bool is_sent) {
  const std::string form = form_of(tensor);
  const std::uint64_t hash = fingerprint(text("{} {} {}", from, to, form));
  balance += is_sent ? hash : -hash;
  parts += is_sent ? text(", {} to {}", form, to) : text(", {} from {}", form, from);
}

Work start(const Request& request, const std::shared_ptr<Group>& group, TensorList inputs,
           TensorList outputs, bool async_op) {
  std::vector<Tensor> tensors = inputs.vec();
  tensors.insert(tensors.end(), outputs.begin(), outputs.end());
  check_tensors(tensors, outputs);
  if (async_op) {
    obstruct_trace("sends, receives, or starts a collective without waiting for it");
    const profiler::RecordFunction profiled(request.name);
    return submit(request, group, tensors, inputs.size());
  }
  rushlight::detail::run_untraced(
      [request, group, input_count = inputs.size()](TensorList given) {
        const rushlight::detail::ErrorContext context(request.name);
        const profiler::RecordFunction profiled(request.name);
        submit(request, group, given, input_count).wait();
      },
      tensors);
  return {};
}

void agree(const char* name, std::string terms, const std::shared_ptr<Group>& group) {
  start({name, std::move(terms)}, group, {}, {}, /*async_op=*/false);
}

std::string form_of(const Tensor& tensor) {
  std::vector<std::int64_t> sizes = tensor.sizes().vec();
  std::erase(sizes, 1);
  if (tensor.numel() <= 1) sizes = {tensor.numel()};
  return text("{} {}", tensor.dtype(), IntArrayRef(sizes));
}

Timeout checked_timeout(Timeout timeout) {
  if (timeout.count() <= 0) {
    fail<ValueError>("the timeout is {} ms; expected a positive time", timeout.count());
  }
  return std::min<Timeout>(timeout, std::chrono::years(100));
}

}  // namespace rushlight::distributed
