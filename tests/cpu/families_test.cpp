// One use of each vector kernel, for builds without Python, such as that for another processor.
// Sizes are odd, so that both whole vectors and tails are met.

#include <gtest/gtest.h>
#include <rushlight/rushlight.h>

#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

namespace rushlight {
namespace {

constexpr std::int64_t kLength = 37;

/// Exact in every floating-point dtype, in no order, and all different within 101 positions.
double term(std::int64_t position) { return static_cast<double>(position * 29 % 101 - 50) / 16; }

class CpuFamilies : public testing::TestWithParam<ScalarType> {
 protected:
  /// `term` of each element's position.
  static Tensor terms(IntArrayRef sizes) {
    const Tensor values = empty(sizes, kDouble);
    for (std::int64_t i = 0; i < values.numel(); ++i) values.data_ptr<double>()[i] = term(i);
    return values.to(GetParam());
  }

  template <class Expected>
  static void expect_elements(const Tensor& result, const Expected& expected) {
    const Tensor wide = result.to(kComplexDouble).contiguous();
    const double tolerance = GetParam() == kFloat ? 1e-4 : 1e-12;
    for (std::int64_t i = 0; i < wide.numel(); ++i) {
      const std::complex<double> wanted = expected(i);
      const std::complex<double> found = wide.data_ptr<std::complex<double>>()[i];
      ASSERT_LE(std::abs(found - wanted), tolerance * (1 + std::abs(wanted))) << "at " << i;
    }
  }

  static auto sum_below(std::int64_t end, const auto& summand) {
    decltype(summand(0)) total = 0;
    for (std::int64_t i = 0; i < end; ++i) total += summand(i);
    return total;
  }
};

TEST_P(CpuFamilies, MapsConversionsAndTransposes) {
  const Tensor x = terms({kLength});
  expect_elements(x.sinh(), [](auto i) { return std::sinh(term(i)); });
  expect_elements((x * 1000).sin(), [](auto i) { return std::sin(term(i) * 1000); });
  expect_elements(x.erf(), [](auto i) { return std::erf(term(i)); });
  expect_elements(x.round(), [](auto i) { return std::nearbyint(term(i)); });
  expect_elements(x.gt(0), [](auto i) { return term(i) > 0; });
  expect_elements(x.to(kChar).abs(), [](auto i) { return std::abs(std::trunc(term(i))); });
  expect_elements(x.to(kHalf), term);
  expect_elements(x.to(kBFloat16), term);
  expect_elements(complex(x, x).sqrt(),
                  [](auto i) { return std::sqrt(std::complex(term(i), term(i))); });
  expect_elements(terms({kLength, kLength}).t().contiguous(),
                  [](auto i) { return term(i % kLength * kLength + i / kLength); });
}

TEST_P(CpuFamilies, ReductionsScansRowsAndSorts) {
  const Tensor x = terms({kLength});
  const double exponentials = sum_below(kLength, [](auto i) { return std::exp(term(i)); });
  expect_elements(x.logsumexp(0), [&](auto) { return std::log(exponentials); });
  expect_elements(x.softmax(0), [&](auto i) { return std::exp(term(i)) / exponentials; });
  expect_elements(x.cumsum(0), [](auto i) { return sum_below(i + 1, term); });
  expect_elements(terms({3, kLength}).sum(0),
                  [](auto i) { return term(i) + term(i + kLength) + term(i + 2 * kLength); });
  expect_elements(std::get<0>(terms({101}).sort()), [](auto i) { return (i - 50) / 16.0; });
  expect_elements(terms({101}).argmax(), [](auto) { return 94; });

  const double mean = sum_below(kLength, term) / kLength;
  const double squares = sum_below(kLength, [&](auto i) { return std::pow(term(i) - mean, 2); });
  expect_elements(layer_norm(x, {kLength}),
                  [&](auto i) { return (term(i) - mean) / std::sqrt(squares / kLength + 1e-5); });
}

TEST_P(CpuFamilies, ProductsAndTransforms) {
  for (const std::int64_t n : {3, 19, 67}) {
    const Tensor a = terms({n, n});
    const auto squared = [n](auto i) {
      return sum_below(n, [&](auto k) { return term(i / n % n * n + k) * term(k * n + i % n); });
    };
    expect_elements(matmul(a.repeat({9, 1, 1}), a.repeat({9, 1, 1})), squared);
    expect_elements(matmul(a[0], a), squared);
    expect_elements(matmul(a.to_sparse_csr(), a), squared);
  }
  expect_elements(conv1d(terms({1, 1, kLength}), terms({1, 1, 3})), [](auto i) {
    return sum_below(3, [&](auto k) { return term(i + k) * term(k); });
  });
  expect_elements(avg_pool1d(terms({1, kLength}), 2),
                  [](auto i) { return (term(2 * i) + term(2 * i + 1)) / 2; });
  for (const std::int64_t n : {kLength, std::int64_t{120}}) {
    expect_elements(fft::fft(terms({n})), [n](auto i) {
      const double step = -2 * std::numbers::pi / static_cast<double>(n);
      return sum_below(n, [&](auto k) { return term(k) * std::polar(1.0, step * (i * k % n)); });
    });
  }
}

TEST_P(CpuFamilies, FactorisationsGiveBackTheirMatrices) {
  for (const std::int64_t n : {5, 41}) {
    const Tensor a = terms({9, n, n});
    const auto [q, r] = linalg::qr(a);
    expect_elements(matmul(q, r), term);
    const auto [u, singular, vh] = linalg::svd(a);
    expect_elements(matmul(u * singular.unsqueeze(1), vh), term);

    const Tensor shift = eye(n, a.options()) * (4 * n);
    const Tensor definite = a.tril() + a.tril(-1).mT() + shift;
    const auto lower = [n](auto i) { return i % n <= i / n % n ? term(i) : 0; };
    expect_elements(matmul(definite, linalg::solve(definite, a)), term);
    const Tensor root = linalg::cholesky(definite);
    expect_elements((matmul(root, root.mT()) - shift).tril(), lower);
    const auto [values, vectors] = linalg::eigh(definite - shift);
    expect_elements(matmul(vectors * values.unsqueeze(1), vectors.mT()).tril(), lower);
  }
}

INSTANTIATE_TEST_SUITE_P(Reals, CpuFamilies, testing::Values(kFloat, kDouble));

}  // namespace
}  // namespace rushlight
