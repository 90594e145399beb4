// cuDNN, for the large convolutions that it can put on tensor cores. It is optional when building
// and when running: the shared kernels take whatever it cannot.

#include "gpu/kernels/convolution.h"

#include "gpu/cuda/backend.h"

#if __has_include(<cudnn_cnn.h>)

#include <cudnn.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>

#include "core/correlation.h"
#include "core/fail.h"
#include "core/shapes.h"
#include "core/tensors.h"
#include "gpu/cuda/vendor_library.h"
#include "gpu/kernels/matrix_argument.h"

namespace rushlight::gpu::cuda {
namespace {

using Direction = ConvolutionPlan::Direction;

struct Cudnn {
  VendorLibrary library{"cudnn", {.cuda12 = CUDNN_MAJOR, .cuda13 = CUDNN_MAJOR}};
  RUSHLIGHT_IMPORT(cudnnCreate);
  RUSHLIGHT_IMPORT(cudnnDestroy);
  RUSHLIGHT_IMPORT(cudnnSetStream);
  RUSHLIGHT_IMPORT(cudnnGetErrorString);
  RUSHLIGHT_IMPORT(cudnnCreateTensorDescriptor);
  RUSHLIGHT_IMPORT(cudnnSetTensorNdDescriptorEx);
  RUSHLIGHT_IMPORT(cudnnDestroyTensorDescriptor);
  RUSHLIGHT_IMPORT(cudnnCreateFilterDescriptor);
  RUSHLIGHT_IMPORT(cudnnSetFilterNdDescriptor);
  RUSHLIGHT_IMPORT(cudnnDestroyFilterDescriptor);
  RUSHLIGHT_IMPORT(cudnnCreateConvolutionDescriptor);
  RUSHLIGHT_IMPORT(cudnnSetConvolutionNdDescriptor);
  RUSHLIGHT_IMPORT(cudnnSetConvolutionGroupCount);
  RUSHLIGHT_IMPORT(cudnnSetConvolutionMathType);
  RUSHLIGHT_IMPORT(cudnnDestroyConvolutionDescriptor);
  RUSHLIGHT_IMPORT(cudnnGetConvolutionForwardWorkspaceSize);
  RUSHLIGHT_IMPORT(cudnnGetConvolutionBackwardDataWorkspaceSize);
  RUSHLIGHT_IMPORT(cudnnGetConvolutionBackwardFilterWorkspaceSize);
  RUSHLIGHT_IMPORT(cudnnConvolutionForward);
  RUSHLIGHT_IMPORT(cudnnConvolutionBackwardData);
  RUSHLIGHT_IMPORT(cudnnConvolutionBackwardFilter);
};

// The implicit products that give the same bits on every run and round only once.
constexpr auto kToResponse = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
constexpr auto kToImage = CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
constexpr auto kToWeight = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;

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

template <class Object>
using Descriptor = std::unique_ptr<Object, cudnnStatus_t (*)(Object*)>;

template <class Object>
Descriptor<Object> describe(cudnnStatus_t (*create)(Object**), cudnnStatus_t (*destroy)(Object*)) {
  Object* raw = nullptr;
  check("creating a descriptor of cuDNN", create(&raw));
  return {raw, destroy};
}

VendorHandle<cudnnContext> make_handle() {
  cudnnHandle_t raw = nullptr;
  check("cudnnCreate", imported<Cudnn>().cudnnCreate(&raw));
  return {raw, [](cudnnHandle_t made) noexcept { imported<Cudnn>().cudnnDestroy(made); }};
}

/// Sizes or steps. cuDNN has at least two dimensions of space, so a sole one gets `filler` before
/// it.
SmallVector<int, 5> numbers_of(IntArrayRef values, std::size_t leading, int filler) {
  SmallVector<int, 5> numbers;
  for (const std::int64_t value : values) numbers.push_back(static_cast<int>(value));
  if (values.size() == leading + 1) numbers.insert(leading, filler);
  return numbers;
}

/// The descriptors of a convolution whose tensors are all dense in one format.
class Described final : public PlanCache::Entry {
 public:
  Described(cudnnHandle_t handle, const ConvolutionPlan& plan, bool channels_last) {
    if (set_tensors(plan, channels_last) && set_convolution(plan)) {
      workspace_bytes_ = ask_workspace(handle, plan.direction);
    }
  }

