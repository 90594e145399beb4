// NVRTC needs no GPU, so every family is compiled in every dtype wherever the toolkit is installed.

#include <gtest/gtest.h>

#include "core/dtypes.h"
#include "core/matrices.h"
#include "core/plans/assembly.h"
#include "core/plans/cholesky.h"
#include "core/plans/compact.h"
#include "core/plans/cross_entropy.h"
#include "core/plans/ctc.h"
#include "core/plans/fft.h"
#include "core/plans/indexed.h"
#include "core/plans/linear_algebra.h"
#include "core/plans/lu.h"
#include "core/plans/qr.h"
#include "core/plans/random.h"
#include "core/plans/reduce.h"
#include "core/plans/rows.h"
#include "core/plans/scan.h"
#include "core/plans/sort.h"
#include "core/plans/sparse.h"
#include "core/plans/spectral.h"
#include "core/plans/standardize.h"
#include "core/plans/triangular.h"
#include "core/tensors.h"
#include "generated/map_function.h"
#include "gpu/backend.h"
#include "gpu/cuda/compiler.h"
#include "gpu/idle_runtime.h"
#include "gpu/kernels/hermitian.h"

namespace rushlight::gpu {
namespace {

class CompileOnlyRuntime final : public IdleRuntime {
 public:
  CompileOnlyRuntime() : IdleRuntime(Dialect::Cuda) {}

  std::unique_ptr<Kernel> load(const KernelSource& source) override {
    EXPECT_EQ(source.text.find("#include"), std::string::npos);
    EXPECT_FALSE(cuda::compile(source.text, 90).empty());
    ++compiled;
    return IdleRuntime::load(source);
  }

  int compiled = 0;
};

class NvrtcTest : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (!cuda::compiler_problem().empty()) GTEST_SKIP() << cuda::compiler_problem();
  }

  static ScalarType dtype() { return static_cast<ScalarType>(GetParam()); }
  static MapOperand memory(ScalarType type) { return {{nullptr, type}}; }
  int compiled() const { return static_cast<CompileOnlyRuntime&>(backend_.runtime()).compiled; }

  /// A contiguous map of the dtype under test.
  static MapPlan contiguous(ScalarType output, std::size_t inputs) {
    MapPlan plan;
    plan.sizes = {1000};
    plan.numel = 1000;
    plan.compute = compute_dtype(dtype());
    plan.operands = {memory(output)};
    plan.operands.resize(1 + inputs, memory(dtype()));
    plan.strides.resize(1 + inputs, 1);
    return plan;
  }

  GpuBackend backend_{kCPU, std::make_unique<CompileOnlyRuntime>()};
};

// A narrower dtype differs from its compute dtype only as its copies do.
TEST_P(NvrtcTest, MapFunctions) {
  int expected = 0;
  for (std::size_t index = 1; index < kMapFunctionCount; ++index) {
    const auto function = static_cast<MapFunction>(index);
    const MapSignature& signature = kMapSignatures[index];
    if (dtype() != compute_dtype(dtype()) && function != MapFunction::Mul) continue;
    if (!signature.computes.contains(compute_dtype(dtype()))) continue;
    backend_.map(function, contiguous(dtype(), signature.inputs));
    ++expected;
  }
  EXPECT_EQ(compiled(), expected);
}

TEST_P(NvrtcTest, NormsByEachRoute) {
  if (!is_floating_point(dtype())) return;
  alignas(16) static std::byte memory[16];
  const NormShape shapes[] = {{.samples = 9, .length = 768, .weighs_positions = true},
                              {.slices = 9, .channels = 3, .length = 4001},
                              {.samples = 2, .slices = 99, .channels = 8, .group = 4}};
  for (const NormShape& shape : shapes) {
    NormPlan plan{.shape = shape, .input = {memory, dtype()}, .output = memory};
    plan.parameter_dtype = plan.running_dtype = dtype();
    plan.mean = plan.rstd = plan.weight = plan.running_mean = plan.running_variance = memory;
    backend_.standardize(plan);
    plan.running_mean = plan.running_variance = nullptr;
    plan.gradient = plan.weight_gradient = memory;
    backend_.standardize(plan);
  }
  // Rows take one kernel forward and two backward, the others two each way, and all share two.
  EXPECT_EQ(compiled(), 3 + 4 + 4 + 2);
}

