// Making, describing, reading and indexing tensors, and lists of them.

#include <cstring>
#include <functional>
#include <utility>

#include "c_api/arguments.h"
#include "c_api/status.h"
#include "core/fail.h"
#include "rushlight/c_api.h"
#include "rushlight/rushlight.h"

using namespace rushlight;
using namespace rushlight::c_api;

namespace {

/// The body of a function that tells one fact about a tensor.
template <class T, class Fact>
RushlightStatus describe(const char* function, T* result, RushlightTensor* self, const Fact& fact) {
  const Arguments in(function);
  return guarded([&] { in["result"].target(result) = std::invoke(fact, in["self"].tensor(self)); });
}

void check_memory(const Arguments& in, const void* data, std::size_t bytes,
                  const Tensor& elements) {
  if (std::cmp_not_equal(bytes, elements.nbytes())) {
    in["bytes"].refuse(std::to_string(bytes), text("{}, for {} of shape {}", elements.nbytes(),
                                                   elements.dtype(), elements.sizes()));
  }
  if (data == nullptr && bytes > 0) in["data"].refuse("null", "a pointer");
}

RushlightScalar to_c(const Scalar& number) {
  RushlightScalar converted = {code_of(number.type()), 0, 0, 0};
  if (number.kind() >= NumberKind::Floating) {
    converted.real = number.toComplexDouble().real();
    converted.imag = number.toComplexDouble().imag();
  } else {
    number.store(&converted.integer, kLong);
  }
  return converted;
}

indexing::TensorIndex from_c(const Argument& argument, const RushlightIndex& index) {
  switch (index.kind) {
    case RUSHLIGHT_INDEX_NONE: return indexing::None;
    case RUSHLIGHT_INDEX_ELLIPSIS: return indexing::Ellipsis;
    case RUSHLIGHT_INDEX_INTEGER: return index.start;
    case RUSHLIGHT_INDEX_SLICE: return indexing::Slice(index.start, index.stop, index.step);
    case RUSHLIGHT_INDEX_TENSOR: return argument.tensor(index.tensor);
    default: argument.refuse(text("of the kind {}", index.kind), "a RushlightIndexKind");
  }
}

std::vector<indexing::TensorIndex> from_c(const Argument& argument, const RushlightIndex* indices,
                                          std::size_t count) {
  std::vector<indexing::TensorIndex> converted;
  for (const RushlightIndex& index : argument.array(indices, count)) {
    converted.push_back(from_c(argument, index));
  }
  return converted;
}

void check_position(const char* function, RushlightTensorList* list, std::size_t position) {
  const std::size_t size = Argument(function, "list").target(list).tensors.size();
  if (position >= size) {
    fail<IndexError>("{}: position is {}; expected less than {}", function, position, size);
  }
}

}  // namespace

RushlightStatus rushlight_tensor_from_data(RushlightTensor** result, const void* data, size_t bytes,
                                           const int64_t* sizes, size_t rank,
                                           const RushlightOptions* options) {
  const Arguments in(__func__);
  return guarded([&] {
    Result made(in["result"].target(result));
    const ScalarType dtype = in["options->dtype"].dtype(in["options"].target(options).dtype);
    const TensorOptions wanted = in["options"].options(options);
    if (wanted.layout() != kStrided)
      in["options->layout"].refuse(to_string(wanted.layout()), "strided");
    const IntArrayRef shape = in["sizes"].array(sizes, rank);
    check_memory(in, data, bytes, empty(shape, rushlight::dtype(dtype).device(kMeta)));

    const Tensor host = empty(shape, rushlight::dtype(dtype).device(kCPU));
    if (bytes > 0) std::memcpy(host.data_ptr(), data, bytes);
    made = host.to(wanted.device()).requires_grad_(wanted.requires_grad());
  });
}

RushlightStatus rushlight_tensor_from_blob(RushlightTensor** result, void* data,
                                           const int64_t* sizes, const int64_t* strides,
                                           size_t rank, const RushlightOptions* options,
                                           void (*deleter)(void*), void* context) {
  const Arguments in(__func__);
  return guarded([&] {
    Result made(in["result"].target(result));
    const IntArrayRef shape = in["sizes"].array(sizes, rank);
    const TensorOptions wanted = in["options"].options(options);
    Deleter give_back;
    if (deleter != nullptr) give_back = [=](void* /*data*/) { deleter(context); };
    made = strides != nullptr ? from_blob(data, shape, {strides, rank}, give_back, wanted)
                              : from_blob(data, shape, give_back, wanted);
  });
}

RushlightStatus rushlight_tensor_from_number(RushlightTensor** result, RushlightScalar number) {
  const Arguments in(__func__);
  return guarded([&] {
    RushlightTensor*& place = in["result"].target(result);
    place = new RushlightTensor{{}, in["number"].scalar(number)};
  });
}

RushlightStatus rushlight_tensor_share(RushlightTensor** result, RushlightTensor* self) {
  const Arguments in(__func__);
  return guarded([&] {
    RushlightTensor*& place = in["result"].target(result);
    place = new RushlightTensor(in["self"].target(self));
  });
}

void rushlight_tensor_release(RushlightTensor* self) { delete self; }