  std::size_t bytes() const override { return 0; }
  /// None if cuDNN refuses the convolution.
  std::optional<std::size_t> workspace_bytes() const { return workspace_bytes_; }

  /// Adds to what the output holds if the plan has a bias.
  cudnnStatus_t run(cudnnHandle_t handle, const ConvolutionPlan& plan,
                    const Tensor& workspace) const {
    const float alpha = 1;
    const float beta = plan.bias.defined() ? 1 : 0;
    void* const x = elements_of(plan.image).data;
    void* const w = elements_of(plan.weight).data;
    void* const y = elements_of(plan.response).data;
    void* const memory = elements_of(workspace).data;
    const std::size_t size = workspace.numel();
    if (plan.direction == Direction::ToResponse) {
      return cudnn_.cudnnConvolutionForward(handle, &alpha, image_.get(), x, weight_.get(), w,
                                            convolution_.get(), kToResponse, memory, size, &beta,
                                            response_.get(), y);
    }
    if (plan.direction == Direction::ToImage) {
      return cudnn_.cudnnConvolutionBackwardData(handle, &alpha, weight_.get(), w, response_.get(),
                                                 y, convolution_.get(), kToImage, memory, size,
                                                 &beta, image_.get(), x);
    }
    return cudnn_.cudnnConvolutionBackwardFilter(handle, &alpha, image_.get(), x, response_.get(),
                                                 y, convolution_.get(), kToWeight, memory, size,
                                                 &beta, weight_.get(), w);
  }

 private:
  bool set_tensors(const ConvolutionPlan& plan, bool channels_last) const {
    const cudnnTensorFormat_t format = channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
    const ScalarType dtype = plan.image.dtype();
    const cudnnDataType_t type = dtype == kFloat  ? CUDNN_DATA_FLOAT
                                 : dtype == kHalf ? CUDNN_DATA_HALF
                                                  : CUDNN_DATA_BFLOAT16;
    const auto image = numbers_of(plan.image.sizes(), 2, 1);
    const auto weight = numbers_of(plan.weight.sizes(), 2, 1);
    const auto response = numbers_of(plan.response.sizes(), 2, 1);
    const auto rank = static_cast<int>(image.size());
    return !cudnn_.cudnnSetTensorNdDescriptorEx(image_.get(), format, type, rank, image.data()) &&
           !cudnn_.cudnnSetTensorNdDescriptorEx(response_.get(), format, type, rank,
                                                response.data()) &&
           !cudnn_.cudnnSetFilterNdDescriptor(weight_.get(), type, format, rank, weight.data());
  }

  bool set_convolution(const ConvolutionPlan& plan) const {
    const auto padding = numbers_of(plan.padding, 0, 0);
    const auto stride = numbers_of(plan.stride, 0, 1);
    const auto dilation = numbers_of(plan.dilation, 0, 1);
    return !cudnn_.cudnnSetConvolutionNdDescriptor(
               convolution_.get(), static_cast<int>(stride.size()), padding.data(), stride.data(),
               dilation.data(), CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT) &&
           !cudnn_.cudnnSetConvolutionGroupCount(convolution_.get(),
                                                 static_cast<int>(plan.groups)) &&
           !cudnn_.cudnnSetConvolutionMathType(convolution_.get(), CUDNN_TENSOR_OP_MATH);
  }

