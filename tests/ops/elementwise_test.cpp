// A user's element-wise functions, against the C library and exact values.

#include "rushlight/elementwise.h"

#include <gtest/gtest.h>

#include <cmath>
#include <complex>
#include <thread>

#include "rushlight/profiler.h"
#include "rushlight/rushlight.h"

namespace {

namespace rl = rushlight;
using rl::Tensor;
using rl::math::Signed;
using rl::math::Unsigned;
using Doubles = std::vector<double>;
using Complex = std::complex<double>;

Doubles numbers_in(const Tensor& tensor) { return tensor.detach().to_vector<double>(); }

Tensor slope_of(const Tensor& y, const Tensor& x) {
  return rl::autograd::grad({y}, {x}, {rl::ones_like(y)}, true, true)[0];
}

void expect_close(const Tensor& got, const Doubles& expected, double relative = 1e-6) {
  const Doubles found = numbers_in(got);
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    EXPECT_NEAR(found[i], expected[i], relative * std::abs(expected[i])) << "at " << i;
  }
}

template <class Exception, class Work>
void expect_error(const Work& work, const std::string& message) {
  try {
    work();
    ADD_FAILURE() << "nothing was thrown; expected " << message;
  } catch (const Exception& error) {
    EXPECT_NE(std::string(error.what()).find(message), std::string::npos) << error.what();
  }
}

const rl::Elementwise softplus =
    rl::elementwise("softplus", [](auto x) { return larger(x, 0) + log1p(exp(-abs(x))); });
const rl::Elementwise affine =
    rl::elementwise("affine", [](auto x, auto a, auto b) { return x * a + b; });

class Elementwise : public testing::TestWithParam<rl::Device> {
 protected:
  static Tensor make(const Doubles& numbers, rl::ScalarType dtype = rl::kFloat) {
    return rl::tensor(numbers, rl::kDouble).to(dtype).to(GetParam());
  }
  static Tensor variable(const Doubles& numbers) { return make(numbers).requires_grad_(); }
};

TEST_P(Elementwise, MatchesTheCLibraryWithTwoDerivatives) {
  const Doubles points = {-80, -20, -1, 0.125, 3, 20, 80};
  Doubles value, first, second;
  for (const double x : points) {
    value.push_back(std::log1p(std::exp(x)));
    first.push_back(1 / (1 + std::exp(-x)));
    second.push_back(1 / (2 + 2 * std::cosh(x)));
  }
  for (const auto& [dtype, bound] : {std::pair(rl::kFloat, 1e-6), std::pair(rl::kDouble, 2e-15)}) {
    if (!rl::supports_dtype(GetParam(), dtype)) continue;
    const Tensor x = make(points, dtype).requires_grad_();
    const Tensor y = softplus(x);
    EXPECT_EQ(y.dtype(), dtype);
    EXPECT_EQ(y.grad_fn()->name(), "softplusBackward");
    expect_close(y, value, bound);
    expect_close(slope_of(y, x), first, bound);
    expect_close(slope_of(slope_of(y, x), x), second, bound);
  }
  const Tensor kink = variable({0});
  EXPECT_EQ(numbers_in(slope_of(softplus(kink), kink)), Doubles{0.5});
}

