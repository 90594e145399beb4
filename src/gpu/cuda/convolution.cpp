// cuDNN, for the large convolutions that it can put on tensor cores. It is optional when building
// and when running: the shared kernels take whatever it cannot.

#include "gpu/kernels/convolution.h"

#include "gpu/cuda/backend.h"

#if __has_include(<cudnn_graph.h>)

#include <cudnn_graph.h>

#include <algorithm>
#include <array>
#include <forward_list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/correlation.h"
#include "core/fail.h"
#include "core/shapes.h"
#include "core/tensors.h"
#include "gpu/cuda/vendor_library.h"
#include "gpu/kernels/matrix_argument.h"

namespace rushlight::gpu::cuda {
namespace {

struct Cudnn {
  VendorLibrary library{"cudnn", {.cuda12 = CUDNN_MAJOR, .cuda13 = CUDNN_MAJOR}};
  RUSHLIGHT_IMPORT(cudnnCreate);
  RUSHLIGHT_IMPORT(cudnnDestroy);
  RUSHLIGHT_IMPORT(cudnnSetStream);
  RUSHLIGHT_IMPORT(cudnnGetErrorString);
  RUSHLIGHT_IMPORT(cudnnBackendCreateDescriptor);
  RUSHLIGHT_IMPORT(cudnnBackendDestroyDescriptor);
  RUSHLIGHT_IMPORT(cudnnBackendSetAttribute);
  RUSHLIGHT_IMPORT(cudnnBackendGetAttribute);
  RUSHLIGHT_IMPORT(cudnnBackendFinalize);
  RUSHLIGHT_IMPORT(cudnnBackendExecute);
};

bool is_installed() {
  static const bool found = [] {
    try {
      imported<Cudnn>();
      return true;
    } catch (const DeviceError&) {
      return false;
    }
  }();
  return found;
}

void check(const char* call, cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  fail<DeviceError>("{} failed: {}", call, imported<Cudnn>().cudnnGetErrorString(status));
}

VendorHandle<cudnnContext> make_handle() {
  cudnnHandle_t raw = nullptr;
  check("cudnnCreate", imported<Cudnn>().cudnnCreate(&raw));
  return {raw, [](cudnnHandle_t made) noexcept { imported<Cudnn>().cudnnDestroy(made); }};
}

/// The values of an attribute of a descriptor, which cuDNN copies.
struct Attribute {
  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  const void* values;
  std::size_t count = 1;
};

Attribute numbers(cudnnBackendAttributeName_t name, IntArrayRef values) {
  return {name, CUDNN_TYPE_INT64, values.data(), values.size()};
}

/// All objects of cuDNN's graph interface are these.
class Descriptor {
 public:
  /// An empty one, for `read` to fill.
  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    check("cudnnBackendCreateDescriptor",
          imported<Cudnn>().cudnnBackendCreateDescriptor(type, &raw_));
  }
  /// It is not valid if cuDNN refuses the attributes, or one of them is a descriptor that is not.
  Descriptor(cudnnBackendDescriptorType_t type, std::initializer_list<Attribute> attributes)
      : Descriptor(type) {
    const auto& cudnn = imported<Cudnn>();
    const auto set = [&](const Attribute& each) {
      return cudnn.cudnnBackendSetAttribute(raw_, each.name, each.type,
                                            static_cast<std::int64_t>(each.count),
                                            each.values) == CUDNN_STATUS_SUCCESS;
    };
    is_valid_ = std::ranges::all_of(attributes, set) &&
                cudnn.cudnnBackendFinalize(raw_) == CUDNN_STATUS_SUCCESS;
  }
  Descriptor(Descriptor&& other) noexcept
      : raw_(std::exchange(other.raw_, nullptr)), is_valid_(other.is_valid_) {}
  ~Descriptor() {
    if (raw_ != nullptr) imported<Cudnn>().cudnnBackendDestroyDescriptor(raw_);
  }

  bool is_valid() const { return is_valid_; }
  cudnnBackendDescriptor_t get() const { return raw_; }
  Attribute as(cudnnBackendAttributeName_t name) const {
    return {name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<const void*>(&raw_)};
  }

