#include "rushlight/creation.h"

#include <algorithm>

#include "core/backend.h"
#include "core/fail.h"
#include "core/modes.h"
#include "core/shapes.h"
#include "core/tensor_impl.h"
#include "core/tensors.h"
#include "ops/checks.h"
#include "rushlight/binding.h"

namespace rushlight {
namespace {

class DeleterLoan : public Storage::Loan {
 public:
  DeleterLoan(void* data, Deleter deleter) : data_(data), deleter_(std::move(deleter)) {}
  ~DeleterLoan() override { deleter_(data_); }

 private:
  void* data_;
  Deleter deleter_;
};

ScalarType infer_dtype(const std::vector<Scalar>& values) {
  NumberKind kind = values.empty() ? NumberKind::Floating : NumberKind::Bool;
  for (const Scalar& value : values) kind = std::max(kind, value.kind());
  return default_dtype_for(kind);
}

void check_element(const Scalar& value, ScalarType dtype) {
  if (value.kind() == NumberKind::Complex && !is_complex(dtype) && dtype != kBool) {
    fail<TypeError>("the data holds {}; expected real numbers for dtype {}", value, dtype);
  }
  // A floating-point dtype takes any number, if need be as infinity.
  if (kind_of(dtype) == NumberKind::Integer) ops::check_fill_value(value, dtype);
}

void check_strided(const TensorOptions& options) {
  if (options.layout() == kStrided) return;
  fail<NotImplementedError>("layout is {}; expected strided, and then to_sparse()",
                            options.layout());
}

void check_address(const void* data, ScalarType dtype, Device device) {
  if (data == nullptr) fail<ValueError>("the data is null; expected the address of the elements");
  // A GPU loads a complex number whole.
  const std::int64_t alignment = element_size(device.is_cpu() ? to_real(dtype) : dtype);
  if (reinterpret_cast<std::uintptr_t>(data) % alignment != 0) {
    fail<ValueError>("the data is at {}; expected {} elements to be aligned to {} bytes", data,
                     dtype, alignment);
  }
}

}  // namespace

TensorData::TensorData(std::initializer_list<TensorData> rows)
    : sizes_{static_cast<std::int64_t>(rows.size())} {
  if (rows.size() == 0) return;
  const IntArrayRef row_sizes = rows.begin()->sizes();
  sizes_.insert(sizes_.end(), row_sizes.begin(), row_sizes.end());
  for (const TensorData& row : rows) {
    if (row.sizes() != row_sizes) {
      throw ValueError(text("tensor: a row has shape {}; expected that of the first, {}",
                            row.sizes(), row_sizes));
    }
    values_.insert(values_.end(), row.values_.begin(), row.values_.end());
  }
}

TensorData::TensorData(IntArrayRef sizes, std::vector<Scalar> values)
    : sizes_(sizes.vec()), values_(std::move(values)) {
  const detail::ErrorContext context("tensor");
  const std::int64_t numel = checked_numel(sizes);
  if (std::ssize(values_) != numel) {
    fail<ValueError>("there are {} values; expected {} for shape {}", values_.size(), numel, sizes);
  }
}

Tensor tensor(const TensorData& data, const TensorOptions& options) {
  const detail::ErrorContext context("tensor");
  check_strided(options);
  const ScalarType dtype = options.dtype_opt() ? options.dtype() : infer_dtype(data.values());
  const Tensor host = allocate_tensor(data.sizes(), dtype, kCPU);
  auto* element = static_cast<std::byte*>(host.data_ptr());
  for (const Scalar& value : data.values()) {
    check_element(value, dtype);
    value.store(element, dtype);
    element += element_size(dtype);
  }
  return host.to(options.device()).requires_grad_(options.requires_grad());
}

Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, Deleter deleter,
                 const TensorOptions& options) {
  const detail::ErrorContext context("from_blob");
  check_strided(options);
  const Device device = resolve(options.device_opt().value_or(kCPU));
  if (!device.is_cpu() && !device.is_cuda()) {
    fail<DeviceError>("the device is {}; expected cpu or cuda, whose memory has plain addresses",
                      device);
  }
  const ScalarType dtype = options.dtype();
  const std::int64_t bytes = checked_storage_bytes(sizes, strides, 0, dtype);
  if (bytes > 0) check_address(data, dtype, device);

  Tensor result =
      TensorImpl::make(Storage::borrow(device, data, bytes), device, dtype, sizes, strides, 0);
  result.requires_grad_(options.requires_grad());
  // Last, so that an error leaves the memory with the caller.
  if (deleter) {
    TensorImpl::of(result).storage()->hold(std::make_unique<DeleterLoan>(data, std::move(deleter)));
  }
  return result;
}

Tensor from_blob(void* data, IntArrayRef sizes, IntArrayRef strides, const TensorOptions& options) {
  return from_blob(data, sizes, strides, nullptr, options);
}

Tensor from_blob(void* data, IntArrayRef sizes, Deleter deleter, const TensorOptions& options) {
  return from_blob(data, sizes, contiguous_strides(sizes), std::move(deleter), options);
}

Tensor from_blob(void* data, IntArrayRef sizes, const TensorOptions& options) {
  return from_blob(data, sizes, contiguous_strides(sizes), nullptr, options);
}

}  // namespace rushlight
