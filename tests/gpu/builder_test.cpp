// The builder's language against the host's arithmetic: on each GPU as it is, and on Vulkan with
// the limits of the most modest device.

#include "gpu/builder.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "core/plans/reduce.h"
#include "core/tensors.h"
#include "gpu/backend.h"

// The formulas are meant to shift signed numbers and to compare a number with itself.
// NOLINTBEGIN(bugprone-signed-bitwise,misc-redundant-expression)

namespace rushlight::gpu {
namespace {

constexpr int kThreads = 64;

/// A device's runtime, claiming other limits.
class LimitedRuntime final : public Runtime {
 public:
  LimitedRuntime(Runtime& real, const Limits& limits) : real_(real), limits_(limits) {}

  const Limits& limits() const override { return limits_; }
  std::unique_ptr<Kernel> load(const KernelSource& source) override {
    ++loads;
    return real_.load(source);
  }
  void launch(const Kernel& kernel, Grid grid, std::span<const std::byte> arguments,
              StreamId stream) override {
    for (int axis = 0; axis < 3; ++axis) EXPECT_LE(grid[axis], limits_.max_groups[axis]);
    real_.launch(kernel, grid, arguments, stream);
  }

  std::byte* acquire(std::size_t bytes) override { return real_.acquire(bytes); }
  void release(std::byte* data, std::size_t bytes) noexcept override { real_.release(data, bytes); }
  const DeviceProperties& properties() const override { return real_.properties(); }
  std::int64_t live_handles() const override { return real_.live_handles(); }
  void upload(std::byte* to, const std::byte* from, std::size_t bytes, StreamId stream) override {
    real_.upload(to, from, bytes, stream);
  }
  void download(std::byte* to, const std::byte* from, std::size_t bytes, StreamId stream) override {
    real_.download(to, from, bytes, stream);
  }
  void wait(StreamId stream) override { real_.wait(stream); }
  void wait_for_all() override { real_.wait_for_all(); }
  std::unique_ptr<Signal> make_signal() override { return real_.make_signal(); }

  std::atomic<int> loads = 0;

 private:
  Runtime& real_;
  Limits limits_;
};

/// A kernel that is given as a lambda without captures.
template <class In, class Out, class Body>
struct Inline {
  struct Arguments {
    Argument<const In*> in;
    Argument<Out*> out;
  };
  static int group_size() { return kThreads; }
  static void trace(const Arguments& arguments) { Body()(arguments.in(), arguments.out()); }
};

struct Target {
  const char* name;
  DeviceType type;
  bool modest;
};

class BuilderTest : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    const DeviceType type = GetParam().type;
    if (!is_available(type)) GTEST_SKIP() << unavailable_reason(type);
    Runtime& real = static_cast<GpuBackend&>(backend_for({type, 0})).runtime();
    const Limits modest{.float64 = real.limits().float64,
                        .max_groups = {3, 2, 2},
                        .max_argument_bytes = real.limits().max_argument_bytes};
    auto limited =
        std::make_unique<LimitedRuntime>(real, GetParam().modest ? modest : real.limits());
    runtime_ = limited.get();
    backend_ = std::make_unique<GpuBackend>(Device(type, 0), std::move(limited));
  }
  void TearDown() override {
    if (backend_) backend_->synchronize();
  }

  template <class T>
  Tensor upload(const std::vector<T>& values) {
    Tensor tensor = allocate_tensor(std::ssize(values), dtype_of<T>, backend_->device());
    const auto bytes = std::as_bytes(std::span(values));
    backend_->upload(elements_of(tensor).data, bytes.data(), bytes.size());
    return tensor;
  }

  template <class T>
  std::vector<T> download(const Tensor& tensor) {
    std::vector<T> values(tensor.numel());
    const auto bytes = std::as_writable_bytes(std::span(values));
    backend_->download(bytes.data(), elements_of(tensor).data, bytes.size());
    return values;
  }

  /// Calls `body(input, output)` in each thread, on an output of zeros.
  template <class Out, class In, class Body>
  std::vector<Out> run(const std::vector<In>& input, std::size_t outputs, Body /*body*/,
                       Groups groups = {}) {
    const Tensor in = upload(input);
    const Tensor out = upload(std::vector<Out>(outputs));
    backend_->launch(Inline<In, Out, Body>(), groups,
                     {elements_of(in).data, elements_of(out).data});
    return download<Out>(out);
  }

