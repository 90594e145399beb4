#include "generated/map_function.h"
#include "generated/polynomials_parts.h"
#include "ops/map.h"
#include "ops/operands.h"

namespace rushlight::ops {
namespace {

/// Each kind is T(n) + (slope * x + offset) U(n - 1).
struct ChebyshevKind {
  int slope;
  int offset;
};

constexpr ChebyshevKind kFirstKind{.slope = 0, .offset = 0};
constexpr ChebyshevKind kSecondKind{.slope = 1, .offset = 0};
constexpr ChebyshevKind kThirdKind{.slope = 1, .offset = -1};
constexpr ChebyshevKind kFourthKind{.slope = 1, .offset = 1};

Tensor run_chebyshev(const MapRequest& request, const Operand& self, const Operand& n,
                     ChebyshevKind kind, bool shifted) {
  check_either_is_tensor(self, n);
  return request.run(MapFunction::Chebyshev, {{"input", self},
                                              {"n", n},
                                              {"shifted", shifted, kParameter},
                                              {"slope", kind.slope, kParameter},
                                              {"offset", kind.offset, kParameter}});
}

Tensor run_hermite(const MapRequest& request, const Operand& self, const Operand& n, int rate) {
  check_either_is_tensor(self, n);
  return request.run(MapFunction::Hermite, {{"input", self}, {"n", n}, {"rate", rate, kParameter}});
}

}  // namespace

Tensor special_chebyshev_polynomial_t_mapped(const MapRequest& request, const Operand& self,
                                             const Operand& n) {
  return run_chebyshev(request, self, n, kFirstKind, /*shifted=*/false);
}

Tensor special_chebyshev_polynomial_u_mapped(const MapRequest& request, const Operand& self,
                                             const Operand& n) {
  return run_chebyshev(request, self, n, kSecondKind, /*shifted=*/false);
}

Tensor special_chebyshev_polynomial_v_mapped(const MapRequest& request, const Operand& self,
                                             const Operand& n) {
  return run_chebyshev(request, self, n, kThirdKind, /*shifted=*/false);
}

Tensor special_chebyshev_polynomial_w_mapped(const MapRequest& request, const Operand& self,
                                             const Operand& n) {
  return run_chebyshev(request, self, n, kFourthKind, /*shifted=*/false);
}

Tensor special_shifted_chebyshev_polynomial_t_mapped(const MapRequest& request, const Operand& self,
                                                     const Operand& n) {
  return run_chebyshev(request, self, n, kFirstKind, /*shifted=*/true);
}

Tensor special_shifted_chebyshev_polynomial_u_mapped(const MapRequest& request, const Operand& self,
                                                     const Operand& n) {
  return run_chebyshev(request, self, n, kSecondKind, /*shifted=*/true);
}

Tensor special_shifted_chebyshev_polynomial_v_mapped(const MapRequest& request, const Operand& self,
                                                     const Operand& n) {
  return run_chebyshev(request, self, n, kThirdKind, /*shifted=*/true);
}

Tensor special_shifted_chebyshev_polynomial_w_mapped(const MapRequest& request, const Operand& self,
                                                     const Operand& n) {
  return run_chebyshev(request, self, n, kFourthKind, /*shifted=*/true);
}

Tensor special_hermite_polynomial_h_mapped(const MapRequest& request, const Operand& self,
                                           const Operand& n) {
  return run_hermite(request, self, n, 2);
}

Tensor special_hermite_polynomial_he_mapped(const MapRequest& request, const Operand& self,
                                            const Operand& n) {
  return run_hermite(request, self, n, 1);
}

void special_laguerre_polynomial_l_check(const Operand& self, const Operand& n) {
  check_either_is_tensor(self, n);
}

void special_legendre_polynomial_p_check(const Operand& self, const Operand& n) {
  check_either_is_tensor(self, n);
}

}  // namespace rushlight::ops