TEST_P(Elementwise, BroadcastsStridedTensorsAndNumbers) {
  const Tensor x = variable({1, 2, 3, 4, 5, 6});
  const Tensor a = variable({10, 0, 100, 0});
  const Tensor b = rl::tensor(0.5).requires_grad_();  // On the host, as a number.
  const Tensor y = affine(x.view({2, 3}).t(), a.slice(0, 0, 4, 2), b);
  EXPECT_EQ(y.strides(), rl::IntArrayRef({1, 3}));
  EXPECT_EQ(numbers_in(y), Doubles({10.5, 400.5, 20.5, 500.5, 30.5, 600.5}));
  y.sum().backward();
  EXPECT_EQ(numbers_in(x.grad()), Doubles({10, 10, 10, 100, 100, 100}));
  EXPECT_EQ(numbers_in(a.grad()), Doubles({6, 0, 15, 0}));
  EXPECT_EQ(numbers_in(b.grad()), Doubles{6});

  const Tensor negated = rl::complex(make({0, 0}), make({1, 2})).conj().imag();
  EXPECT_EQ(numbers_in(affine(2, negated, 1)), Doubles({-1, -3}));
  EXPECT_EQ(numbers_in(affine(make({3})[0], 2, 1)), Doubles{7});
  EXPECT_EQ(affine(make({}).view({0, 1}), make({1, 2}), 1).sizes(), rl::IntArrayRef({0, 2}));
}

TEST_P(Elementwise, ComputesHalfTypesAndIntegersAsFloats) {
  // Neither the number nor the product fits float16.
  const Tensor half = affine(make({2, 2.5}, rl::kHalf), 100000, -199999);
  EXPECT_EQ(half.dtype(), rl::kHalf);
  EXPECT_EQ(numbers_in(half), Doubles({1, 50016}));
  const Tensor mixed = affine(make({1, 2}, rl::kLong), make({1, 0}, rl::kBool), 1);
  EXPECT_EQ(mixed.dtype(), rl::kFloat);
  EXPECT_EQ(numbers_in(mixed), Doubles({2, 1}));
}

TEST_P(Elementwise, IsRecordedOnceForAllNumbersAndShapes) {
  int records = 0;
  const auto scale = rl::elementwise("scale", [&](auto x, auto factor) {
    ++records;
    return x * factor;
  });
  for (int count = 1; count < 70; ++count) {
    EXPECT_EQ(numbers_in(scale(make(Doubles(count, 2)), count)), Doubles(count, 2 * count));
  }
  EXPECT_EQ(records, 1);
}

TEST_P(Elementwise, GivesMasksConstantsAndItsArguments) {
  const Tensor x = variable({-1, 0.5, 2});
  const Tensor mask = rl::elementwise("inside", [](auto v) { return (v > 0) & !(v > 1); })(x);
  EXPECT_EQ(mask.to_vector<bool>(), std::vector({false, true, false}));
  EXPECT_FALSE(mask.requires_grad());
  const Tensor seven = rl::elementwise("seven", []<class V>(V) { return V(7); })(x);
  EXPECT_EQ(numbers_in(seven), Doubles(3, 7));
  EXPECT_EQ(numbers_in(slope_of(seven, x)), Doubles(3, 0));
  const Tensor second = rl::elementwise("second", [](auto, auto v) { return v; })(x, 4);
  EXPECT_EQ(numbers_in(second), Doubles(3, 4));
}

TEST_P(Elementwise, HasIntegerLanes) {
  const auto hash = rl::elementwise<std::int32_t, std::int64_t>("hash", []<class V>(V n) {
    const auto bits = rl::math::bit_cast<Unsigned<V>>(n) * 0x9E3779B9U;
    return rl::math::bit_cast<V>(multiply_high(bits, ~bits) ^ (bits >> 7) / 3) + n / -2;
  });
  const auto expected = []<class U>(U n) {
    using S = std::make_signed_t<U>;
    const U bits = n * 0x9E3779B9U;
    const auto high = static_cast<U>(static_cast<__uint128_t>(bits) * U(~bits) >> 8 * sizeof(U));
    return static_cast<S>((high ^ (bits >> 7) / 3) + static_cast<U>(static_cast<S>(n) / -2));
  };
  for (const std::int32_t n : {0, 7, -5, 2000000000}) {
    EXPECT_EQ(hash(make({1.0 * n}, rl::kInt)).item<std::int32_t>(), expected(std::uint32_t(n)));
    EXPECT_EQ(hash(make({1.0 * n}, rl::kLong)).item<std::int64_t>(), expected(std::uint64_t(n)));
  }
}