  /// Checks that `Formula()(a, b)` gives the same array on the device as on the host, for all
  /// pairs.
  template <class T, class Formula>
  void expect_as_on_host(const std::vector<T>& samples, Formula formula) {
    using Results = decltype(formula(T(), T()));
    using Out = typename Results::value_type;
    constexpr std::size_t kCount = std::tuple_size_v<Results>;
    ASSERT_EQ(samples.size(), kThreads);
    const auto body = [](Pointer<const T> in, Pointer<Out> out) {
      const auto results = Formula()(in.load(group_index()), in.load(thread_index()));
      for (std::size_t i = 0; i < kCount; ++i) (out + global_index() * kCount).store(i, results[i]);
    };
    const auto got = run<Out>(samples, kThreads * kThreads * kCount, body, {kThreads});
    auto next = got.begin();
    for (const T a : samples) {
      for (const T b : samples) {
        const Results expected = formula(a, b);
        for (std::size_t i = 0; i < kCount; ++i) {
          ASSERT_EQ(*next++, expected[i]) << "result " << i << " of " << a << " and " << b;
        }
      }
    }
  }

  LimitedRuntime* runtime_ = nullptr;
  std::unique_ptr<GpuBackend> backend_;
};

// The host's side of formulas that are written once for both.
template <class To, class From>
  requires std::is_arithmetic_v<From>
To cast(From x) {
  return static_cast<To>(x);
}
template <class T>
  requires std::is_arithmetic_v<T>
T select(bool mask, T a, T b) {
  return mask ? a : b;
}
std::uint64_t multiply_high(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::uint64_t>(static_cast<__uint128_t>(a) * b >> 64);
}
using gpu::cast;
using gpu::multiply_high;
using gpu::select;

/// The edges of both words, ties for a float, and then numbers of every length.
template <class T>
std::vector<T> integers() {
  std::vector<T> samples;
  for (const int bit : {0, 5, 24, 31, 32, 53, 63}) {
    const std::uint64_t power = std::uint64_t{1} << bit;
    for (const std::uint64_t bits : {power - 1, power, power + 1, 0 - power}) {
      samples.push_back(static_cast<T>(bits));
    }
  }
  for (const std::uint64_t bits : {0x100000100000000ULL, 0x100000100000001ULL}) {
    samples.push_back(static_cast<T>(bits));
  }
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  while (samples.size() < kThreads) {
    const auto bits = static_cast<std::int64_t>(random());
    samples.push_back(static_cast<T>(bits >> random() % 64));
  }
  return samples;
}

std::vector<std::uint32_t> counting(std::size_t count) {
  std::vector<std::uint32_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0U);
  return numbers;
}

TEST_P(BuilderTest, IntegersOf64Bits) {
  expect_as_on_host(integers<std::uint64_t>(), []<class V>(V a, V b) {
    const V divisor = select(b == 0, V(7), b);
    return std::array<V, 17>{a + b,
                             a - b,
                             a * b,
                             -a,
                             a / divisor,
                             a % divisor,
                             a / 8,
                             a % 8,
                             a & ~b,
                             a | b,
                             a ^ b,
                             a << (b & 63),
                             a >> (b & 63),
                             multiply_high(a, b),
                             select(a < b, a, b),
                             select(a >= b, a, b),
                             cast<std::uint64_t>(cast<std::uint32_t>(a))};
  });
}

TEST_P(BuilderTest, SignedIntegers) {
  const auto formula = []<class V>(V a, V b) {
    const V divisor = select((b == 0) | (b == -1), V(-7), b);
    return std::array{cast<std::int64_t>(a / divisor), cast<std::int64_t>(a % divisor),
                      cast<std::int64_t>(a / 4), cast<std::int64_t>(a >> (b & 31)),
                      cast<std::int64_t>(select(a <= b, a, b))};
  };
  expect_as_on_host(integers<std::int32_t>(), formula);
  expect_as_on_host(integers<std::int64_t>(), formula);
}

TEST_P(BuilderTest, LongIntegersRoundOnceToReals) {
  const auto to_float = []<class V>(V a, V b) { return std::array{cast<float>(a ^ b)}; };
  expect_as_on_host(integers<std::int64_t>(), to_float);
  expect_as_on_host(integers<std::uint64_t>(), to_float);
  expect_as_on_host(integers<std::int64_t>(), []<class V>(V a, V b) {
    return std::array{cast<std::int64_t>(cast<float>(a ^ b) * 0.75F)};
  });
  if (!backend_->limits().float64) GTEST_SKIP() << "the device has no float64";
  expect_as_on_host(integers<std::int64_t>(), []<class V>(V a, V b) {
    return std::array{cast<std::int64_t>(cast<double>(a ^ b) * 0.75)};
  });
}

