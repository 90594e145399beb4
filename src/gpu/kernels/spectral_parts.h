#pragma once

// What the kernels for eigenvalues and singular values have in common.

#include <cstdint>
#include <vector>

#include "gpu/kernels/matrix_argument.h"
#include "gpu/kernels/spectral.h"
#include "math/reflector.h"
#include "math/rescaling.h"

namespace rushlight::gpu {

template <class T>
using RealOf = decltype(std::real(T()));

/// The control forms of math/qr_sweeps.h and math/small_diagonalize.h.
struct ThreadControl {
  template <class V>
  using Cell = Variable<V>;

  static void where(Condition condition, Block body) { when(condition, body); }

  template <class Prepare, class Body>
  static void repeat(U32 limit, Prepare prepare, Body body) {
    Variable<U32> done;
    decltype(prepare()) prepared;
    loop_while(
        [&] {
          prepared = prepare();
          return prepared.found() & (done.get() < limit);
        },
        [&] {
          body(prepared);
          done += 1;
        });
  }
};

/// A loop whose loads do not wait for each other: `size` rounds are fetched before the first of
/// them is used.
struct Bursts {
  int size;
  int step = 1;

  /// Calls `use(i, fetch(i))` for each `step`th i from `begin` up to `end`.
  template <class Fetch, class Use>
  void operator()(U32 begin, U32 end, Fetch fetch, Use use) const {
    loop(begin, end, size * step, [&](U32 first) {
      std::vector<decltype(fetch(first))> fetched = {fetch(first)};
      for (int i = 1; i < size; ++i) fetched.push_back(fetch(smaller(first + i * step, end - 1)));
      use(first, fetched[0]);
      for (int i = 1; i < size; ++i) {
        when(first + i * step < end, [&] { use(first + i * step, fetched[i]); });
      }
    });
  }
};

/// The reflector for a line x of a rescaled matrix. Its tail is a multiple of that of x, so a
/// thread can form its products with x in the same pass that measures x.
template <class Entry>
class LineReflector {
  using V = math::Part<Entry>;
  using Reflector = math::Reflector<Entry>;

 public:
  /// `squares` is the sum over the tail.
  LineReflector(const Entry& head, const V& squares) {
    const Condition negligible =
        Reflector::add_square(squares, head) < math::Rescaling<V>::kLeastSquare;
    const Entry one = math::from_real<Entry>(1);
    const Entry safe_head = select(negligible, one, head);
    const V norm = select(negligible, V(0), math::square_root(squares));
    const V scale = Reflector::scale_for(Reflector::grow(norm, safe_head));
    const Reflector reflector(safe_head, norm, select(negligible, V(0), squares * scale * scale));
    beta = select(negligible, math::real_part(head), reflector.beta());
    tau = reflector.tau();
    tail_factor = reflector.entry_for(one);
  }

  /// The multiple of v that H^H adds to another line, from that line's head and the inner product
  /// of the two tails.
  Entry multiple_for(const Entry& head, const Entry& product) const {
    return math::add_inner_term(math::from_real<Entry>(0), -tau,
                                math::add_inner_term(head, tail_factor, product));
  }

  V beta;
  Entry tau;
  Entry tail_factor;
};

/// Where a reduction leaves its results; see `Condensed`.
template <class T>
struct CondensedArgument {
  MatricesArgument<RealOf<T>> bands;
  MatricesArgument<RealOf<T>> roots;
  MatricesArgument<T> reflectors[2];
  MatricesArgument<T> tau[2];

  CondensedArgument(const Condensed& condensed)
      : bands(condensed.bands),
        roots(condensed.roots),
        reflectors{condensed.reflectors[0], condensed.reflectors[1]},
        tau{condensed.tau[0], condensed.tau[1]} {}
};

/// Calls `visit` with the `std::type_identity` of the problem's real numbers.
template <class Visit>
void visit_real_dtype(const SpectralProblem& problem, Visit visit) {
  if (problem.values.dtype() == kFloat) return visit(std::type_identity<float>());
  visit(std::type_identity<double>());
}

}  // namespace rushlight::gpu