  /// Returns how many values it wrote, unless cuDNN refuses.
  std::optional<std::int64_t> read(cudnnBackendAttributeName_t name,
                                   cudnnBackendAttributeType_t type, void* values,
                                   std::int64_t most = 1) const {
    std::int64_t count = 0;
    const cudnnStatus_t status =
        imported<Cudnn>().cudnnBackendGetAttribute(raw_, name, type, most, &count, values);
    return status == CUDNN_STATUS_SUCCESS ? std::optional(std::min(count, most)) : std::nullopt;
  }

 private:
  cudnnBackendDescriptor_t raw_ = nullptr;
  bool is_valid_ = false;
};

/// cuDNN has at least two dimensions of space, so a sole one gets `filler` before it.
DimVector in_two_dims(IntArrayRef values, std::size_t leading, std::int64_t filler) {
  DimVector padded = values;
  if (values.size() == leading + 1) padded.insert(leading, filler);
  return padded;
}

DimVector strides_for(IntArrayRef sizes, bool channels_last) {
  DimVector order;
  for (std::int64_t dim = std::ssize(sizes) - 1; dim > 1; --dim) order.push_back(dim);
  order.insert(channels_last ? 0 : order.size(), 1);
  order.push_back(0);
  return dense_strides(sizes, order);
}

/// What the image, the weight and the response are called in a graph.
constexpr std::array<std::int64_t, 3> kTensorIds = {1, 2, 3};

Descriptor describe_tensor(const Tensor& tensor, std::int64_t id, bool channels_last) {
  const ScalarType dtype = tensor.dtype();
  const cudnnDataType_t type = dtype == kFloat  ? CUDNN_DATA_FLOAT
                               : dtype == kHalf ? CUDNN_DATA_HALF
                                                : CUDNN_DATA_BFLOAT16;
  const DimVector sizes = in_two_dims(tensor.sizes(), 2, 1);
  return {CUDNN_BACKEND_TENSOR_DESCRIPTOR,
          {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, &type},
           numbers(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes),
           numbers(CUDNN_ATTR_TENSOR_STRIDES, strides_for(sizes, channels_last)),
           numbers(CUDNN_ATTR_TENSOR_UNIQUE_ID, id),
           numbers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, std::int64_t{kVectorBytes})}};
}

/// The groups follow from the tensors' sizes.
Descriptor describe_sliding(const ConvolutionPlan& plan) {
  const cudnnDataType_t sums = CUDNN_DATA_FLOAT;
  const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  const DimVector padding = in_two_dims(plan.padding, 0, 0);
  return {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
          {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, &sums},
           {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, &mode},
           numbers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::ssize(padding)),
           numbers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, padding),
           numbers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, padding),
           numbers(CUDNN_ATTR_CONVOLUTION_DILATIONS, in_two_dims(plan.dilation, 0, 1)),
           numbers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, in_two_dims(plan.stride, 0, 1))}};
}

/// cuDNN's names for one direction.
struct OperationNames {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t image, weight, response, sliding, alpha, beta;
};

