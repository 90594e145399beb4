// The kernels around the products of residues, on any GPU with float64. The host multiplies the
// planes here; tests/ops/test_large_products.py has the real engine do it.

#include "gpu/kernels/residue_product.h"

#include <gtest/gtest.h>

#include <complex>
#include <limits>

#include "core/tensors.h"
#include "rushlight/rushlight.h"

namespace rushlight::gpu {
namespace {

class HostEngine final : public ResidueEngine {
 public:
  void multiply_unless(const Tensor& refused, const PlaneProducts& planes) override {
    if (is_set(refused)) return;
    const Tensor sums = bmm(lines_of(planes.a), lines_of(planes.b).transpose(1, 2));
    for (int plane = 0; plane < planes.system.planes(); ++plane) {
      const int modulus = planes.system.modulus_of_plane(plane);
      sums[plane].copy_(remainder(sums[plane] + modulus / 2, modulus) - modulus / 2);
    }
    planes.out.copy_(sums.reshape({-1, 8, 4, 2}).transpose(1, 2).reshape(planes.out.sizes()));
    ++accepted;
  }

  void multiply_if(const Tensor& refused, const MatrixProduct& /*product*/) override {
    refusals += is_set(refused) ? 1 : 0;
  }

  int accepted = 0;
  int refusals = 0;

 private:
  static bool is_set(const Tensor& flag) { return flag.any().item().toBool(); }

  /// [plane, line, term], without the swizzle.
  static Tensor lines_of(const Tensor& planes) {
    const std::int64_t lines = planes.size(2);
    const Tensor vectors = planes.to(kCPU).to(kFloat).reshape({-1, 64, kVectorBytes});
    const Tensor places = arange(64);
    const Tensor order = bitwise_xor(places, floor_divide(places, 8));
    return vectors.index_select(1, order)
        .reshape(planes.sizes())
        .transpose(1, 2)
        .reshape({planes.size(0), lines, -1});
  }
};

class ResidueProductTest : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    device_ = Device(device_count(kCUDA) > 0 ? kCUDA : kVulkan, 0);
    if (device_count(device_.type()) == 0 || !supports_dtype(device_, kDouble)) {
      GTEST_SKIP() << "no GPU has float64";
    }
    manual_seed(3);
  }

  static ScalarType dtype() { return static_cast<ScalarType>(GetParam()); }
  static bool is_single() { return to_real(dtype()) == kFloat; }

  /// Integers below 2^bits in each part, evenly spread.
  static Tensor integers(IntArrayRef sizes, int bits) {
    const auto part = [&] { return randint(-(1L << bits), 1L << bits, sizes).to(kDouble); };
    return (is_complex(dtype()) ? complex(part(), part()) : part()).to(dtype());
  }

  Tensor multiply(const Tensor& a, const Tensor& b, const Tensor& bias = {},
                  std::int64_t workspace = kResidueWorkspace) {
    const Tensor out = allocate_tensor({a.size(0), a.size(1), b.size(2)}, dtype(), device_);
    const MatrixProduct product{.out = out,
                                .a = a.to(device_),
                                .b = b.to(device_),
                                .bias = bias.defined() ? bias.to(device_) : bias,
                                .alpha = 2,
                                .beta = bias.defined() ? -3 : 0};
    auto& backend = static_cast<GpuBackend&>(backend_of(out));
    EXPECT_TRUE(multiply_by_residues(backend, engine_, product, workspace));
    return out.to(kCPU);
  }

  /// Exact for the integers here.
  static Tensor wide(const Tensor& x) { return x.to(x.is_complex() ? kComplexDouble : kDouble); }

  Device device_ = kCPU;
  HostEngine engine_;
};

TEST_P(ResidueProductTest, RoundsTheExactResultOnce) {
  const Tensor a = integers({2, 19, 300}, 20);
  const Tensor b = integers({2, 70, 300}, 20).mH();
  const Tensor bias = integers({2, 19, 70}, 44);
  const Tensor expected = 2 * bmm(wide(a), wide(b)) - 3 * wide(bias);
  EXPECT_TRUE(equal(multiply(a, b, bias), expected.to(dtype())));
  EXPECT_EQ(engine_.accepted, 2);
}

TEST_P(ResidueProductTest, KeepsEveryDigitWhereTheRestCancels) {
  const int bits = is_single() ? 23 : 52;
  const Tensor x = integers({1, 5, 150}, bits);
  const Tensor y = integers({1, 150, 6}, bits);
  const Tensor u = integers({1, 5, 4}, 5);
  const Tensor v = integers({1, 4, 6}, 5);
  EXPECT_TRUE(equal(multiply(cat({x, u, -x}, 2), cat({y, v, y}, 1)), 2 * bmm(u, v)));
}

TEST_P(ResidueProductTest, SumsThatReachTheBoundDoNotWrap) {
  // Norms from just above one power of two to just below the next, and a line of zeros.
  Tensor sizes = arange(64, 128).to(dtype()).reshape({1, 64, 1});
  if (is_complex(dtype())) sizes = sizes * Scalar(std::complex<double>(1, -1));
  const Tensor a = cat({sizes, -sizes, sizes * 0}, 1).expand({1, 192, 100}).contiguous();
  EXPECT_TRUE(equal(multiply(a, a.mH()), 2 * bmm(wide(a), wide(a.mH())).to(dtype())));
}

TEST_P(ResidueProductTest, ScalesEachLineByItself) {
  const Tensor scales = exp2(linspace(-45, 45, 7, kDouble) * (is_single() ? 1 : 8)).to(dtype());
  const Tensor a = integers({1, 7, 300}, 7) * scales.reshape({7, 1});
  const Tensor b = integers({1, 300, 7}, 7) * scales;
  EXPECT_TRUE(equal(multiply(a, b), 2 * bmm(wide(a), wide(b)).to(dtype())));
}

TEST_P(ResidueProductTest, CutsWhatTheWorkspaceCannotHold) {
  const Tensor a = integers({1, 130, 200}, 6) * exp2(arange(130) % 5).reshape({130, 1});
  const Tensor b = integers({1, 200, 260}, 6) * exp2(arange(260) % 3);
  const Tensor bias = integers({1, 130, 260}, 6);
  const Tensor expected = 2 * bmm(wide(a), wide(b)) - 3 * wide(bias);
  EXPECT_TRUE(equal(multiply(a, b, bias, 1), expected.to(dtype())));
  EXPECT_EQ(engine_.accepted, 4);
}

TEST_P(ResidueProductTest, RefusesALineThatIsUnevenOrNotFinite) {
  using Limits = std::numeric_limits<double>;
  const Tensor even = integers({1, 20, 300}, 10);
  for (const double entry : {1e5, Limits::infinity(), Limits::quiet_NaN()}) {
    const Tensor odd = even.clone();
    odd[0][19][299].fill_(entry);
    multiply(odd, even.mH());
    multiply(even, odd.mH().contiguous());
  }
  EXPECT_EQ(engine_.refusals, 6);
  EXPECT_EQ(engine_.accepted, 0);
}

INSTANTIATE_TEST_SUITE_P(Each, ResidueProductTest,
                         testing::Values(static_cast<int>(kFloat), static_cast<int>(kComplexFloat),
                                         static_cast<int>(kComplexDouble)));

}  // namespace
}  // namespace rushlight::gpu
