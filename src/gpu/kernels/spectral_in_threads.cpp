// The smallest decompositions: each thread holds one in its registers.

#include <vector>

#include "core/qr_parts.h"
#include "gpu/kernels/spectral_parts.h"
#include "gpu/kernels/thread_matrices.h"
#include "math/small_condense.h"
#include "math/small_diagonalize.h"

namespace rushlight::gpu {
namespace {

/// All matrices are transposed, so that a thread gets them column after column.
struct Layouts {
  ThreadLayout values;
  ThreadLayout sides[2];
  ThreadLayout a;
  bool hermitian;
};

/// Runs the iteration on numbers given as words, which it replaces.
template <template <class, class> class Sweep, class V>
void diagonalize(std::vector<V>& diagonal, const std::vector<V>& beside, std::span<Words> sides,
                 const Layouts& layouts, const math::Rescaling<V>& rescaling) {
  using Cells = std::vector<Variable<V>>;
  const auto cells_of = [](const std::vector<V>& values) {
    return Cells(values.begin(), values.end());
  };
  Cells diagonal_cells = cells_of(diagonal);
  Cells beside_cells = cells_of(beside);
  math::SmallDiagonalization<Sweep, V, ThreadControl> iteration{
      diagonal_cells.data(), beside_cells.data(), layouts.a.rows, {}};
  Cells numbers[2];
  for (std::size_t i = 0; i < sides.size(); ++i) {
    numbers[i] = cells_of(all_from_words<V>(sides[i]));
    iteration.sides[i] = {numbers[i].data(),
                          static_cast<int>(numbers[i].size()) / layouts.sides[i].rows};
  }
  iteration.run(rescaling);
  diagonal = values_of(diagonal_cells);
  for (std::size_t i = 0; i < sides.size(); ++i) sides[i] = to_words<V>(values_of(numbers[i]));
}

template <class T>
struct DecomposeInThreads : Layouts {
  using Entry = Traced<T>;
  using V = Value<RealOf<T>>;

  struct Arguments {
    MatricesArgument<RealOf<T>> values;
    MatricesArgument<T> sides[2];
    MatricesArgument<const T> a;
    Argument<std::uint32_t> batch;
  };

  static int group_size() { return ThreadMatrices::kGroupSize; }

  void trace(const Arguments& arguments) const {
    const int m = a.columns;
    const int n = a.rows;
    ThreadMatrices mine(arguments.batch());
    std::vector<Entry> left = mine.read(a, arguments.a);
    const int left_columns = sides[0].exists() ? sides[0].rows : n;
    left.resize(m * left_columns);
    std::vector<Entry> right(sides[1].size());
    std::vector<V> diagonal(n);
    std::vector<V> beside(n);
    std::vector<Entry> work(math::SmallCondensation<Entry>::work_size(m, n));
    const math::SmallCondensation<Entry> condensation{diagonal.data(), beside.data(), work.data()};
    const math::Rescaling<V> rescaling =
        hermitian ? condensation.tridiagonalize({left.data(), n, n}, sides[0].exists())
                  : condensation.bidiagonalize({left.data(), m, left_columns}, n,
                                               {right.data(), sides[1].rows, sides[1].rows});
    std::vector<Words> vectors;
    if (sides[0].exists()) vectors.push_back(to_words<Entry>(left));
    if (sides[1].exists()) vectors.push_back(to_words<Entry>(right));
    const auto iterate =
        hermitian ? diagonalize<math::TridiagonalSweep, V> : diagonalize<math::BidiagonalSweep, V>;
    iterate(diagonal, beside, vectors, *this, rescaling);

    mine.write(values, arguments.values, diagonal);
    for (std::size_t i = 0; i < vectors.size(); ++i) {
      mine.write(sides[i], arguments.sides[i], all_from_words<Entry>(vectors[i]));
    }
  }
};

}  // namespace

bool suits_threads(const SpectralProblem& problem) {
  // What a thread can hold without spilling, and with registers left to work in.
  constexpr std::int64_t kMaxBytes = 640;
  const std::int64_t m = problem.a.size(kRowDim);
  const std::int64_t n = problem.a.size(kColumnDim);
  // The larger kernels take seconds to compile, which only a large batch repays.
  const bool repays = problem.side_count() == 0 && problem.a.size(kBatchDim) >= 2048;
  if (n > (repays ? 12 : 8) || m > 16) return false;
  std::int64_t entries = problem.hermitian ? n * (n + 1) / 2 : m * n;
  if (problem.side_count() > 0) entries = m * problem.sides[0].size(kColumnDim);
  if (problem.side_count() > 1) entries += n * n;
  return entries * problem.a.element_size() <= kMaxBytes;
}

void decompose_in_threads(GpuBackend& backend, const SpectralProblem& problem) {
  const Tensor a = transposed(problem.a);
  const Tensor left = transposed_if_any(problem.sides[0]);
  const Tensor right = transposed_if_any(problem.sides[1]);
  const Layouts layouts{.values = thread_layout(problem.values),
                        .sides = {thread_layout(left), thread_layout(right)},
                        .a = thread_layout(a),
                        .hermitian = problem.hermitian};
  const std::int64_t batch = a.size(kBatchDim);
  visit_matrix_dtype(a.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(DecomposeInThreads<T>{layouts}, {divide_up(batch, ThreadMatrices::kGroupSize)},
                   {problem.values, {left, right}, a, batch});
  });
}

}  // namespace rushlight::gpu