TEST_P(Elementwise, CastsBits) {
  const auto next = rl::elementwise("next", []<class V>(V x) {
    return rl::math::bit_cast<V>(rl::math::bit_cast<Unsigned<V>>(x) + 1);
  });
  EXPECT_EQ(numbers_in(next(make({1, -2, 0}))), Doubles({1 + 0x1p-23, -2 - 0x1p-22, 0x1p-149}));
  if (rl::supports_dtype(GetParam(), rl::kDouble)) {
    EXPECT_EQ(numbers_in(next(make({-1}, rl::kDouble))), Doubles{-1 - 0x1p-52});
  }
  const Tensor x = variable({1});
  expect_error<rl::NotImplementedError>([&] { next(x).sum().backward(); },
                                        "next_backward: the slope passes through bit_cast");
}

TEST_P(Elementwise, LooksUpTablesAndSumsPolynomials) {
  const auto pieces = rl::elementwise<float>("pieces", []<class V>(V x) {
    static constexpr float kOffsets[] = {10, 20, 30, 40, 50};
    static constexpr float kTerms[] = {1, 2, 4};
    const V offset = rl::math::lookup<V>(kOffsets, rl::math::convert<Signed<V>>(x));
    return offset + polynomial(x - floor(x), kTerms);
  });
  const Tensor x = variable({0.5, 1, 2.25, 3, 4.5});
  EXPECT_EQ(numbers_in(pieces(x)), Doubles({13, 21, 31.75, 41, 53}));
  EXPECT_EQ(numbers_in(slope_of(pieces(x), x)), Doubles({6, 2, 4, 2, 6}));
}

TEST_P(Elementwise, LoopsForAsLongAsAnElementNeeds) {
  const auto halved = rl::elementwise("halved", []<class V>(V x) {
    const auto [rest, steps] = iterate(
        std::array<V, 2>{x, 0}, [](const auto& state) { return state[0] >= 1; },
        [](const auto& state) { return std::array{state[0] * 0.5, state[1] + 1}; });
    return where_needed(steps > 0, [&, sum = rest + steps] { return sum; }, V(-1));
  });
  EXPECT_EQ(numbers_in(halved(make({0.5, 3}))), Doubles({-1, 2.75}));
  const Tensor x = variable({0.5, 3, 0x1p20});
  EXPECT_EQ(numbers_in(halved(x)), Doubles({-1, 2.75, 21.5}));
  EXPECT_EQ(numbers_in(slope_of(halved(x), x)), Doubles({0, 0.25, 0x1p-21}));
  if (!GetParam().is_cpu()) return;  // A GPU would compile for long, to reach the same error.
  expect_error<rl::NotImplementedError>([&] { halved(make({INFINITY})); },
                                        "halved: a loop is unfinished after 1024 steps");
}

TEST_P(Elementwise, ABranchThatIsNotTakenLeavesNoNanInTheSlope) {
  const auto roots = rl::elementwise(
      "roots", [](auto x) { return sqrt(maximum(0, x)) + select(x > 0, 1, sqrt(-x)); });
  const Tensor x = variable({-4, 16});
  EXPECT_EQ(numbers_in(slope_of(roots(x), x)), Doubles({-0.25, 0.125}));
}

TEST_P(Elementwise, UsesTheSlopesThatItIsGiven) {
  const auto rounded = rl::elementwise(
      "straight_through", [](auto x, auto step) { return round(x / step) * step; },
      []<class V>(V x, V step) { return std::array<V, 2>{1, x * step}; });
  const Tensor x = variable({0.7, 2.6});
  const Tensor step = variable({2, 0.5});
  const Tensor y = rounded(x, step) * 3;
  EXPECT_EQ(numbers_in(y), Doubles({0, 7.5}));
  EXPECT_EQ(numbers_in(slope_of(y, x)), Doubles({3, 3}));
  EXPECT_EQ(numbers_in(slope_of(slope_of(y, step), x)), Doubles({6, 1.5}));
}