TEST_P(NvrtcTest, CopiesInEachLayout) {
  const ScalarType other = dtype() == kComplexFloat ? kBool : kComplexFloat;
  backend_.map(MapFunction::Copy, contiguous(other, 1));

  const Scalar one = 1;
  MapPlan fill = contiguous(dtype(), 1);
  fill.operands[1] = {{nullptr, fill.compute}, MapOperand::Source::Constant, &one};
  fill.strides = {3, 0};
  backend_.map(MapFunction::Copy, fill);

  backend_.map(MapFunction::Copy, {.sizes = {40, 40},
                                   .numel = 1600,
                                   .compute = other == kBool ? kInt : other,
                                   .operands = {memory(dtype()), memory(other)},
                                   .strides = {1, 40, 40, 1}});
  EXPECT_EQ(compiled(), 3);
}

TEST_P(NvrtcTest, AssemblyOfATriangleAndOfManyPieces) {
  const AssemblyPlan::Piece triangle{nullptr, nullptr, 0, 9, {{3, 1, 1, 1}, {3, 3, 3, -1}}};
  const std::vector<AssemblyPlan::Piece> runs(20, {nullptr, nullptr, 0, 16, {{16, 1, 1, 0}}});
  backend_.assemble({triangle, element_size(dtype()), {}});
  backend_.assemble({runs, element_size(dtype()), {}});
  EXPECT_EQ(compiled(), 2);
}

TEST_P(NvrtcTest, MatrixTimesVector) {
  const Tensor out = allocate_tensor({1, 3, 1}, dtype(), kCPU);
  backend_.matrix_product({.out = out,
                           .a = allocate_tensor({1, 3, 256}, dtype(), kCPU),
                           .b = allocate_tensor({1, 256, 1}, dtype(), kCPU),
                           .bias = out,
                           .beta = 1});
  EXPECT_EQ(compiled(), 1);
}

TEST_P(NvrtcTest, SumsAlongRowsAndColumns) {
  const ScalarType result = kind_of(dtype()) < NumberKind::Floating ? kLong : dtype();
  ReducePlan plan{.outputs = {memory(result)},
                  .input = memory(dtype()),
                  .compute = compute_dtype(result),
                  .kept = {{64, 64, 1}},
                  .reduced = {{64, 1, 0}}};
  backend_.reduce(Reduction::Sum, plan);
  const int for_rows = compiled();
  std::swap(plan.kept[0].input_stride, plan.reduced[0].input_stride);
  backend_.reduce(Reduction::Sum, plan);
  EXPECT_EQ(for_rows, 1);
  EXPECT_EQ(compiled(), dtype() == kComplexDouble ? 1 : 2);  // Its elements are whole vectors.
}

TEST_P(NvrtcTest, GathersAndScatters) {
  const Tensor index = allocate_tensor({100000}, kLong, kCPU);
  const Tensor values = allocate_tensor({100000}, dtype(), kCPU);
  const Selection selection = {index.sizes(), {Selection::kNone}, {{&index, 1, 0}}, {}};
  backend_.gather({values, values, selection});
  // One fits a window in shared memory.
  for (const std::int64_t size : {10, 1000000}) {
    const int before = compiled();
    backend_.scatter({allocate_tensor({size}, dtype(), kCPU), selection, values,
                      dtype() == kBool ? Combine::Max : Combine::Sum});
    EXPECT_GT(compiled(), before);
  }
}

TEST_P(NvrtcTest, Compaction) {
  const Tensor mask = allocate_tensor({10000}, kBool, kCPU);
  Tensor packed = allocate_tensor({10000}, dtype(), kCPU);
  backend_.compact({CompactPlan::Job::Pack, mask, allocate_twin(packed), packed});
  EXPECT_EQ(compiled(), 2);
}

class NvrtcRealTest : public NvrtcTest {};

TEST_P(NvrtcRealTest, EveryReducer) {
  const ReducePlan plan{.outputs = {memory(dtype()), memory(kLong)},
                        .input = memory(dtype()),
                        .compute = compute_dtype(dtype()),
                        .reduced = {{64, 1, 0}}};
  const int count = static_cast<int>(Reduction::LogSumExp) + 1;
  for (int i = 0; i < count; ++i) backend_.reduce(static_cast<Reduction>(i), plan);
  EXPECT_EQ(compiled(), count);
}

TEST_P(NvrtcRealTest, RandomNumbers) {
  for (const Distribution distribution :
       {Distribution::Uniform, Distribution::Normal, Distribution::Exponential,
        Distribution::Cauchy, Distribution::Bernoulli, Distribution::Integers}) {
    backend_.random({.law = {distribution}, .output = memory(dtype()), .numel = 9});
  }
  EXPECT_EQ(compiled(), 6);
}