constexpr std::array<OperationNames, 3> kOperations = {{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

/// Whether the engine gives the same bits on every run, from plain sums that are rounded once.
bool is_exact(const Descriptor& configuration) {
  const Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendDescriptor_t raw = engine.get();
  if (!configuration.read(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                          static_cast<void*>(&raw)))
    return false;
  std::array<cudnnBackendNumericalNote_t, CUDNN_NUMERICAL_NOTE_TYPE_COUNT> notes{};
  const auto count = engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                 notes.data(), CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  return count &&
         std::all_of(notes.begin(), notes.begin() + *count, [](cudnnBackendNumericalNote_t note) {
           return note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE ||
                  note == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP;
         });
}

/// How cuDNN runs a convolution whose tensors are all dense in one format. With a bias, it adds to
/// what the output holds.
class Execution final : public PlanCache::Entry {
 public:
  Execution(cudnnHandle_t handle, const ConvolutionPlan& plan, bool channels_last) {
    const OperationNames& names = kOperations[static_cast<int>(plan.direction)];
    const float alpha = 1;
    const float beta = plan.bias.defined() ? 1 : 0;
    const Attribute operation =
        keep(
            {names.type,
             {keep(describe_tensor(plan.image, kTensorIds[0], channels_last)).as(names.image),
              keep(describe_tensor(plan.weight, kTensorIds[1], channels_last)).as(names.weight),
              keep(describe_tensor(plan.response, kTensorIds[2], channels_last)).as(names.response),
              keep(describe_sliding(plan)).as(names.sliding),
              {names.alpha, CUDNN_TYPE_FLOAT, &alpha},
              {names.beta, CUDNN_TYPE_FLOAT, &beta}}})
            .as(CUDNN_ATTR_OPERATIONGRAPH_OPS);
    const Descriptor& graph = keep(
        {CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
         {operation,
          {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, static_cast<void*>(&handle)}}});
    if (graph.is_valid()) choose_engine(handle, graph);
  }

  /// The memory of its kernels is not known, so few are kept.
  std::size_t bytes() const override { return PlanCache::kMaxBytes / 256; }
  bool is_possible() const { return chosen_ != nullptr; }

  void run(CudaBackend& backend, cudnnHandle_t handle, const ConvolutionPlan& plan) {
    const Tensor workspace = allocate_tensor(workspace_bytes_, kUInt8, plan.image.device());
    void* const memory = elements_of(workspace).data;
    const std::array<void*, 3> data = {elements_of(plan.image).data, elements_of(plan.weight).data,
                                       elements_of(plan.response).data};
    const Descriptor arguments(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                               {{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                                 static_cast<const void*>(data.data()), data.size()},
                                numbers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, kTensorIds),
                                {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR,
                                 static_cast<const void*>(&memory)}});
    const std::lock_guard lock(mutex_);
    backend.call_library([&] {
      check("cuDNN's convolution",
            imported<Cudnn>().cudnnBackendExecute(handle, chosen_->get(), arguments.get()));
    });
  }

 private:
  const Descriptor& keep(Descriptor descriptor) {
    return parts_.emplace_front(std::move(descriptor));
  }

  /// The first in the order of cuDNN's own heuristics that is exact and small enough.
  void choose_engine(cudnnHandle_t handle, const Descriptor& graph) {
    constexpr std::size_t kMostEngines = 32;
    constexpr std::int64_t kMostWorkspace = std::int64_t{1} << 30;
    const cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_INSTANT;
    const Descriptor& heuristics =
        keep({CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
              {graph.as(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH),
               {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode}}});
    std::vector<Descriptor> engines;
    std::array<cudnnBackendDescriptor_t, kMostEngines> raw{};
    for (auto& each : raw) each = engines.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).get();
    const auto count = heuristics.read(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                       static_cast<void*>(raw.data()), kMostEngines);
    for (Descriptor& engine : std::span(engines).first(count.value_or(0))) {
      if (!is_exact(engine)) continue;
      Descriptor execution(
          CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
          {engine.as(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG),
           {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, static_cast<void*>(&handle)}});
      if (!execution.is_valid()) continue;
      execution.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, &workspace_bytes_);
      if (workspace_bytes_ > kMostWorkspace) continue;
      keep(std::move(engine));
      chosen_ = &keep(std::move(execution));
      return;
    }
  }

  /// The latest comes first, and so is destroyed before what it was made of.
  std::forward_list<Descriptor> parts_;
  const Descriptor* chosen_ = nullptr;
  std::int64_t workspace_bytes_ = 0;
  std::mutex mutex_;
};

/// A dimension's taps and steps share a word of the key.
constexpr int kStepBits = 15;

PlanCache::Key key_of(const ConvolutionPlan& plan, bool channels_last) {
  const auto flags = static_cast<std::int64_t>(plan.image.dtype()) << 4 |
                     static_cast<int>(plan.direction) << 2 | (plan.bias.defined() ? 2 : 0) |
                     (channels_last ? 1 : 0);
  PlanCache::Key key = {plan.image.size(0) << 32 | plan.image.size(1),
                        plan.weight.size(0) << 32 | plan.groups << 8 | flags};
  for (std::size_t dim = 0; dim < plan.stride.size(); ++dim) {
    key[2 + dim] = plan.image.sizes()[2 + dim];
    for (const std::int64_t step :
         {plan.weight.sizes()[2 + dim], plan.stride[dim], plan.padding[dim], plan.dilation[dim]}) {
      key[5 + dim] = key[5 + dim] << kStepBits | step;
    }
  }
  return key;
}