TEST_P(BuilderTest, ZerosAndNansAreNotFoldedAway) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  std::vector<float> samples = {0.0F, -0.0F, kInfinity, -kInfinity, std::nanf(""), 1e-3F, -3.0F};
  samples.resize(kThreads, 1.0F);
  expect_as_on_host(samples, []<class V>(V a, V b) {
    const auto flag = [](auto truth) { return cast<std::int32_t>(select(truth, V(1), V(0))); };
    const V product = a * 0.0F;
    return std::array{flag(V(1) / (a + 0.0F) > 0),
                      flag(V(1) / (V(0) - a) > 0),
                      flag(V(1) / product > 0),
                      flag(product != product),
                      flag(!(a < b)),
                      flag(!(a <= b)),
                      flag(a - a == 0),
                      flag((a + 0x1p23F) - 0x1p23F == a)};
  });
}

TEST_P(BuilderTest, BranchesAndLoopsCarryVariables) {
  const auto collatz = [](Pointer<const std::uint32_t> in, Pointer<std::uint32_t> out) {
    Variable<U32> number(in.load(thread_index()));
    return_if(number == 0);
    Variable<U32> steps;
    loop_while(
        [&] { return number != 1; },
        [&] {
          when(number % 2 == 0, [&] { number = number / 2; }, [&] { number = number * 3 + 1; });
          steps += 1;
        });
    out.store(thread_index(), steps);
  };
  const auto steps = run<std::uint32_t>(counting(kThreads), kThreads, collatz);
  EXPECT_EQ(std::vector(steps.begin(), steps.begin() + 8),
            (std::vector<std::uint32_t>{0, 0, 1, 7, 2, 5, 8, 16}));
  EXPECT_EQ(steps[27], 111U);
}

TEST_P(BuilderTest, GridsOfAnySizeAreCovered) {
  const auto number_groups = [](Pointer<const std::uint32_t> in, Pointer<std::uint32_t> out) {
    const U32 group = (group_index(2) * 5 + group_index(1)) * 7 + group_index(0);
    when(thread_index() == 0, [&] { out.store(group, out.load(group) + in.load(group)); });
  };
  EXPECT_EQ(run<std::uint32_t>(counting(105), 105, number_groups, {7, 5, 3}), counting(105));
}

TEST_P(BuilderTest, NarrowStoresLeaveTheirNeighbours) {
  const auto scatter = [](Pointer<const std::uint8_t> in, Pointer<std::uint8_t> out) {
    const U32 i = thread_index();
    out.store(i * 4 + 1, in.load(i) + 0x100);
    out.store_run((kThreads - 1 - i) * 4 + 2, in.load_run(i & ~1U, 2));
  };
  std::vector<std::uint8_t> bytes(kThreads);
  std::iota(bytes.begin(), bytes.end(), 150);
  std::vector<std::uint8_t> expected;
  for (int i = 0; i < kThreads; ++i) {
    const int pair = (kThreads - 1 - i) & ~1;
    expected.insert(expected.end(), {0, bytes[i], bytes[pair], bytes[pair + 1]});
  }
  EXPECT_EQ(run<std::uint8_t>(bytes, expected.size(), scatter), expected);
}

TEST_P(BuilderTest, SharedMemoryMixesAccessWidths) {
  const auto reverse_runs = [](Pointer<const std::uint32_t> in, Pointer<std::uint32_t> out) {
    const Shared<U32> shared(4 * kThreads);
    const U32 mine = thread_index() * 4;
    shared.store(mine, in.load(mine));
    shared.store(mine + 1, in.load(mine + 1));
    shared.store_run(mine + 2, in.load_run(mine + 2, 2));
    barrier();
    const U32 other = -mine + 4 * (kThreads - 1);  // Its varying part is negative.
    const std::vector<U32> whole = shared.load_run(other, 4);
    out.store_run(mine, std::array{whole[0], shared.load(other + 1),
                                   shared.load_run(other + 2, 2)[0], whole[3]});
  };
  std::vector<std::uint32_t> expected = counting(4 * kThreads);
  for (std::uint32_t& index : expected) index ^= 4 * (kThreads - 1);
  EXPECT_EQ(run<std::uint32_t>(counting(4 * kThreads), expected.size(), reverse_runs), expected);
}

TEST_P(BuilderTest, TeamsOfEverySizeShuffle) {
  const auto team_sums = [](Pointer<const std::uint32_t> in, Pointer<std::uint64_t> out) {
    for (int power = 0; (1 << power) <= kThreads; ++power) {
      U64 sum = cast<std::uint64_t>(in.load(thread_index())) * 0x100000001U;
      for (int mask = 1; mask < 1 << power; mask *= 2)
        sum = sum + shuffle_xor(sum, mask, 1 << power);
      out.store(thread_index() + power * kThreads, sum);
    }
  };
  std::vector<std::uint64_t> expected;
  for (std::uint64_t size = 1; size <= kThreads; size *= 2) {
    for (std::uint64_t i = 0; i < kThreads; ++i) {
      expected.push_back((i / size * size * size + size * (size - 1) / 2) * 0x100000001U);
    }
  }
  EXPECT_EQ(run<std::uint64_t>(counting(kThreads), expected.size(), team_sums), expected);
}