TEST_P(Elementwise, TakesComplexNumbers) {
  const auto wave = rl::elementwise<float, std::complex<float>>(
      "wave", [](auto z, auto rate) { return exp(z * rate) / 2; });
  const Complex point(0.5, 0.25), rate(0, 2), gradient(1, -3);
  const auto options = rl::TensorOptions(GetParam()).dtype(rl::kComplexFloat);
  const Tensor z = rl::full({2}, std::conj(point), options).conj().requires_grad_();
  const Tensor y = wave(z, rate);
  y.backward(rl::full({2}, gradient, options));
  const Complex value = std::exp(point * rate) / 2.0;
  EXPECT_LT(std::abs(y[1].item<Complex>() - value), 1e-6);
  EXPECT_LT(std::abs(z.grad()[1].item<Complex>() - gradient * std::conj(value * rate)), 1e-6);
}

TEST_P(Elementwise, FusesWithItsNeighboursUnderCompile) {
  auto compiled = rl::compile([](const Tensor& x) { return affine(x + 1, x, 0.5) * 2; });
  for (const double n : {1, 2, 3}) {
    const Tensor x = variable({n, -n});
    const Tensor y = compiled(x);
    EXPECT_EQ(numbers_in(y), Doubles({2 * n * (n + 1) + 1, 2 * n * (n - 1) + 1}));
    y.sum().backward();
    EXPECT_EQ(numbers_in(x.grad()), Doubles({4 * n + 2, 2 - 4 * n}));
  }
  EXPECT_EQ(compiled.stats().replays, 2);
  compiled(make({1, 2}));
  compiled(make({1, 2}));
  EXPECT_EQ(compiled.stats().steps, 1);
}