  std::optional<std::size_t> ask_workspace(cudnnHandle_t handle, Direction direction) const {
    std::size_t size = 0;
    cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
    if (direction == Direction::ToResponse) {
      status = cudnn_.cudnnGetConvolutionForwardWorkspaceSize(handle, image_.get(), weight_.get(),
                                                              convolution_.get(), response_.get(),
                                                              kToResponse, &size);
    } else if (direction == Direction::ToImage) {
      status = cudnn_.cudnnGetConvolutionBackwardDataWorkspaceSize(
          handle, weight_.get(), response_.get(), convolution_.get(), image_.get(), kToImage,
          &size);
    } else {
      status = cudnn_.cudnnGetConvolutionBackwardFilterWorkspaceSize(
          handle, image_.get(), response_.get(), convolution_.get(), weight_.get(), kToWeight,
          &size);
    }
    return status == CUDNN_STATUS_SUCCESS ? std::optional(size) : std::nullopt;
  }

  const Cudnn& cudnn_ = imported<Cudnn>();
  Descriptor<cudnnTensorStruct> image_ =
      describe(cudnn_.cudnnCreateTensorDescriptor, cudnn_.cudnnDestroyTensorDescriptor);
  Descriptor<cudnnTensorStruct> response_ =
      describe(cudnn_.cudnnCreateTensorDescriptor, cudnn_.cudnnDestroyTensorDescriptor);
  Descriptor<cudnnFilterStruct> weight_ =
      describe(cudnn_.cudnnCreateFilterDescriptor, cudnn_.cudnnDestroyFilterDescriptor);
  Descriptor<cudnnConvolutionStruct> convolution_ =
      describe(cudnn_.cudnnCreateConvolutionDescriptor, cudnn_.cudnnDestroyConvolutionDescriptor);
  std::optional<std::size_t> workspace_bytes_;
};

/// A dimension's taps and steps share a word of the key.
constexpr int kStepBits = 15;

PlanCache::Key key_of(const ConvolutionPlan& plan, bool channels_last) {
  const auto flags = static_cast<std::int64_t>(plan.image.dtype()) << 3 |
                     static_cast<int>(plan.direction) << 1 | (channels_last ? 1 : 0);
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

/// The tensor or a copy, dense in the format and aligned for the widest accesses.
Tensor staged(const Tensor& tensor, bool channels_last) {
  DimVector order;
  for (std::int64_t dim = tensor.dim() - 1; dim > 1; --dim) order.push_back(dim);
  order.insert(channels_last ? 0 : order.size(), 1);
  order.push_back(0);
  const DimVector strides = dense_strides(tensor.sizes(), order);
  if (equivalent_strides(tensor.sizes(), tensor.strides(), strides) &&
      is_aligned(tensor, kVectorBytes / static_cast<int>(tensor.element_size()))) {
    return tensor;
  }
  Tensor copy = allocate_tensor(tensor.sizes(), strides, tensor.dtype(), tensor.device());
  copy_elements(copy, tensor);
  return copy;
}

}  // namespace

bool CudaBackend::convolve_with_cudnn(const ConvolutionPlan& plan) {
  constexpr std::size_t kMostWorkspace = std::size_t{1} << 30;
  if (!suits_cudnn(plan)) return false;
  const Tensor& out = plan.output();
  const bool channels_last = !out.is_contiguous();
  const VendorLease<cudnnContext> handle(
      cuda(), dnn_handles_, make_handle, [&](cudnnHandle_t made) {
        check("cudnnSetStream", imported<Cudnn>().cudnnSetStream(made, cuda().stream(stream())));
      });
  const auto described = plans().get<Described>(key_of(plan, channels_last), [&] {
    return std::make_shared<Described>(handle.get(), plan, channels_last);
  });
  const std::optional<std::size_t> bytes = described->workspace_bytes();
  if (!bytes || *bytes > kMostWorkspace) return false;

  ConvolutionPlan dense = plan;
  for (Tensor* each : {&dense.image, &dense.weight, &dense.response}) {
    if (each != &dense.output()) *each = staged(*each, channels_last);
  }
  if (plan.bias.defined()) copy_elements(out, along_channels(plan.bias, out));
  const Tensor workspace = allocate_tensor(static_cast<std::int64_t>(*bytes), kUInt8, out.device());
  check("cuDNN's convolution", described->run(handle.get(), dense, workspace));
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