/// Its arguments are too long for any device's push constants.
struct DivideByMany {
  struct Arguments {
    Argument<std::uint32_t*> numbers;
    std::array<Divisor, kThreads> divisors;
  };
  static int group_size() { return kThreads; }
  static void trace(const Arguments& arguments) {
    const Pointer<std::uint32_t> row = arguments.numbers() + thread_index() * kThreads;
    for (int i = 0; i < kThreads; ++i) {
      row.store(i, arguments.divisors[i].divide(row.load(i)).remainder);
    }
  }
};

TEST_P(BuilderTest, DivisorsAreExactInALongArgumentBlock) {
  std::vector<std::uint32_t> samples = integers<std::uint32_t>();
  for (std::uint32_t& sample : samples) sample %= kIndexLimit;
  std::vector<std::uint32_t> dividends;
  std::vector<std::uint32_t> remainders;
  for (const std::uint32_t dividend : samples) {
    for (const std::uint32_t sample : samples) {
      dividends.push_back(dividend);
      remainders.push_back(dividend % (sample + 1));
    }
  }
  const Tensor numbers = upload(dividends);
  DivideByMany::Arguments arguments{elements_of(numbers).data, {}};
  for (int i = 0; i < kThreads; ++i) arguments.divisors[i] = samples[i] + 1;
  backend_->launch(DivideByMany(), {}, arguments);
  EXPECT_EQ(download<std::uint32_t>(numbers), remainders);
}

TEST_P(BuilderTest, ThreadsThatRaceForAKernelLoadItOnce) {
  const auto copy = [](Pointer<const std::uint32_t> in, Pointer<std::uint32_t> out) {
    out.store(thread_index(), in.load(thread_index()));
  };
  std::vector<std::jthread> threads(6);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      EXPECT_EQ(run<std::uint32_t>(counting(kThreads), kThreads, copy), counting(kThreads));
    });
  }
  threads.clear();
  EXPECT_EQ(runtime_->loads, 1);
}

TEST_P(BuilderTest, MistakesInAKernelAreErrorsEveryTime) {
  using In = Pointer<const std::uint32_t>;
  using Out = Pointer<std::uint32_t>;
  const auto escapes_its_branch = [](In in, Out out) {
    U32 value;
    when(thread_index() == 0, [&] { value = in.load(); });
    out.store(0, value);
  };
  const auto shares_too_much = [](In in, Out /*out*/) { Shared<U32>(1 << 20).store(0, in.load()); };
  const auto moves_three = [](In in, Out out) { out.store_run(0, in.load_run(0, 3)); };
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THROW(run<std::uint32_t>(counting(4), 4, escapes_its_branch), Error);
    EXPECT_THROW(run<std::uint32_t>(counting(4), 4, shares_too_much), Error);
    EXPECT_THROW(run<std::uint32_t>(counting(4), 4, moves_three), Error);
  }
  EXPECT_THROW(thread_index(), Error);
}

// The families choose their group size and tiles by the limits.
TEST_P(BuilderTest, TransposesAndSumsWithinTheLimits) {
  constexpr std::int64_t kEdge = 150;
  const Tensor square = upload(counting(kEdge * kEdge));
  const Tensor turned = upload(counting(kEdge * kEdge));
  const Tensor sums = upload(std::vector<std::int64_t>(kEdge));
  backend_->map(kCopyFunction, {.sizes = {kEdge, kEdge},
                                .numel = kEdge * kEdge,
                                .compute = kLong,
                                .operands = {{elements_of(turned)}, {elements_of(square)}},
                                .strides = {1, kEdge, kEdge, 1}});
  backend_->reduce(Reduction::Sum, {.outputs = {elements_of(sums)},
                                    .input = elements_of(turned),
                                    .compute = kLong,
                                    .kept = {{kEdge, 1, 1}},
                                    .reduced = {{kEdge, kEdge, 0}}});
  std::vector<std::int64_t> expected(kEdge);
  for (int row = 0; row < kEdge; ++row) {
    expected[row] = row * kEdge * kEdge + kEdge * (kEdge - 1) / 2;
  }
  EXPECT_EQ(download<std::int64_t>(sums), expected);
}

INSTANTIATE_TEST_SUITE_P(Gpus, BuilderTest,
                         testing::Values(Target{"cuda", kCUDA, false},
                                         Target{"vulkan", kVulkan, false},
                                         Target{"modest_vulkan", kVulkan, true}),
                         [](const auto& instance) { return instance.param.name; });

}  // namespace
}  // namespace rushlight::gpu

// NOLINTEND(bugprone-signed-bitwise,misc-redundant-expression)
