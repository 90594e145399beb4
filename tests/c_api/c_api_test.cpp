// The C interface's own functions, and an operator for each type of parameter and result.

#include "rushlight/c_api.h"

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "rushlight/devices.h"
#include "scratch_file.h"

namespace {

using Floats = std::vector<float>;
using Sizes = std::vector<std::int64_t>;

void ok(RushlightStatus status) { EXPECT_EQ(status, RUSHLIGHT_OK) << rushlight_last_error(); }

void expect_failure(RushlightStatus status, RushlightStatus expected, const std::string& message) {
  EXPECT_EQ(status, expected);
  EXPECT_NE(std::string(rushlight_last_error()).find(message), std::string::npos)
      << rushlight_last_error();
}

/// Owns a handle. `&owner` is the place for a result.
template <class Handle, void (*kRelease)(Handle*)>
class Owner {
 public:
  Owner() = default;
  Owner(Owner&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Owner() { kRelease(handle_); }

  Handle** operator&() {
    kRelease(std::exchange(handle_, nullptr));
    return &handle_;
  }
  operator Handle*() const { return handle_; }

 private:
  Handle* handle_ = nullptr;
};
using Tensor = Owner<RushlightTensor, rushlight_tensor_release>;
using List = Owner<RushlightTensorList, rushlight_list_release>;
using Generator = Owner<RushlightGenerator, rushlight_generator_release>;

Tensor make(const Floats& values, const Sizes& sizes, const char* device = "cpu") {
  const RushlightOptions options = {RUSHLIGHT_FLOAT32, RUSHLIGHT_NO_LAYOUT, device, false};
  Tensor tensor;
  ok(rushlight_tensor_from_data(&tensor, values.data(), values.size() * sizeof(float), sizes.data(),
                                sizes.size(), &options));
  return tensor;
}

Floats read(RushlightTensor* tensor) {
  std::int64_t count = 0;
  ok(rushlight_tensor_numel(&count, tensor));
  Floats values(count);
  ok(rushlight_tensor_read(values.data(), count * sizeof(float), RUSHLIGHT_FLOAT32, tensor));
  return values;
}

Floats read(RushlightTensorList* list, std::size_t position) {
  Tensor item;
  ok(rushlight_list_get(&item, list, position));
  return read(item);
}

Sizes sizes_of(RushlightTensor* tensor) {
  std::size_t rank = 0;
  const std::int64_t* sizes = nullptr;
  ok(rushlight_tensor_dim(&rank, tensor));
  ok(rushlight_tensor_sizes(&sizes, tensor));
  return {sizes, sizes + rank};
}

RushlightDType dtype_of(RushlightTensor* tensor) {
  RushlightDType dtype = RUSHLIGHT_NO_DTYPE;
  ok(rushlight_tensor_dtype(&dtype, tensor));
  return dtype;
}

TEST(CApi, EveryFormRunsOnEveryDevice) {
  for (const rushlight::Device device : rushlight::available_devices()) {
    const Tensor x = make({4, 9}, {2}, device.str().c_str());
    const Tensor out = make({}, {0}, device.str().c_str());
    Tensor root;
    ok(rushlight_sqrt(&root, x));
    ok(rushlight_sqrt_out(out, x));
    ok(rushlight_add_(x, root, rushlight_scalar_int(10)));
    EXPECT_EQ(read(out), Floats({2, 3}));
    EXPECT_EQ(read(x), Floats({24, 39}));
    RushlightDeviceName name;
    ok(rushlight_tensor_device(&name, root));
    EXPECT_EQ(name.text, device.str());
  }
}

TEST(CApi, NumbersPromoteByTheirKind) {
  Tensor two, product;
  ok(rushlight_tensor_from_number(&two, rushlight_scalar_float(2)));
  ok(rushlight_mul(&product, make({1, 2}, {2}), two));
  EXPECT_EQ(dtype_of(product), RUSHLIGHT_FLOAT32);
  EXPECT_EQ(read(product), Floats({2, 4}));
  expect_failure(rushlight_clone(&product, two, 0), RUSHLIGHT_TYPE_ERROR,
                 "rushlight_clone: self is a number; expected a tensor");
}

TEST(CApi, ScalarsOfEveryKindComeBackWhole) {
  for (const RushlightScalar given :
       {rushlight_scalar_bool(true), rushlight_scalar_int(INT64_MIN), rushlight_scalar_float(0.1),
        rushlight_scalar_complex(1, -2), RushlightScalar{RUSHLIGHT_UINT64, -1, 0, 0}}) {
    const RushlightOptions options = {given.dtype, RUSHLIGHT_NO_LAYOUT, nullptr, false};
    Tensor tensor;
    RushlightScalar item;
    ok(rushlight_scalar_tensor(&tensor, given, &options));
    ok(rushlight_tensor_item(&item, tensor));
    EXPECT_EQ(std::tie(item.dtype, item.integer, item.real, item.imag),
              std::tie(given.dtype, given.integer, given.real, given.imag));
  }
}

TEST(CApi, DTypesHaveTheirNames) {
  const std::pair<RushlightDType, std::string> names[] = {
      {RUSHLIGHT_UINT8, "uint8"},           {RUSHLIGHT_INT8, "int8"},
      {RUSHLIGHT_INT16, "int16"},           {RUSHLIGHT_INT32, "int32"},
      {RUSHLIGHT_INT64, "int64"},           {RUSHLIGHT_UINT16, "uint16"},
      {RUSHLIGHT_UINT32, "uint32"},         {RUSHLIGHT_UINT64, "uint64"},
      {RUSHLIGHT_FLOAT16, "float16"},       {RUSHLIGHT_BFLOAT16, "bfloat16"},
      {RUSHLIGHT_FLOAT64, "float64"},       {RUSHLIGHT_COMPLEX64, "complex64"},
      {RUSHLIGHT_COMPLEX128, "complex128"}, {RUSHLIGHT_BOOL, "bool"}};
  for (const auto& [dtype, name] : names) {
    Tensor converted;
    ok(rushlight_to(&converted, make({}, {0}), nullptr, dtype, false, false,
                    RUSHLIGHT_NO_MEMORY_FORMAT));
    std::array<char, 80> text;
    ok(rushlight_tensor_to_string(text.data(), text.size(), nullptr, converted));
    EXPECT_EQ(text.data(), "tensor([], dtype=torch." + name + ")");
  }
}

TEST(CApi, NullIsNone) {
  const Tensor x = make({1, 7, 5, 2}, {2, 2});
  const std::int64_t dim = 1;
  Tensor result;
  ok(rushlight_argmax(&result, x, nullptr, false));
  EXPECT_EQ(read(result), Floats({1}));
  ok(rushlight_argmax(&result, x, &dim, false));
  EXPECT_EQ(read(result), Floats({1, 0}));
  ok(rushlight_sum(&result, x, nullptr, 0, false, RUSHLIGHT_NO_DTYPE));
  EXPECT_EQ(read(result), Floats({15}));
  ok(rushlight_sum(&result, x, &dim, 1, true, RUSHLIGHT_INT16));
  EXPECT_EQ(read(result), Floats({8, 7}));
  EXPECT_EQ(sizes_of(result), Sizes({2, 1}));
  EXPECT_EQ(dtype_of(result), RUSHLIGHT_INT16);
  const RushlightScalar most = rushlight_scalar_int(4);
  ok(rushlight_clamp_numbers(&result, x, nullptr, &most));
  EXPECT_EQ(read(result), Floats({1, 4, 4, 2}));
  ok(rushlight_div_rounded(&result, x, make({2}, {}), "floor"));
  EXPECT_EQ(read(result), Floats({0, 3, 2, 1}));
  ok(rushlight_div_rounded(&result, x, make({2}, {}), nullptr));
  EXPECT_EQ(read(result), Floats({0.5, 3.5, 2.5, 1}));
}

TEST(CApi, GivesSeveralResultsListsAndBools) {
  const Tensor x = make({3, 1, 2}, {3});
  Tensor values, indices, joined;
  ok(rushlight_sort(&values, &indices, x, 0, true));
  RushlightTensor* const both[] = {values, indices};
  ok(rushlight_cat(&joined, both, 2, 0));
  List parts;
  std::size_t count = 0;
  ok(rushlight_split(&parts, joined, 4, 0));
  ok(rushlight_list_size(&count, parts));
  EXPECT_EQ(count, 2);
  EXPECT_EQ(read(parts, 0), Floats({3, 2, 1, 0}));
  EXPECT_EQ(read(parts, 1), Floats({2, 1}));
  expect_failure(rushlight_list_get(&joined, parts, 2), RUSHLIGHT_INDEX_ERROR, "position is 2");
  bool same = true;
  ok(rushlight_equal(&same, x, values));
  EXPECT_FALSE(same);
}

TEST(CApi, TakesLayoutsFormatsAndGenerators) {
  Tensor result;
  RushlightLayout layout = RUSHLIGHT_NO_LAYOUT;
  ok(rushlight_to_sparse(&result, make({0, 1}, {1, 2}), RUSHLIGHT_SPARSE_CSR, nullptr, 0, nullptr));
  ok(rushlight_tensor_layout(&layout, result));
  EXPECT_EQ(layout, RUSHLIGHT_SPARSE_CSR);

  const std::int64_t* strides = nullptr;
  ok(rushlight_contiguous(&result, make(Floats(8), {1, 2, 2, 2}), RUSHLIGHT_CHANNELS_LAST));
  ok(rushlight_tensor_strides(&strides, result));
  EXPECT_EQ(Sizes(strides, strides + 4), Sizes({8, 1, 4, 2}));

  const std::int64_t size = 3;
  Generator generator;
  Tensor from_default;
  ok(rushlight_generator_create(&generator, "cpu", 5));
  ok(rushlight_manual_seed(5));
  ok(rushlight_randn(&result, &size, 1, nullptr, generator));
  ok(rushlight_randn(&from_default, &size, 1, nullptr, nullptr));
  EXPECT_EQ(read(result), read(from_default));
}

TEST(CApi, AFailureHasItsStatusAndLeavesTheResult) {
  const Tensor x = make({0, 0, 0, 0}, {2, 2});
  RushlightTensor* result = x;
  const std::int64_t huge = std::int64_t{1} << 50;
  expect_failure(rushlight_matmul(&result, x, make({1}, {1})), RUSHLIGHT_SHAPE_ERROR, "matmul: ");
  expect_failure(rushlight_bitwise_not(&result, x), RUSHLIGHT_NOT_IMPLEMENTED_ERROR, "float32");
  expect_failure(rushlight_index_select(&result, x, 0, make({0}, {1})), RUSHLIGHT_DTYPE_ERROR,
                 "float32");
  expect_failure(rushlight_select(&result, x, 0, 2), RUSHLIGHT_INDEX_ERROR, "select: ");
  expect_failure(rushlight_linalg_inv(&result, x), RUSHLIGHT_LINALG_ERROR, "singular");
  expect_failure(rushlight_zeros(&result, &huge, 1, nullptr), RUSHLIGHT_OUT_OF_MEMORY_ERROR,
                 "bytes");
  expect_failure(rushlight_load(&result, "/no/such.npy"), RUSHLIGHT_FILE_ERROR, "/no/such.npy");
  expect_failure(rushlight_zeros(&result, nullptr, 2, nullptr), RUSHLIGHT_VALUE_ERROR,
                 "rushlight_zeros: size is null; expected an array of 2");
  expect_failure(rushlight_zeros(&result, &huge, -1, nullptr), RUSHLIGHT_VALUE_ERROR, "count");
  expect_failure(rushlight_sum_all(&result, x, 99), RUSHLIGHT_VALUE_ERROR, "dtype is 99");
  expect_failure(rushlight_add(&result, x, x, {}), RUSHLIGHT_VALUE_ERROR, "alpha is a number with");
  EXPECT_EQ(result, x);
}

TEST(CApi, SizesOfMemoryMustBeExact) {
  const std::int64_t size = 3;
  const RushlightOptions options = {RUSHLIGHT_FLOAT32, RUSHLIGHT_NO_LAYOUT, nullptr, false};
  float two[2] = {};
  Tensor result;
  expect_failure(rushlight_tensor_from_data(&result, two, sizeof two, &size, 1, &options),
                 RUSHLIGHT_VALUE_ERROR, "bytes is 8; expected 12, for float32 of shape [3]");
  const Tensor x = make({1, 2, 3}, {3});
  expect_failure(rushlight_tensor_read(two, sizeof two, RUSHLIGHT_FLOAT32, x),
                 RUSHLIGHT_VALUE_ERROR, "expected 12");
  std::array<char, 7> text;
  std::size_t length = 0;
  ok(rushlight_tensor_to_string(text.data(), text.size(), &length, x));
  EXPECT_STREQ(text.data(), "tensor");
  EXPECT_EQ(length, std::string("tensor([1., 2., 3.])").size());
}

TEST(CApiThreads, EachHasItsOwnMessage) {
  rushlight_sinh_(nullptr);
  std::thread([] {
    EXPECT_STREQ(rushlight_last_error(), "");
    rushlight_cosh_(nullptr);
  }).join();
  EXPECT_STREQ(rushlight_last_error(), "rushlight_sinh_: self is null; expected a tensor");
}

TEST(CApi, SharesMemoryUntilTheLastUserIsGone) {
  float memory[] = {1, 2, 3, 4};
  const std::int64_t sizes[] = {2, 2};
  const std::int64_t strides[] = {1, 2};
  int deletions = 0;
  DLManagedTensorVersioned* exported = nullptr;
  {
    Tensor lent;
    ok(rushlight_tensor_from_blob(
        &lent, memory, sizes, strides, 2, nullptr, [](void* count) { ++*static_cast<int*>(count); },
        &deletions));
    ok(rushlight_to_dlpack(&exported, lent));
  }
  {
    Tensor imported, shared;
    ok(rushlight_from_dlpack(&imported, exported));
    ok(rushlight_tensor_share(&shared, imported));
    ok(rushlight_neg_(shared));
    EXPECT_EQ(read(imported), Floats({-1, -3, -2, -4}));
    EXPECT_EQ(memory[1], -2);
    EXPECT_EQ(deletions, 0);
  }
  EXPECT_EQ(deletions, 1);
}

TEST(CApi, IndexesAsPythonDoes) {
  const Tensor x = make({0, 1, 2, 3, 4, 5}, {2, 3});
  const RushlightIndex indices[] = {{RUSHLIGHT_INDEX_INTEGER, -1, 0, 0, nullptr},
                                    {RUSHLIGHT_INDEX_NONE, 0, 0, 0, nullptr},
                                    {RUSHLIGHT_INDEX_SLICE, 0, INT64_MAX, 2, nullptr}};
  Tensor part, nine;
  ok(rushlight_tensor_getitem(&part, x, indices, 3));
  EXPECT_EQ(sizes_of(part), Sizes({1, 2}));
  ok(rushlight_tensor_from_number(&nine, rushlight_scalar_int(9)));
  ok(rushlight_tensor_setitem(x, indices, 3, nine));
  EXPECT_EQ(read(x), Floats({0, 1, 2, 9, 4, 9}));
}

TEST(CApi, Differentiates) {
  const Tensor x = make({3}, {});
  const Tensor unused = make({1}, {});
  ok(rushlight_tensor_set_requires_grad(x, true));
  ok(rushlight_tensor_set_requires_grad(unused, true));
  Tensor square, gradient;
  ok(rushlight_square(&square, x));
  RushlightTensor* const output = square;
  RushlightTensor* const inputs[] = {x, unused};
  List gradients;
  ok(rushlight_autograd_grad(&gradients, &output, 1, inputs, 2, nullptr, true, false, true));
  EXPECT_EQ(read(gradients, 0), Floats({6}));
  ok(rushlight_list_get(&gradient, gradients, 1));
  EXPECT_EQ(static_cast<RushlightTensor*>(gradient), nullptr);

  ok(rushlight_tensor_backward(square, make({2}, {}), false, false));
  ok(rushlight_tensor_grad(&gradient, x));
  EXPECT_EQ(read(gradient), Floats({12}));
  rushlight_set_grad_enabled(false);
  ok(rushlight_sub_(x, gradient, rushlight_scalar_float(0.5)));
  rushlight_set_grad_enabled(true);
  EXPECT_EQ(read(x), Floats({-3}));
}

TEST(CApi, SavesAndLoadsNamedTensors) {
  const ScratchFile file("c.safetensors");
  const Tensor x = make({1, 2}, {2});
  RushlightTensor* const tensors[] = {x};
  const char* name = "weight";
  ok(rushlight_save_dict(&name, tensors, 1, file.path.c_str()));
  List loaded;
  const char* found = nullptr;
  ok(rushlight_load_dict(&loaded, file.path.c_str()));
  ok(rushlight_list_name(&found, loaded, 0));
  EXPECT_STREQ(found, name);
  EXPECT_EQ(read(loaded, 0), Floats({1, 2}));
}

}  // namespace