/// cuDNN pads both ends alike.
bool is_expressible(const ConvolutionPlan& plan) {
  for (std::size_t dim = 0; dim < plan.stride.size(); ++dim) {
    const std::int64_t taps = plan.weight.sizes()[2 + dim];
    const std::int64_t room =
        plan.image.sizes()[2 + dim] + 2 * plan.padding[dim] - (taps - 1) * plan.dilation[dim] - 1;
    if (room < 0 || room / plan.stride[dim] + 1 != plan.response.sizes()[2 + dim] ||
        std::max({taps, plan.stride[dim], plan.padding[dim], plan.dilation[dim], plan.groups}) >>
                kStepBits !=
            0) {
      return false;
    }
  }
  return fits_words(plan);
}

bool suits_cudnn(const ConvolutionPlan& plan) {
  constexpr double kLeastProducts = 3e8;
  constexpr std::int64_t kFewestChannels = 3;
  const ScalarType dtype = plan.image.dtype();
  const double products = 1.0 * plan.response.numel() * plan.weight.numel() / plan.weight.size(0);
  return (dtype == kHalf || dtype == kBFloat16 || (dtype == kFloat && plan.allow_tf32)) &&
         products >= kLeastProducts && plan.weight.size(1) >= kFewestChannels &&
         is_expressible(plan) && is_installed();
}

/// The tensor or room for a copy, dense in the format and aligned for the widest accesses.
Tensor staged(const Tensor& tensor, bool channels_last) {
  const DimVector strides = strides_for(tensor.sizes(), channels_last);
  if (equivalent_strides(tensor.sizes(), tensor.strides(), strides) &&
      is_aligned(tensor, kVectorBytes / static_cast<int>(tensor.element_size()))) {
    return tensor;
  }
  return allocate_tensor(tensor.sizes(), strides, tensor.dtype(), tensor.device());
}

}  // namespace

bool CudaBackend::convolve_with_cudnn(const ConvolutionPlan& plan) {
  if (!suits_cudnn(plan)) return false;
  const Tensor& out = plan.output();
  // With channels first, cuDNN rounds the sums before it adds the bias. It transposes inside
  // anyway.
  const bool channels_last = !out.is_contiguous() || (plan.bias.defined() && out.dtype() != kFloat);
  const VendorLease<cudnnContext> handle(
      cuda(), allocator(), dnn_handles_, make_handle, [&](cudnnHandle_t made) {
        check("cudnnSetStream", imported<Cudnn>().cudnnSetStream(made, library_stream()));
      });
  const auto execution = plans().get<Execution>(key_of(plan, channels_last), [&] {
    return std::make_shared<Execution>(handle.get(), plan, channels_last);
  });
  if (!execution->is_possible()) return false;

  ConvolutionPlan dense = plan;
  for (Tensor* each : {&dense.image, &dense.weight, &dense.response}) {
    const Tensor given = std::exchange(*each, staged(*each, channels_last));
    if (each != &dense.output() && each->data_ptr() != given.data_ptr())
      copy_elements(*each, given);
  }
  const Tensor& sums = dense.output();
  if (plan.bias.defined()) copy_elements(sums, along_channels(plan.bias, out));
  execution->run(*this, handle.get(), dense);
  if (sums.data_ptr() != out.data_ptr()) copy_elements(out, sums);
  return true;
}

}  // namespace rushlight::gpu::cuda

#else

bool rushlight::gpu::cuda::CudaBackend::convolve_with_cudnn(const ConvolutionPlan& /*plan*/) {
  return false;
}

#endif

void rushlight::gpu::cuda::CudaBackend::convolve(const ConvolutionPlan& plan) {
  if (!convolve_with_cudnn(plan)) gpu::convolve(*this, plan);
}
