#include "c_api/arguments.h"

#include <complex>
#include <limits>
#include <string>

#include "core/fail.h"

namespace rushlight::c_api {

static_assert(code_of(kBool) == RUSHLIGHT_BOOL && code_of(kComplexDouble) == RUSHLIGHT_COMPLEX128);
static_assert(code_of(kStrided) == RUSHLIGHT_STRIDED &&
              code_of(kSparseCsc) == RUSHLIGHT_SPARSE_CSC);
static_assert(code_of(MemoryFormat::ChannelsLast3d) == RUSHLIGHT_CHANNELS_LAST_3D);

void Argument::refuse(std::string_view given, std::string_view expected) const {
  fail<ValueError>("{}: {} is {}; expected {}", function_, name_, given, expected);
}

void Argument::check_array(bool is_given, std::size_t count, std::size_t element_size) const {
  // Most likely a negative count.
  if (count > std::numeric_limits<std::ptrdiff_t>::max() / element_size) {
    refuse(rushlight::text("given a count of {}", count), "the length of an array");
  }
  if (!is_given && count > 0) refuse("null", rushlight::text("an array of {}", count));
}

template <class Enum>
std::optional<Enum> Argument::enumerator(std::int32_t code, Enum last,
                                         std::string_view type) const {
  if (code == 0) return std::nullopt;
  if (code < 0 || code > code_of(last)) refuse(std::to_string(code), type);
  return static_cast<Enum>(code - 1);
}

const Tensor& Argument::tensor(const RushlightTensor* handle) const {
  if (handle == nullptr) refuse("null", "a tensor");
  if (!handle->tensor.defined()) {
    fail<TypeError>("{}: {} is a number; expected a tensor", function_, name_);
  }
  return handle->tensor;
}

Tensor Argument::tensor_or_undefined(const RushlightTensor* handle) const {
  return handle != nullptr ? tensor(handle) : Tensor();
}

OptionalRef<Tensor> Argument::optional_tensor(const RushlightTensor* handle) const {
  if (handle == nullptr) return std::nullopt;
  return tensor(handle);
}

std::vector<Tensor> Argument::tensors(RushlightTensor* const* handles, std::size_t count) const {
  std::vector<Tensor> list;
  for (const RushlightTensor* handle : array(handles, count)) {
    if (handle == nullptr) refuse(rushlight::text("null at {}", list.size()), "only tensors");
    list.push_back(tensor(handle));
  }
  return list;
}

Operand Argument::operand(const RushlightTensor* handle) const {
  if (handle == nullptr) refuse("null", "a tensor or a number");
  return handle->tensor.defined() ? Operand(handle->tensor) : Operand(handle->number);
}

std::optional<Operand> Argument::optional_operand(const RushlightTensor* handle) const {
  if (handle == nullptr) return std::nullopt;
  return operand(handle);
}

Scalar Argument::scalar(const RushlightScalar& number) const {
  switch (number.dtype) {
    case RUSHLIGHT_BOOL: return number.integer != 0;
    case RUSHLIGHT_INT64: return number.integer;
    case RUSHLIGHT_UINT64: return static_cast<std::uint64_t>(number.integer);
    case RUSHLIGHT_FLOAT64: return number.real;
    case RUSHLIGHT_COMPLEX128: return std::complex(number.real, number.imag);
    default:
      refuse(rushlight::text("a number with the dtype {}", number.dtype),
             "RUSHLIGHT_BOOL, _INT64, _UINT64, _FLOAT64 or _COMPLEX128");
  }
}

std::optional<Scalar> Argument::optional_scalar(const RushlightScalar* number) const {
  if (number == nullptr) return std::nullopt;
  return scalar(*number);
}

OptionalIntArrayRef Argument::optional_array(const std::int64_t* first, std::size_t count) const {
  if (first == nullptr && count == 0) return std::nullopt;
  return array(first, count);
}

std::optional<ArrayRef<double>> Argument::optional_array(const double* first,
                                                         std::size_t count) const {
  if (first == nullptr && count == 0) return std::nullopt;
  return array(first, count);
}

std::string_view Argument::text(const char* characters) const {
  if (characters == nullptr) refuse("null", "text");
  return characters;
}

std::optional<std::string_view> Argument::optional_text(const char* characters) const {
  if (characters == nullptr) return std::nullopt;
  return text(characters);
}

std::optional<Device> Argument::optional_device(const char* name) const {
  if (name == nullptr) return std::nullopt;
  return device(name);
}

ScalarType Argument::dtype(RushlightDType code) const {
  if (code == RUSHLIGHT_NO_DTYPE) refuse("RUSHLIGHT_NO_DTYPE", "a dtype");
  return *optional_dtype(code);
}

std::optional<ScalarType> Argument::optional_dtype(RushlightDType code) const {
  return enumerator(code, kComplexDouble, "a RushlightDType");
}

std::optional<Layout> Argument::optional_layout(RushlightLayout code) const {
  return enumerator(code, kSparseCsc, "a RushlightLayout");
}

std::optional<MemoryFormat> Argument::optional_memory_format(RushlightMemoryFormat code) const {
  return enumerator(code, MemoryFormat::ChannelsLast3d, "a RushlightMemoryFormat");
}

TensorOptions Argument::options(const RushlightOptions* given) const {
  if (given == nullptr) return {};
  return requires_grad(given->requires_grad)
      .dtype(Argument(function_, "options->dtype").optional_dtype(given->dtype))
      .layout(Argument(function_, "options->layout").optional_layout(given->layout))
      .device(optional_device(given->device));
}

OptionalRef<Generator> Argument::optional_generator(const RushlightGenerator* handle) const {
  if (handle == nullptr) return std::nullopt;
  return handle->generator;
}

}  // namespace rushlight::c_api