TEST_P(NvrtcRealTest, SortsAndSearches) {
  using Wanted = SortPlan::Wanted;
  const Elements any = memory(dtype());
  std::byte indices{};
  // In passes; by selection and then in a tile; and the two that pick from a sorted row.
  for (SortPlan plan : {SortPlan{.count = 9000}, SortPlan{.count = 5},
                        SortPlan{.wanted = Wanted::Median}, SortPlan{.wanted = Wanted::Mode}}) {
    const int before = compiled();
    plan.input = any;
    plan.length = 9000;
    plan.indices = &indices;
    backend_.sort(plan);
    EXPECT_GT(compiled(), before);
  }
  backend_.search({SearchPlan::Answer::Bin, memory(kInt), any, any, 1, 10, 10});
}

TEST_P(NvrtcRealTest, Scans) {
  for (const Lines& lines : {Lines{3, 100, 1}, Lines{1, 1 << 20, 3}}) {
    backend_.scan({Scan::Sum, lines, memory(dtype()), memory(dtype())});
  }
  const Elements any = memory(dtype());
  backend_.scan({Scan::Max, {3, 100, 1}, any, any, false, nullptr, any.data});
  backend_.scan({Scan::Recurrence, {3, 100, 1}, any, any, true, any.data, any.data});
  EXPECT_EQ(compiled(), 6);
}

TEST_P(NvrtcRealTest, Rows) {
  const Elements any = memory(dtype());
  for (const Lines& lines : {Lines{3, 1001, 1}, Lines{1, 1 << 20, 3}}) {
    backend_.normalize_rows({RowFunction::Softmax, lines, any, any});
  }
  backend_.normalize_rows({RowFunction::LogSoftmaxBackward, {3, 100, 1}, any, any, any.data});
  EXPECT_EQ(compiled(), 4);
}

TEST_P(NvrtcRealTest, LossesOfClasses) {
  std::byte slope{};
  for (std::byte* slopes : std::array<std::byte*, 2>{nullptr, &slope}) {
    CrossEntropyPlan plan = {.lines = {3, 1001, 1}, .scores = memory(dtype()), .slopes = slopes};
    plan.smoothing = 0.1;
    plan.weights = &slope;
    backend_.cross_entropy(plan);
  }
  const Tensor any = allocate_tensor({3, 2, 5}, compute_dtype(dtype()), kCPU);
  for (const Tensor& losses : {any, Tensor()}) backend_.align_labels({any, any, any, any, losses});
  EXPECT_EQ(compiled(), 4);
}

class NvrtcMatrixTest : public NvrtcTest {
 protected:
  static Tensor matrices(std::int64_t rows, std::int64_t columns) {
    return allocate_tensor({3, rows, columns}, dtype(), kCPU);
  }
};

TEST_P(NvrtcMatrixTest, SmallAndLargeProducts) {
  for (const std::int64_t n : {7, 1024}) {
    const Tensor square = matrices(n, n);
    backend_.matrix_product({.out = square, .a = square, .b = square, .bias = square, .beta = 1});
  }
  EXPECT_EQ(compiled(), 2);
}

TEST_P(NvrtcMatrixTest, ManySmallProducts) {
  const Tensor a = allocate_tensor({30000, 3, 3}, dtype(), kCPU);
  backend_.matrix_product({.out = a, .a = a, .b = transposed(a), .bias = {}});
  EXPECT_EQ(compiled(), 1);
}

TEST_P(NvrtcMatrixTest, EliminatesInAThreadInATeamAndInBlocks) {
  const Tensor info = allocate_tensor({3}, kInt, kCPU);
  const auto expect_kernels = [&](const LuPlan& plan) {
    const int before = compiled();
    backend_.factor_lu(plan);
    EXPECT_GT(compiled(), before);
  };
  const auto factors = [&](std::int64_t rows, std::int64_t columns) {
    return LuPlan{.goal = LuGoal::Factors,
                  .a = matrices(rows, columns),
                  .info = info,
                  .factors = transposed(matrices(columns, rows)),
                  .pivots = allocate_tensor({3, columns}, kInt, kCPU)};
  };
  const auto determinants = [&](std::int64_t n) {
    return LuPlan{.goal = LuGoal::Determinant,
                  .a = matrices(n, n),
                  .determinant = allocate_tensor({3}, dtype(), kCPU)};
  };
  for (const std::int64_t n : {3, 12}) {
    const Tensor a = matrices(n, n);
    const Tensor b = matrices(n, 2);
    expect_kernels({.goal = LuGoal::Solution, .a = a, .info = info, .x = b, .b = b});
    expect_kernels({.goal = LuGoal::Inverse, .a = a, .info = info, .x = transposed(a)});
    expect_kernels(factors(n, n));
    expect_kernels(determinants(n));
  }
  expect_kernels(determinants(200));
  expect_kernels(factors(10000, 1));
}

