#include "rushlight/dlpack.h"

#include <algorithm>
#include <memory>
#include <mutex>

#include "core/backend.h"
#include "core/fail.h"
#include "core/modes.h"
#include "core/shapes.h"
#include "core/tensor_impl.h"
#include "io/dlpack_abi.h"
#include "rushlight/binding.h"
#include "rushlight/creation.h"
#include "rushlight/streams.h"

namespace rushlight {
namespace {

using dlpack::TypeCode;

TypeCode code_of(ScalarType dtype) {
  switch (kind_of(dtype)) {
    case NumberKind::Bool: return TypeCode::Bool;
    case NumberKind::Integer: return is_signed(dtype) ? TypeCode::Int : TypeCode::UInt;
    case NumberKind::Floating: return dtype == kBFloat16 ? TypeCode::BFloat : TypeCode::Float;
    default: return TypeCode::Complex;
  }
}

dlpack::DataType data_type_of(ScalarType dtype) {
  return {code_of(dtype), static_cast<std::uint8_t>(8 * element_size(dtype)), 1};
}

ScalarType find_dtype(dlpack::DataType type) {
  for (int index = 0; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<ScalarType>(index);
    if (data_type_of(dtype) == type) return dtype;
  }
  fail<BufferError>("no dtype has DLPack's type code {} with {} bits and {} lanes",
                    static_cast<int>(type.code), static_cast<int>(type.bits), type.lanes);
}

void check_exportable(const Tensor& tensor) {
  if (tensor.layout() != kStrided) {
    fail<BufferError>("the tensor has layout {}; call to_dense() first", tensor.layout());
  }
  if (tensor.requires_grad()) fail<BufferError>("the tensor requires grad; call detach() first");
  if (!tensor.is_cpu() && !tensor.is_cuda()) {
    fail<BufferError>("memory on {} cannot be shared; copy the tensor to the CPU", tensor.device());
  }
  if (tensor.is_conj() || tensor.is_neg()) {
    fail<BufferError>("a lazy view cannot be shared; call {}() first",
                      tensor.is_conj() ? "resolve_conj" : "resolve_neg");
  }
}

template <class Managed>
struct Export {
  /// Nobody else has this tensor, so the sizes and strides that the consumer reads never change.
  Tensor alias;
  Managed managed{};
};

template <class Managed>
Managed* export_tensor(const Tensor& tensor) {
  check_exportable(tensor);
  auto owner = std::make_unique<Export<Managed>>();
  owner->alias = tensor.detach();
  const Tensor& alias = owner->alias;
  detail::pin_address(alias);
  owner->managed.dl_tensor = {
      .data = alias.numel() == 0 ? nullptr : alias.data_ptr(),
      .device = toDLPackDevice(alias.device()),
      .ndim = static_cast<std::int32_t>(alias.dim()),
      .dtype = data_type_of(alias.dtype()),
      .shape = alias.sizes().data(),
      .strides = alias.strides().data(),
      .byte_offset = 0,
  };
  owner->managed.manager_ctx = owner.get();
  owner->managed.deleter = [](Managed* self) {
    delete static_cast<Export<Managed>*>(self->manager_ctx);
  };
  return &owner.release()->managed;
}

IntArrayRef sizes_of(const dlpack::Tensor& source) {
  if (source.ndim < 0 || source.ndim > kMaxRank) {
    fail<BufferError>("the tensor has {} dimensions; expected 0 to {}", source.ndim, kMaxRank);
  }
  if (source.ndim > 0 && source.shape == nullptr) fail<BufferError>("the tensor has no shape");
  return {source.shape, static_cast<std::size_t>(source.ndim)};
}

/// A negative stride is harmless along a dimension that is never stepped along.
DimVector strides_of(const dlpack::Tensor& source, IntArrayRef sizes) {
  if (source.strides == nullptr) return contiguous_strides(sizes);
  const bool is_empty = std::ranges::count(sizes, 0) > 0;
  DimVector strides = IntArrayRef(source.strides, sizes.size());
  for (std::size_t dim = 0; dim < strides.size(); ++dim) {
    if (strides[dim] >= 0) continue;
    if (!is_empty && sizes[dim] > 1) {
      fail<BufferError>(
          "dimension {} has the stride {}; negative strides cannot be shared, so ask for a copy",
          dim, strides[dim]);
    }
    strides[dim] = 1;
  }
  return strides;
}

std::int64_t bytes_reached(IntArrayRef sizes, IntArrayRef strides, ScalarType dtype) {
  try {
    return checked_storage_bytes(sizes, strides, 0, dtype);
  } catch (const ShapeError& error) {
    throw BufferError(error.what());
  }
}

/// Nothing tells whether the memory exists, but it must at least lie within the address space.
void* first_element(const dlpack::Tensor& source, std::int64_t bytes, ScalarType dtype,
                    Device device) {
  if (source.data == nullptr) fail<BufferError>("the tensor has elements but no data");
  std::uintptr_t first = 0, end = 0;
  if (__builtin_add_overflow(reinterpret_cast<std::uintptr_t>(source.data), source.byte_offset,
                             &first) ||
      __builtin_add_overflow(first, bytes, &end)) {
    fail<BufferError>("{} bytes at the offset {} from {} lie beyond all addresses", bytes,
                      source.byte_offset, source.data);
  }
  // A GPU reads a complex number in one piece.
  const std::int64_t alignment = element_size(device.is_cpu() ? to_real(dtype) : dtype);
  if (first % alignment != 0) {
    fail<BufferError>("the data is not aligned to the {} bytes that {} needs", alignment, dtype);
  }
  return static_cast<std::byte*>(source.data) + source.byte_offset;
}

template <class Managed>
void call_deleter(Managed* managed) {
  if (managed->deleter != nullptr) managed->deleter(managed);
}

template <class Managed>
Tensor import_tensor(Managed* managed) {
  const dlpack::Tensor& source = managed->dl_tensor;
  const Device device = fromDLPackDevice(source.device);
  if (device.is_vulkan()) fail<BufferError>("Vulkan memory cannot be shared");
  const ScalarType dtype = find_dtype(source.dtype);
  const IntArrayRef sizes = sizes_of(source);
  const DimVector strides = strides_of(source, sizes);
  const std::int64_t bytes = bytes_reached(sizes, strides, dtype);
  return from_blob(
      bytes == 0 ? nullptr : first_element(source, bytes, dtype, device), sizes, strides,
      [managed](void* /*data*/) { call_deleter(managed); }, TensorOptions(dtype).device(device));
}

}  // namespace

DLManagedTensorVersioned* toDLPackVersioned(const Tensor& tensor, bool is_copy) {
  const detail::ErrorContext context("to_dlpack");
  auto* managed = export_tensor<dlpack::ManagedTensorVersioned>(tensor);
  managed->major_version = kDLPackMajorVersion;
  managed->minor_version = kDLPackMinorVersion;
  managed->flags = (detail::is_read_only(tensor) ? dlpack::kReadOnlyFlag : 0) |
                   (is_copy ? dlpack::kIsCopiedFlag : 0);
  return reinterpret_cast<DLManagedTensorVersioned*>(managed);
}

DLManagedTensor* toDLPack(const Tensor& tensor) {
  const detail::ErrorContext context("to_dlpack");
  if (detail::is_read_only(tensor)) {
    fail<BufferError>("read-only memory can be shared only through DLPack 1.0 or later");
  }
  return reinterpret_cast<DLManagedTensor*>(export_tensor<dlpack::ManagedTensor>(tensor));
}

Tensor fromDLPackVersioned(DLManagedTensorVersioned* source) {
  const detail::ErrorContext context("from_dlpack");
  if (source == nullptr) fail<ValueError>("source is null");
  auto* managed = reinterpret_cast<dlpack::ManagedTensorVersioned*>(source);
  if (managed->major_version != kDLPackMajorVersion) {
    fail<BufferError>("the tensor follows DLPack {}.{}; expected {}.x", managed->major_version,
                      managed->minor_version, kDLPackMajorVersion);
  }
  Tensor tensor = import_tensor(managed);
  if ((managed->flags & dlpack::kReadOnlyFlag) != 0) detail::mark_read_only(tensor);
  return tensor;
}

Tensor fromDLPack(DLManagedTensor* source) {
  const detail::ErrorContext context("from_dlpack");
  if (source == nullptr) fail<ValueError>("source is null");
  return import_tensor(reinterpret_cast<dlpack::ManagedTensor*>(source));
}

void deleteDLPack(DLManagedTensorVersioned* unused) noexcept {
  call_deleter(reinterpret_cast<dlpack::ManagedTensorVersioned*>(unused));
}

void deleteDLPack(DLManagedTensor* unused) noexcept {
  call_deleter(reinterpret_cast<dlpack::ManagedTensor*>(unused));
}

DLPackDevice toDLPackDevice(Device device) {
  if (device.is_meta()) fail<BufferError>("DLPack has no meta device");
  if (device.is_cpu()) return {dlpack::kCpuDevice, 0};
  const int index = device.has_index() ? device.index() : current_device(device.type());
  return {device.is_cuda() ? dlpack::kCudaDevice : dlpack::kVulkanDevice, index};
}

Device fromDLPackDevice(DLPackDevice device) {
  const auto indexed = [&](DeviceType type) {
    if (device.index < 0 || device.index >= kMaxDevices) {
      fail<BufferError>("the index of the {} device is {}; expected 0 to {}", type, device.index,
                        kMaxDevices - 1);
    }
    return Device(type, device.index);
  };
  switch (device.type) {
    case dlpack::kCpuDevice:
    case dlpack::kCudaHostDevice:
    case dlpack::kRocmHostDevice: return kCPU;
    case dlpack::kCudaDevice:
    case dlpack::kCudaManagedDevice: return indexed(kCUDA);
    case dlpack::kVulkanDevice: return indexed(kVulkan);
    default:
      fail<BufferError>("DLPack's device type {} is not the CPU, CUDA or Vulkan", device.type);
  }
}

void share_with_stream(const Tensor& tensor, std::intptr_t stream) {
  const Device device = tensor.device();
  if (!device.is_cuda()) fail<ValueError>("only CUDA has streams to share; got {}", device);
  if (stream <= 0) fail<ValueError>("stream is {}; expected 1, 2 or a stream's address", stream);
  backend_for(device).order_before(stream);
  const Stream current = get_current_stream(device);
  if (stream == kLegacyDefaultStream) return record_stream(tensor, get_default_stream(device));
  if (stream == current.native_handle()) return record_stream(tensor, current);
  // Any other stream may be gone before the tensor. A storage with a loan waits for them all.
  static constinit std::mutex mutex;
  const std::lock_guard lock(mutex);
  Storage& storage = *TensorImpl::of(tensor).storage();
  if (storage.loan() == nullptr) storage.hold(std::make_unique<Storage::Loan>());
}

}  // namespace rushlight
