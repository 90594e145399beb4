// All real arithmetic in here is exact, fused or not, unless it is a quotient or a final sum.

#include "gpu/kernels/residue_system.h"

#include <array>
#include <cmath>

namespace rushlight::gpu {
namespace {

/// The largest below 256 that are coprime and have only prime factors of the form 4n + 1. The
/// product of the first nine is 2^69.2, and that of all 2^130.3.
constexpr std::array kModuli = {241, 233, 229, 221, 205, 197, 193, 181, 173,
                                157, 149, 137, 113, 109, 101, 97,  89,  73};
constexpr std::size_t kSingleModuli = 9;

/// Adding this rounds to an integer, and leaves that in the low bits.
constexpr double kRounder = 0x1.8p52;
constexpr int kDigitBits = 32;

int balanced(std::int64_t x, int modulus) {
  const auto rest = static_cast<int>(x % modulus);
  return 2 * rest > modulus ? rest - modulus : rest;
}

int root_of_minus_one(int modulus) {
  int root = 1;
  while ((root * root + 1) % modulus != 0) ++root;
  return root;
}

int inverse(int x, int modulus) {
  int found = 1;
  while (found * x % modulus != 1) ++found;
  return found;
}

/// A natural number in limbs, lowest first, so narrow that float64 sums their multiples exactly.
class Limbs {
 public:
  /// It starts as 1, and may grow to `largest`.
  explicit Limbs(double largest) {
    constexpr int kWidestLimb = 38;
    const int bits = std::ilogb(largest) + 1;
    const int count = (bits - 1) / kWidestLimb + 1;
    bits_ = (bits - 1) / count + 1;
    limbs_.resize(count);
    limbs_[0] = 1;
  }

  void multiply(int factor) {
    std::int64_t carry = 0;
    for (std::int64_t& limb : limbs_) {
      carry += limb * factor;
      limb = carry % (std::int64_t{1} << bits_);
      carry >>= bits_;
    }
  }

  double base() const { return std::ldexp(1.0, bits_); }
  std::size_t size() const { return limbs_.size(); }
  double operator[](std::size_t i) const { return static_cast<double>(limbs_[i]); }

 private:
  int bits_;
  std::vector<std::int64_t> limbs_;
};

double product_of(std::span<const int> moduli) {
  double product = 1;
  for (const int modulus : moduli) product *= modulus;
  return product;
}

F64 rounded_product(F64 x, double factor) { return multiply_add(x, factor, kRounder) - kRounder; }

/// Exact if the number fits. More than two limbs must carry first, or a partial sum might not.
F64 join_limbs(std::vector<F64> limbs, double base) {
  for (std::size_t i = 0; limbs.size() > 2 && i + 1 < limbs.size(); ++i) {
    const F64 carry = rounded_product(limbs[i], 1 / base);
    limbs[i] = multiply_add(carry, -base, limbs[i]);
    limbs[i + 1] = limbs[i + 1] + carry;
  }
  F64 number = limbs.back();
  for (std::size_t i = limbs.size() - 1; i-- > 0;) number = multiply_add(number, base, limbs[i]);
  return number;
}

U32 low_bits(F64 rounded) { return low_word(U64::from_bits(rounded)); }

/// `x` is an integer below 2^48.
U32 residue_of(F64 x, int modulus) {
  const U32 quotient = low_bits(multiply_add(x, 1.0 / modulus, kRounder));
  return low_bits(x + kRounder) - quotient * modulus;
}

}  // namespace

ResidueSystem::ResidueSystem(ScalarType dtype)
    : dtype_(dtype),
      moduli_(kModuli.data(), to_real(dtype) == kFloat ? kSingleModuli : kModuli.size()) {}

// By Cauchy and Schwarz a sum then stays clear of half the moduli's product, where it would wrap.
double ResidueSystem::largest_norm() const { return std::sqrt(0.49 * product_of(moduli_)); }

Words ResidueSystem::split(std::span<const F64> number) const {
  const bool has_two_digits = moduli_.size() > kSingleModuli;
  std::vector<F64> high;
  std::vector<F64> low(number.begin(), number.end());
  for (F64& part : has_two_digits ? std::span(low) : std::span<F64>()) {
    high.push_back(rounded_product(part, std::ldexp(1.0, -kDigitBits)));
    part = multiply_add(high.back(), -std::ldexp(1.0, kDigitBits), part);
  }

  Words residues;
  for (const int modulus : moduli_) {
    std::vector<F64> congruent = low;
    for (std::size_t i = 0; i < high.size(); ++i) {
      congruent[i] = multiply_add(high[i], balanced(1LL << kDigitBits, modulus), low[i]);
    }
    if (parts() == 1) {
      residues.push_back(residue_of(congruent[0], modulus));
      continue;
    }
    const int root = root_of_minus_one(modulus);
    for (const int j : {root, -root}) {
      residues.push_back(residue_of(multiply_add(congruent[1], j, congruent[0]), modulus));
    }
  }
  return residues;
}

std::vector<F64> ResidueSystem::combine(std::span<const I32> residues) const {
  if (parts() == 1) return {recover(residues, std::vector(moduli_.size(), 1))};
  std::vector<I32> sums;
  std::vector<I32> differences;
  std::vector<int> twice_roots;
  for (std::size_t i = 0; i < moduli_.size(); ++i) {
    sums.push_back(residues[2 * i] + residues[2 * i + 1]);
    differences.push_back(residues[2 * i] - residues[2 * i + 1]);
    twice_roots.push_back(2 * root_of_minus_one(moduli_[i]));
  }
  return {recover(sums, std::vector(moduli_.size(), 2)), recover(differences, twice_roots)};
}

// The integer nearest to zero that is each residue over its divisor, by that modulus.
F64 ResidueSystem::recover(std::span<const I32> residues, std::span<const int> divisors) const {
  const Limbs one(product_of(moduli_));
  Limbs whole = one;
  std::vector<F64> sums(one.size());
  for (std::size_t i = 0; i < moduli_.size(); ++i) {
    whole.multiply(moduli_[i]);
    Limbs weight = one;
    int divisor = divisors[i];
    for (const int other : moduli_) {
      if (other == moduli_[i]) continue;
      weight.multiply(other);
      divisor = divisor * other % moduli_[i];
    }
    weight.multiply(inverse(divisor, moduli_[i]));
    const F64 residue = cast<double>(residues[i]);
    for (std::size_t limb = 0; limb < sums.size(); ++limb) {
      sums[limb] = multiply_add(residue, weight[limb], sums[limb]);
    }
  }

  const F64 wraps = rounded_product(sums.back(), 1 / whole[sums.size() - 1]);
  for (std::size_t limb = 0; limb < sums.size(); ++limb) {
    sums[limb] = multiply_add(wraps, -whole[limb], sums[limb]);
  }
  return join_limbs(sums, one.base());
}

}  // namespace rushlight::gpu
