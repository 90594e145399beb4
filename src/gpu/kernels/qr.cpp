// The choice of a route for QR, and the routes that take several launches.

#include "gpu/kernels/qr.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/plans/triangular.h"
#include "core/qr_parts.h"
#include "gpu/kernels/matrix_argument.h"
#include "math/parts.h"

namespace rushlight::gpu {
namespace {

enum class Pattern : std::uint8_t { Upper, UnitLower, Identity, ScaledRows };

/// Writes a triangle of the source, the identity, or `out` with its rows times those of the source.
template <class T>
struct WritePattern {
  using Entry = Traced<T>;

  Pattern pattern;

  struct Arguments {
    MatricesArgument<T> out;
    MatricesArgument<const T> source;
    Divisor rows;
    Argument<std::uint32_t> count;
    Argument<std::uint32_t> first_column;
    Argument<std::uint32_t> diagonal;
  };

  static int group_size() { return 128; }

  void trace(const Arguments& arguments) const {
    return_if(global_index() >= arguments.count());
    const U32 member = group_index(1);
    const auto place = arguments.rows.divide(global_index());
    const U32 row = place.remainder;
    const U32 column = arguments.first_column() + place.quotient;
    const Pointer<T> out = arguments.out.at(member, row, column);
    if (pattern == Pattern::ScaledRows) {
      return out.store(0, out.load() * arguments.source.load(member, row, 0));
    }
    using Real = math::Part<Entry>;
    const Condition is_one = row == column + arguments.diagonal();
    Variable<Entry> entry(
        math::from_real<Entry>(select(is_one, Real(pattern != Pattern::Upper), 0)));
    if (pattern != Pattern::Identity) {
      when(pattern == Pattern::Upper ? row <= column : row > column,
           [&] { entry = arguments.source.load(member, row, column); });
    }
    out.store(0, entry);
  }
};

/// The identity has its first one in row `diagonal`.
void write_pattern(GpuBackend& backend, Pattern pattern, const Tensor& out,
                   const Tensor& source = {}, std::int64_t diagonal = 0) {
  const std::int64_t rows = out.size(kRowDim);
  const std::int64_t columns = out.size(kColumnDim);
  const std::int64_t step = (kIndexLimit - 1) / rows;
  for (std::int64_t first = 0; first < columns; first += step) {
    const std::int64_t count = std::min(step, columns - first) * rows;
    visit_matrix_dtype(out.dtype(), [&]<class T>(std::type_identity<T>) {
      backend.launch(WritePattern<T>{pattern},
                     {divide_up(count, WritePattern<T>::group_size()), out.size(kBatchDim)},
                     {out, source, rows, count, first, diagonal});
    });
  }
}

Tensor rows_from(const Tensor& matrices, std::int64_t first) {
  return section(matrices, kRowDim, first, matrices.size(kRowDim));
}
Tensor columns_from(const Tensor& matrices, std::int64_t first) {
  return section(matrices, kColumnDim, first, matrices.size(kColumnDim));
}
Tensor part_of_tau(const Tensor& tau, std::int64_t begin, std::int64_t end) {
  return section(tau, 1, begin, end);
}
Tensor allocate_tau(const Tensor& matrices) {
  return allocate_tensor({matrices.size(kBatchDim), reflectors_in(matrices)}, matrices.dtype(),
                         matrices.device());
}

bool is_low(const GpuBackend& backend, const Tensor& matrices) {
  return matrices.size(kRowDim) <= tile_height(backend.limits(), matrices.dtype());
}

/// out = a @ b, or out -= a @ b, where `out` is stored by rows or by columns.
void multiply(GpuBackend& backend, const Tensor& out, const Tensor& a, const Tensor& b,
              bool subtract) {
  MatrixProduct product = {.out = out, .a = a, .b = b, .bias = {}};
  if (is_by_columns(out)) product = {transposed(out), transposed(b), transposed(a), {}};
  if (subtract) product = {product.out, product.a, product.b, product.out, -1, 1};
  backend.matrix_product(product);
}

/// Applies a block of reflectors, with their ones and zeros written out, as c - V Y. With D for
/// diag(tau) and S for the strictly upper triangle of V^H V, Y solves (I + D S) Y = D V^H c. That
/// is the compact WY form without its T (Puglisi, "Modification of the Householder method based on
/// the compact WY representation", 1992), and holds where a tau is zero.
void reflect_block(GpuBackend& backend, const Tensor& c, const Tensor& v, const Tensor& tau,
                   bool adjoint) {
  const std::int64_t k = v.size(kColumnDim);
  const Tensor system = allocate_by_columns(c, c.size(kBatchDim), k, k + c.size(kColumnDim));
  const Tensor gram = section(system, kColumnDim, 0, k);
  const Tensor y = columns_from(system, k);
  const Tensor v_adjoint = with_opposite_conj(transposed(v));
  multiply(backend, gram, v_adjoint, v, false);
  multiply(backend, y, v_adjoint, c, false);
  write_pattern(backend, Pattern::ScaledRows, system, adjoint ? with_opposite_conj(tau) : tau);
  backend.solve_triangular({.x = y, .a = gram, .b = y, .upper = !adjoint, .unitriangular = true});
  multiply(backend, c, v, y, true);
}

/// Without a `c`, the reflectors may be the first columns of `out`.
void reflect_in_blocks(GpuBackend& backend, const ReflectorPlan& plan) {
  const auto& [out, reflectors, tau, c, adjoint] = plan;
  const std::int64_t k = reflectors.size(kColumnDim);
  const std::int64_t width = k >= 1024 ? 128 : 64;
  if (c.defined()) {
    copy_unless_same(out, c);
  } else {
    write_pattern(backend, Pattern::Identity, columns_from(out, k), {}, k);
  }
  for (std::int64_t done = 0; done < k; done += width) {
    const std::int64_t first = adjoint ? done : (k - 1) / width * width - done;
    const std::int64_t end = std::min(first + width, k);
    const Tensor block = rows_from(section(reflectors, kColumnDim, first, end), first);
    const Tensor v =
        allocate_by_columns(out, out.size(kBatchDim), block.size(kRowDim), end - first);
    write_pattern(backend, Pattern::UnitLower, v, block);
    if (!c.defined()) {
      write_pattern(backend, Pattern::Identity, section(out, kColumnDim, first, end), {}, first);
    }
    reflect_block(backend, columns_from(rows_from(out, first), c.defined() ? 0 : first), v,
                  part_of_tau(tau, first, end), adjoint);
  }
}

void factor_in_panels(GpuBackend& backend, const Tensor& a, const Tensor& tau);

/// The view [batch, count, rows, columns] of the last rows of matrices that are stored by columns.
Tensor last_chunks(const Tensor& matrices, std::int64_t count, std::int64_t rows) {
  return restride(matrices, {matrices.size(kBatchDim), count, rows, matrices.size(kColumnDim)},
                  {matrices.stride(kBatchDim), rows, 1, matrices.stride(kColumnDim)},
                  matrices.storage_offset() + matrices.size(kRowDim) - count * rows);
}

/// The same view of a batch that has `count` matrices for each member.
Tensor by_member(const Tensor& chunks, std::int64_t count) {
  const std::int64_t stride = chunks.stride(kBatchDim);
  const std::int64_t rows = chunks.size(kRowDim);
  return restride(chunks, {chunks.size(kBatchDim) / count, count, rows, chunks.size(kColumnDim)},
                  {count * stride, stride, 1, rows}, 0);
}

/// A panel that is higher than a tile. Turning the rows beneath its top square by a unitary matrix
/// leaves R and tau as they are, and turns the reflectors likewise. So those rows are cut into
/// chunks, each chunk gives way to its own R, and the short stack of these is factored instead. It
/// is a tall-and-skinny QR (Demmel, Grigori, Hoemmen and Langou, 2012) that keeps LAPACK's results.
void factor_high_panel(GpuBackend& backend, const Tensor& panel, const Tensor& tau) {
  const std::int64_t batch = panel.size(kBatchDim);
  const std::int64_t n = panel.size(kColumnDim);
  const std::int64_t height = chunk_height(panel.dtype());
  const std::int64_t count = (panel.size(kRowDim) - n) / height;
  const std::int64_t kept = panel.size(kRowDim) - count * height;
  const Tensor chunks = allocate_by_columns(panel, batch * count, height, n);
  const Tensor chunks_tau = allocate_tau(chunks);
  const Tensor squares = allocate_by_columns(panel, batch * count, n, n);
  const Tensor stack = allocate_by_columns(panel, batch, kept + count * n, n);
  const auto pairs = std::to_array<std::array<Tensor, 2>>({
      {section(stack, kRowDim, 0, kept), section(panel, kRowDim, 0, kept)},
      {last_chunks(stack, count, n), by_member(squares, count)},
  });

  copy_elements(by_member(chunks, count), last_chunks(panel, count, height));
  factor_in_tiles(backend, {chunks, chunks, chunks_tau, {}, squares});
  for (const auto& [in_stack, elsewhere] : pairs) copy_elements(in_stack, elsewhere);
  factor_in_panels(backend, stack, tau);
  for (const auto& [in_stack, elsewhere] : pairs) copy_elements(elsewhere, in_stack);
  reflect_in_tiles(backend, {chunks, chunks, chunks_tau, squares});
  copy_elements(last_chunks(panel, count, height), by_member(chunks, count));
}

void factor_in_panels(GpuBackend& backend, const Tensor& a, const Tensor& tau) {
  constexpr std::int64_t kHighPanelWidth = 32;
  const auto width_at = [&](std::int64_t rows) {
    return tile_width(backend.limits(), a.dtype(), rows);
  };
  for (std::int64_t first = 0; first < reflectors_in(a);) {
    const Tensor rest = rows_from(columns_from(a, first), first);
    const bool low = is_low(backend, rest);
    const std::int64_t most = low ? width_at(rest.size(kRowDim))
                                  : std::min(kHighPanelWidth, width_at(chunk_height(a.dtype())));
    const std::int64_t width = std::min(most, reflectors_in(rest));
    const Tensor panel = section(rest, kColumnDim, 0, width);
    const Tensor panel_tau = part_of_tau(tau, first, first + width);
    if (low) {
      factor_in_tiles(backend, {panel, panel, panel_tau, {}, {}});
    } else {
      factor_high_panel(backend, panel, panel_tau);
    }
    const Tensor right = columns_from(rest, width);
    if (right.numel() > 0) apply_reflectors(backend, {right, panel, panel_tau, right, true});
    first += width;
  }
}

bool suits_tiles(const GpuBackend& backend, const QrPlan& plan) {
  if (!is_low(backend, plan.a)) return false;
  const std::int64_t width = tile_width(backend.limits(), plan.a.dtype(), plan.a.size(kRowDim));
  return plan.a.size(kColumnDim) <= width &&
         (!plan.q.defined() || plan.q.size(kColumnDim) <= width);
}

void check_countable(const Tensor& matrices) {
  const std::int64_t longest = std::max(matrices.size(kRowDim), matrices.size(kColumnDim));
  if (matrices.size(kBatchDim) * longest >= kIndexLimit) {
    fail<ShapeError>(
        "the matrices have shape {}; expected fewer than 2^31 rows and columns in all on a GPU",
        matrices.sizes());
  }
}

}  // namespace

void factor_qr_by(GpuBackend& backend, const QrPlan& plan,
                  FunctionRef<void(const Tensor&, const Tensor&)> factor_in_place) {
  check_countable(plan.a);
  const Tensor factors = room_for_factors(plan, /*q_may_serve=*/!is_low(backend, plan.a));
  const Tensor tau = plan.tau.defined() ? plan.tau : allocate_tau(factors);
  copy_unless_same(factors, plan.a);
  factor_in_place(factors, tau);

  // Whichever of Q and R holds the factors comes last.
  const bool r_is_last = plan.r.defined() && plan.r.data_ptr() == factors.data_ptr();
  if (plan.r.defined() && !r_is_last) write_pattern(backend, Pattern::Upper, plan.r, factors);
  if (plan.q.defined()) {
    apply_reflectors(backend, {plan.q, section(factors, kColumnDim, 0, tau.size(1)), tau, {}});
  }
  if (r_is_last) write_pattern(backend, Pattern::Upper, plan.r, factors);
}

void factor_qr(GpuBackend& backend, const QrPlan& plan) {
  check_countable(plan.a);
  if (suits_threads(plan)) return factor_in_threads(backend, plan);
  if (suits_tiles(backend, plan)) return factor_in_tiles(backend, plan);
  factor_qr_by(backend, plan, [&](const Tensor& factors, const Tensor& tau) {
    factor_in_panels(backend, factors, tau);
  });
}

void apply_reflectors(GpuBackend& backend, const ReflectorPlan& plan) {
  check_countable(plan.out);
  // The highest tiles are narrow, and lose to matrix products once those are large.
  const bool is_large = std::min(plan.out.size(kColumnDim), plan.tau.size(1)) >= 512;
  const std::int64_t height = tile_height(backend.limits(), plan.out.dtype()) / (is_large ? 2 : 1);
  if (plan.out.size(kRowDim) <= height) return reflect_in_tiles(backend, plan);
  reflect_in_blocks(backend, plan);
}

}  // namespace rushlight::gpu
