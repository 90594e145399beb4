// The C++ spelling of the API. What operators compute is tested from Python.

#include <gtest/gtest.h>

#include <cmath>
#include <complex>
#include <sstream>
#include <vector>

#include "rushlight/rushlight.h"

namespace {

namespace rl = rushlight;
using namespace std::complex_literals;
using Floats = std::vector<float>;

TEST(Api, EveryFormRunsOnEveryDevice) {
  for (const rl::Device device : rl::available_devices()) {
    const rl::Tensor x = rl::tensor({4.0, 9.0}, device);
    const rl::Tensor out = rl::empty({0}, x.options());
    EXPECT_EQ(rl::sqrt(x).to_vector<float>(), Floats({2, 3}));
    EXPECT_TRUE(rl::sqrt_out(out, x).is_same(out));
    EXPECT_EQ((1 - 2 * out / out.neg()).to_vector<float>(), Floats({3, 3}));
    x.sqrt_() += 1;
    EXPECT_EQ(x.to_vector<float>(), Floats({3, 4}));
    EXPECT_EQ((3.5 < x).to_vector<bool>(), std::vector({false, true}));
  }
}

TEST(Api, SelectsAndDividesAsATenDoes) {
  const rl::Tensor x = rl::arange(-2, 3);
  const auto values = [](const rl::Tensor& tensor) { return tensor.to_vector<float>(); };
  const rl::Tensor mask = (x < 0) | ~(x < 2);
  EXPECT_EQ(values(x.where(mask, 9)), Floats({-2, -1, 9, 9, 2}));
  EXPECT_EQ(values(rl::where(mask, 9, x)), Floats({9, 9, 0, 1, 9}));
  EXPECT_EQ(values(x.clamp(-1, 1) + x.clamp({}, -x)), Floats({-3, -2, 0, 0, -1}));
  EXPECT_EQ(values(rl::div(x, 2, "floor") * 2 + x % 2), values(x));
  EXPECT_TRUE((x ^= 1).equal(rl::tensor({-1, -2, 1, 0, 3})));
}

TEST(Api, ADimensionIsNotTakenForAFlag) {
  const rl::Tensor x = rl::tensor({{1.0, 3.0}, {1.0, 7.0}});
  EXPECT_EQ(x.var(1).to_vector<float>(), Floats({2, 18}));
#ifdef __clang__
#pragma clang diagnostic ignored "-Wbraced-scalar-init"  // Users write this, as they do for ATen.
#endif
  EXPECT_EQ(rl::var(x, {0}).to_vector<float>(), Floats({0, 8}));
  EXPECT_EQ(std::get<1>(rl::std_mean(x, 0)).to_vector<float>(), Floats({1, 5}));
  EXPECT_EQ(x.var(false).item<float>(), 6);
}

TEST(Api, TakesAndGivesLists) {
  const rl::Tensor x = rl::tensor({1.0, 2.0, 3.0}).requires_grad_();
  const std::vector<rl::Tensor> parts = x.split(2);
  const rl::Tensor joined = rl::cat({parts[1], parts[0], parts[1]});
  EXPECT_EQ(joined.to_vector<float>(), Floats({3, 1, 2, 3}));
  joined.sum().backward();
  EXPECT_EQ(x.grad().to_vector<float>(), Floats({1, 1, 2}));
}

TEST(Api, SolvesAndMultipliesComplexMatrices) {
  for (const rl::Device device : rl::available_devices()) {
    const rl::Tensor a = rl::tensor({{0.0i, 2.0i}, {4.0 + 0i, 0.0i}}).to(device);
    const auto [x, info] = rl::linalg::solve_ex(a, rl::ones({2, 1}, a.options()));
    EXPECT_EQ(info.item<int>(), 0);
    EXPECT_EQ(x[1].item<std::complex<double>>(), -0.5i);
    EXPECT_EQ(rl::addmm(x, a, x, 4, 1i).sum().item(), 1);
    EXPECT_THROW(rl::linalg::solve(a * 0, x), rl::linalg::LinAlgError);
  }
}

TEST(Api, TakesWhatATenTakes) {
  const rl::Tensor x = rl::arange(6).view({2, 3});
  EXPECT_EQ(x.sizes(), rl::IntArrayRef({2, 3}));
  EXPECT_EQ(x.sum(0).sizes(), rl::IntArrayRef({3}));
  EXPECT_EQ(x.sum({0, 1}, true).sizes(), rl::IntArrayRef({1, 1}));
  EXPECT_EQ(x.sum(rl::kDouble).scalar_type(), rl::kFloat64);
  EXPECT_EQ(x.reshape(std::vector<std::int64_t>{3, 2}).size(-1), 2);
  EXPECT_TRUE(x.to("meta").is_meta());
  EXPECT_TRUE(x.to(rl::kMeta, rl::kHalf).is_floating_point());
  EXPECT_TRUE(x.to(rl::dtype(rl::kComplexFloat).device(rl::kMeta)).is_complex());
  EXPECT_TRUE(rl::zeros({}, "meta").is_meta());
  EXPECT_EQ(rl::tensor(std::vector{1, 2, 3}).dtype(), rl::kLong);
}

TEST(Api, AssigningToAnIndexWritesElements) {
  rl::Tensor x = rl::zeros({2, 2});
  x[0] = rl::tensor({1.0, 2.0});
  x[1][1] = 5;
  EXPECT_EQ(x.to_vector<float>(), Floats({1, 2, 0, 5}));
  x = x[1];
  std::ostringstream text;
  text << x << x.sizes() << x.dtype() << x.device();
  EXPECT_EQ(text.str(), "tensor([0., 5.])[2]float32cpu");
}

TEST(Api, FromBlobSharesMemoryUntilTheLastViewDies) {
  float data[6] = {0, 1, 2, 3, 4, 5};
  int deletions = 0;
  rl::Tensor column = rl::from_blob(data, {2, 3}, [&](void*) { ++deletions; }).select(1, 2);
  column.neg_();
  EXPECT_EQ(data[5], -5);
  EXPECT_THROW(column.resize_({100}), rl::Error);
  EXPECT_EQ(deletions, 0);
  column = rl::Tensor();
  EXPECT_EQ(deletions, 1);

  EXPECT_THROW(rl::from_blob(data, {-1}, [&](void*) { ++deletions; }), rl::ShapeError);
  EXPECT_EQ(deletions, 1);
  EXPECT_THROW(rl::from_blob(nullptr, {1}), rl::ValueError);
  EXPECT_THROW(rl::from_blob(reinterpret_cast<char*>(data) + 1, {1}), rl::ValueError);
}

TEST(Api, MistakesAreExceptions) {
  const rl::Tensor undefined;
  EXPECT_THROW(undefined.sizes(), rl::Error);
  EXPECT_THROW(undefined + 1, rl::Error);
  EXPECT_THROW(rl::sinh_out(undefined, rl::ones({1})), rl::Error);
  EXPECT_THROW(rl::ones({1}).size(1), rl::IndexError);
  EXPECT_THROW(rl::ones({1}).data_ptr<double>(), rl::DTypeError);
  EXPECT_THROW(rl::tensor(1i).conj().data_ptr<std::complex<float>>(), rl::Error);
  EXPECT_THROW(rl::tensor(300).item<std::int8_t>(), rl::Error);
  EXPECT_THROW(rl::tensor(1i).item<double>(), rl::Error);
  EXPECT_THROW(rl::tensor({{1, 2}, {3}}), rl::ValueError);
  for (const char* name :
       {"", "gpu", "cuda:", "cuda:-1", "cuda:01", "cuda:1x", "cuda:99999", "CPU"}) {
    EXPECT_THROW(rl::Device{name}, rl::DeviceError) << name;
  }
}

TEST(Generator, ComesBeforeTheOptionsAsInATen) {
  const rl::Generator generator(rl::kCPU, 7);
  const rl::Tensor first = rl::randint(3, 1000, {5}, generator, rl::kInt);
  EXPECT_EQ(generator.get_offset(), 20U);
  rl::manual_seed(7);
  EXPECT_TRUE(rl::equal(rl::randint(3, 1000, {5}, rl::kInt), first));
  EXPECT_TRUE(rl::equal(rl::randn({5}, generator), rl::randn({5})));
}

TEST(Half, RoundsToNearestEvenAndKeepsSpecialValues) {
  EXPECT_EQ(rl::Half(1.0F).bits, 0x3C00);
  EXPECT_EQ(rl::Half(-0.0F).bits, 0x8000);
  EXPECT_EQ(rl::Half(2049.0F), 2048);
  EXPECT_EQ(rl::Half(2051.0F), 2052);
  EXPECT_EQ(rl::Half(65519.0F), 65504);
  EXPECT_EQ(rl::Half(65520.0F), INFINITY);
  EXPECT_EQ(rl::Half(0x1p-25F), 0);
  EXPECT_EQ(rl::Half(0x1.1p-25F), 0x1p-24F);
  EXPECT_TRUE(std::isnan(static_cast<float>(rl::Half(NAN))));
  EXPECT_EQ(rl::BFloat16(257.0F), 256);
  EXPECT_EQ(rl::BFloat16(259.0F), 260);
  EXPECT_TRUE(std::isnan(static_cast<float>(rl::BFloat16(NAN))));
}

}  // namespace