TEST_P(Elementwise, KeepsItsNameOutOfKernelsAndEscapesItInTraces) {
  const auto odd = rl::elementwise("*/\n#error \"../\xff", [](auto x) { return x * 3 + 17; });
  const Tensor x = make({1, 2});
  rl::profiler::Profile profile;
  EXPECT_EQ(numbers_in(odd(x)), Doubles({20, 23}));
  EXPECT_NE(chrome_trace(profile.stop()).find(R"("*/\u000a#error \"../\ufffd")"),
            std::string::npos);
}

TEST_P(Elementwise, ServesThreadsAtOnce) {
  const auto twice = rl::elementwise("twice", [](auto x) { return x + x; });
  std::vector<std::jthread> threads;
  for (int count = 1; count < 5; ++count) {
    threads.emplace_back([&, ones = make(Doubles(count, 1)), count] {
      EXPECT_EQ(numbers_in(twice(ones)), Doubles(count, 2));
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, Elementwise, testing::ValuesIn(rl::available_devices()),
                         [](const auto& test) {
                           return std::string(to_string(test.param.type())) +
                                  std::to_string(test.index);
                         });

/// Compares a function with the C library's, and its first two derivatives with differences.
template <class Function>
void check_calculus(const char* name, double point, const Function& function) {
  SCOPED_TRACE(name);
  const long double at = point, step = 1e-5;
  const long double below = function(at - step), middle = function(at), above = function(at + step);
  const Tensor x = rl::tensor({point}, rl::kDouble).requires_grad_();
  const Tensor y = rl::elementwise<double>(name, function)(x);
  const Tensor first = slope_of(y, x);
  expect_close(y, {static_cast<double>(middle)}, 1e-14);
  expect_close(first, {static_cast<double>((above - below) / (2 * step))}, 1e-8);
  EXPECT_NEAR(slope_of(first, x).item<double>(), (above - 2 * middle + below) / step / step, 1e-6);
}

// The rules are the same for every device.
TEST(ElementwiseSlopes, AreThoseOfTheCLibrarysFunctions) {
  using namespace std;
#define CHECK(expression) check_calculus(#expression, 0.375, [](auto x) { return expression; })
  CHECK(exp(x) * exp2(x) - expm1(x));
  CHECK(log(x) / log2(x + 1) + log10(x) * log1p(x));
  CHECK(sin(x) + 2 * cos(x) - tan(x) / sqrt(x));
  CHECK(asin(x) + 2 * acos(x) - atan(x));
  CHECK(sinh(x) + 2 * cosh(x) - tanh(x));
  CHECK(asinh(x) + 2 * acosh(x + 1) - atanh(x));
  CHECK(erf(x) + 2 * erfc(x) - lgamma(x));
  CHECK(atan2(x, 1 - x) + hypot(2 * x, x - 1));
  CHECK(pow(x, 2 * x) + pow(x, 0) + pow(3, x) - pow(-x, 3));
  CHECK(fmod(7 - x, x * x + 1) * copysign(x, -x) + abs(-x) * ceil(x) + trunc(x));
#undef CHECK

  const auto rest = rl::elementwise(
      "rest", [](auto x) { return rsqrt(x) + sigmoid(x) + erf(erfinv(x)) + minimum(x, 2 * x); });
  const Tensor x = rl::tensor({0.25}).requires_grad_();
  expect_close(slope_of(rest(x), x), {-4 + 1 / (2 + 2 * std::cosh(0.25)) + 2});
  const Tensor far = rl::tensor({10.0}).requires_grad_();
  const Tensor flat = rl::elementwise("tanh", [](auto v) { return tanh(v); })(far);
  expect_close(slope_of(flat, far), {std::pow(std::cosh(10), -2)});
}

TEST(ElementwiseErrors, NameTheFunctionAndTheArgument) {
  const Tensor x = rl::ones({2});
  expect_error<rl::TypeError>([&] { affine(x, x); }, "affine: got 2 arguments; expected 3");
  expect_error<rl::TypeError>([&] { affine(1, 2, 3); }, "affine: all arguments are numbers");
  expect_error<rl::ShapeError>([&] { affine(x, 1, rl::ones({3})); },
                               "affine: argument 3 has shape [3]");
  expect_error<rl::NotImplementedError>([&] { affine(x, x.to(rl::kComplexFloat), 1); },
                                        "affine: argument 2");
  expect_error<rl::DeviceError>([&] { affine(x, x.to(rl::kMeta), 1); }, "affine: argument 2");
  expect_error<rl::NotImplementedError>([&] { softplus(x.to_sparse()); }, "argument 1 has layout");
  expect_error<rl::Error>([&] { affine(x, 1e60, 0); }, "affine: ");
  expect_error<rl::Error>([&] { softplus(Tensor()); }, "undefined");
  EXPECT_EQ(softplus(x.to(rl::kMeta)).sizes(), x.sizes());

  const Tensor changed = rl::ones({2}).requires_grad_() * 1;
  const Tensor y = softplus(changed).sum();
  changed.mul_(2);
  EXPECT_THROW(y.backward(), rl::Error);
}

TEST(ElementwiseErrors, ValuesStayInTheirCall) {
  rl::math::Traced<float> kept;
  rl::elementwise<float>("keeps", [&](auto x) { return kept = x; })(rl::ones({1}));
  expect_error<rl::Error>([&] { kept + 1; }, "outside of an element-wise function");
  const auto reuses = rl::elementwise<float>("reuses", [&](auto x) { return x + kept; });
  expect_error<rl::Error>([&] { reuses(rl::ones({1})); }, "reuses: a traced value is left");

  const auto endless = rl::elementwise<float>("endless", [](auto x) {
    for (;;) x = sin(x);
    return x;
  });
  expect_error<rl::NotImplementedError>([&] { endless(rl::ones({1})); }, "more than 32768");
}

}  // namespace