TEST_P(NvrtcMatrixTest, QrInAThreadInATeamAndAcrossSubgroups) {
  for (const std::int64_t m : {3, 12, 600}) {
    const Tensor a = transposed(matrices(2, m));
    backend_.factor_qr({.a = a, .factors = {}, .tau = {}, .q = a, .r = matrices(2, 2)});
  }
  const Tensor c = matrices(12, 2);
  backend_.apply_reflectors({c, c, allocate_tensor({3, 2}, dtype(), kCPU), c});
  EXPECT_EQ(compiled(), 4);
}

TEST_P(NvrtcMatrixTest, SparseProducts) {
  const Tensor dense = allocate_tensor({4, 8}, dtype(), kCPU);
  const Tensor values = allocate_tensor({10000}, dtype(), kCPU);
  const Tensor indices = allocate_tensor({10000}, kLong, kCPU);
  for (const Tensor& side : {dense, allocate_tensor({4, 1}, dtype(), kCPU)}) {
    backend_.sparse_product({side, {allocate_tensor({5}, kLong, kCPU), indices, values}, side});
  }
  backend_.sampled_product({values, dense, dense, indices, indices});
  EXPECT_EQ(compiled(), 6);
}

TEST_P(NvrtcMatrixTest, EigenvaluesAndSingularValuesOnEachRoute) {
  for (const std::int64_t n : {3, 12, 200}) {
    const int before = compiled();
    const Tensor values = allocate_tensor({3, n}, to_real(dtype()), kCPU);
    const Tensor square = allocate_tensor({3, n, n}, {n * n, 1, n}, dtype(), kCPU);
    backend_.eigh({values, n == 12 ? Tensor() : square, square});
    backend_.svd({values, square, square, square});
    EXPECT_GT(compiled(), before);
  }
}

TEST_P(NvrtcMatrixTest, SubstitutesInAThreadByRowsAndByColumns) {
  for (const auto& [batch, n, k] : {std::tuple(300, 3, 2), {3, 12, 1}, {3, 60, 3}, {3, 30, 30}}) {
    const Tensor x = allocate_tensor({batch, n, k}, dtype(), kCPU);
    backend_.solve_triangular({x, allocate_tensor({batch, n, n}, dtype(), kCPU), x});
  }
  EXPECT_EQ(compiled(), 4);
}

TEST_P(NvrtcMatrixTest, CholeskyInAThreadInATeamAndInBlocks) {
  for (const auto& [batch, n] : {std::pair(300, 3), {3, 12}, {3, 130}}) {
    const int before = compiled();
    backend_.factor_cholesky({allocate_tensor({batch, n, n}, {n * n, 1, n}, dtype(), kCPU),
                              allocate_tensor({batch}, kInt, kCPU),
                              allocate_tensor({batch, n, n}, dtype(), kCPU)});
    EXPECT_GT(compiled(), before);
  }
}

// One pass, a convolution, and a long line with its conversion; from real numbers or to them.
TEST_P(NvrtcMatrixTest, FourierTransforms) {
  for (const std::int64_t n : {11, 34, 20000}) {
    const int before = compiled();
    const Tensor real = allocate_tensor(n, to_real(dtype()), kCPU);
    const Tensor spectrum = allocate_tensor(n, to_complex(dtype()), kCPU);
    if (is_complex(dtype())) {
      const Tensor half = restride(spectrum, n / 2 + 1, 1, 0);
      backend_.fft({.kind = FftKind::HalfToReal, .output = real, .input = half});
      hermitian_part(backend_, half, n, false, 1);
    } else {
      backend_.fft({.kind = FftKind::RealToComplex, .output = spectrum, .input = real});
    }
    EXPECT_GT(compiled(), before);
  }
}

std::string dtype_name(const testing::TestParamInfo<int>& instance) {
  return std::string(to_string(static_cast<ScalarType>(instance.param)));
}

template <class... DTypes>
auto dtypes(DTypes... each) {
  return testing::Values(static_cast<int>(each)...);
}

INSTANTIATE_TEST_SUITE_P(Each, NvrtcTest, testing::Range(0, kDTypeCount), dtype_name);
INSTANTIATE_TEST_SUITE_P(Each, NvrtcRealTest, dtypes(kHalf, kBFloat16, kFloat, kDouble),
                         dtype_name);
INSTANTIATE_TEST_SUITE_P(Each, NvrtcMatrixTest,
                         dtypes(kFloat, kDouble, kComplexFloat, kComplexDouble), dtype_name);

}  // namespace
}  // namespace rushlight::gpu