RushlightStatus rushlight_tensor_dim(size_t* result, RushlightTensor* self) {
  return describe(__func__, result, self, &Tensor::dim);
}

RushlightStatus rushlight_tensor_numel(int64_t* result, RushlightTensor* self) {
  return describe(__func__, result, self, &Tensor::numel);
}

RushlightStatus rushlight_tensor_sizes(const int64_t** result, RushlightTensor* self) {
  return describe(__func__, result, self, [](const Tensor& x) { return x.sizes().data(); });
}

RushlightStatus rushlight_tensor_strides(const int64_t** result, RushlightTensor* self) {
  return describe(__func__, result, self, [](const Tensor& x) { return x.strides().data(); });
}

RushlightStatus rushlight_tensor_storage_offset(int64_t* result, RushlightTensor* self) {
  return describe(__func__, result, self, &Tensor::storage_offset);
}

RushlightStatus rushlight_tensor_is_contiguous(bool* result, RushlightTensor* self) {
  return describe(__func__, result, self, [](const Tensor& x) { return x.is_contiguous(); });
}

RushlightStatus rushlight_tensor_dtype(RushlightDType* result, RushlightTensor* self) {
  return describe(__func__, result, self, [](const Tensor& x) { return code_of(x.dtype()); });
}

RushlightStatus rushlight_tensor_layout(RushlightLayout* result, RushlightTensor* self) {
  return describe(__func__, result, self, [](const Tensor& x) { return code_of(x.layout()); });
}

RushlightStatus rushlight_tensor_device(RushlightDeviceName* result, RushlightTensor* self) {
  return describe(__func__, result, self, [](const Tensor& x) {
    RushlightDeviceName name = {};
    x.device().str().copy(name.text, sizeof name.text - 1);
    return name;
  });
}

RushlightStatus rushlight_tensor_requires_grad(bool* result, RushlightTensor* self) {
  return describe(__func__, result, self, &Tensor::requires_grad);
}

RushlightStatus rushlight_tensor_data_ptr(void** result, RushlightTensor* self) {
  const Argument argument(__func__, "self");
  return describe(__func__, result, self, [&](const Tensor& x) {
    if (x.is_conj()) argument.refuse("a lazy conjugate", "the result of resolve_conj");
    if (x.is_neg()) argument.refuse("a lazy negative", "the result of resolve_neg");
    return x.data_ptr();
  });
}

RushlightStatus rushlight_tensor_item(RushlightScalar* result, RushlightTensor* self) {
  return describe(__func__, result, self, [](const Tensor& x) { return to_c(x.item()); });
}

RushlightStatus rushlight_tensor_read(void* data, size_t bytes, RushlightDType dtype,
                                      RushlightTensor* self) {
  const Arguments in(__func__);
  return guarded([&] {
    const Tensor source = in["self"].tensor(self).detach();
    const TensorOptions options = in["dtype"].dtype(dtype);
    check_memory(in, data, bytes, empty(source.sizes(), options.device(kMeta)));
    // Apart, since the caller's memory need not be aligned, and must not be written in part.
    const Tensor host = empty(source.sizes(), options.device(kCPU)).copy_(source);
    if (bytes > 0) std::memcpy(data, host.data_ptr(), bytes);
  });
}

RushlightStatus rushlight_tensor_to_string(char* text, size_t capacity, size_t* length,
                                           RushlightTensor* self) {
  const Arguments in(__func__);
  return guarded([&] {
    in["text"].array(text, capacity);
    const std::string whole = to_string(in["self"].tensor(self));
    if (capacity > 0) text[whole.copy(text, capacity - 1)] = '\0';
    if (length != nullptr) *length = whole.size();
  });
}

RushlightStatus rushlight_tensor_getitem(RushlightTensor** result, RushlightTensor* self,
                                         const RushlightIndex* indices, size_t indices_count) {
  const Arguments in(__func__);
  return guarded([&] {
    Result part(in["result"].target(result));
    part = in["self"].tensor(self).index(from_c(in["indices"], indices, indices_count));
  });
}

RushlightStatus rushlight_tensor_setitem(RushlightTensor* self, const RushlightIndex* indices,
                                         size_t indices_count, RushlightTensor* values) {
  const Arguments in(__func__);
  return guarded([&] {
    in["self"].tensor(self).index_put_(from_c(in["indices"], indices, indices_count),
                                       in["values"].operand(values));
  });
}

RushlightStatus rushlight_list_size(size_t* result, RushlightTensorList* list) {
  const Arguments in(__func__);
  return guarded([&] { in["result"].target(result) = in["list"].target(list).tensors.size(); });
}

RushlightStatus rushlight_list_get(RushlightTensor** result, RushlightTensorList* list,
                                   size_t position) {
  const char* function = __func__;
  return guarded([&] {
    Result item(Argument(function, "result").target(result));
    check_position(function, list, position);
    item = list->tensors[position];
  });
}

RushlightStatus rushlight_list_name(const char** result, RushlightTensorList* list,
                                    size_t position) {
  const char* function = __func__;
  return guarded([&] {
    check_position(function, list, position);
    Argument(function, "result").target(result) =
        list->names.empty() ? "" : list->names[position].c_str();
  });
}

void rushlight_list_release(RushlightTensorList* list) { delete list; }
