#include "cpu/vector_products.h"

#include <algorithm>
#include <vector>

#include "core/divisions.h"
#include "core/dtypes.h"
#include "core/widened_product.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

constexpr std::int64_t kMostVectors = 4;
constexpr std::int64_t kShortestRun = MatrixRuns::kShortestRun;
/// The elements of the matrix in a task. They stay in the cache for the vectors after the first.
constexpr std::int64_t kTaskElements = 32 << 10;
constexpr std::int64_t kLongestRun = 1024;
/// Cutting the terms gives threads long runs, but every part's sums are written and read again.
constexpr std::int64_t kFewestTerms = 64;

bool has_vectors_first(const MatrixProduct& product) {
  return product.out.size(kRowDim) <= product.out.size(kColumnDim);
}

/// A length in nearly equal pieces of at most about `most`, none shorter than `kShortestRun`.
struct Pieces {
  Pieces(std::int64_t whole, std::int64_t most)
      : length(whole),
        count(std::max<std::int64_t>(divide_up(whole - kShortestRun + 1, most), 1)) {}

  std::int64_t start(std::int64_t piece) const {
    return piece == count ? length : length / kShortestRun * piece / count * kShortestRun;
  }
  std::int64_t size(std::int64_t piece) const { return start(piece + 1) - start(piece); }

  std::int64_t length;
  std::int64_t count;
};

/// For a product whose `a` is the vectors, with contiguous rows. All but `b` have the type `T`.
template <class T>
class VectorMultiplier {
 public:
  explicit VectorMultiplier(const MatrixProduct& product)
      : product_(product),
        is_along_(product.b.stride(kColumnDim) != 1),
        vectors_(product.a.size(kRowDim)),
        terms_(product.b.size(kRowDim),
               is_along_ ? kLongestRun
                         : std::max(kFewestTerms, kTaskElements / product.b.size(kColumnDim))),
        columns_(product.b.size(kColumnDim),
                 is_along_ ? std::max(kShortestRun, kTaskElements / terms_.size(0)) : kLongestRun),
        parts_(
            allocate_tensor({product.out.size(kBatchDim), vectors_, terms_.count, columns_.length},
                            dtype_of<T>, kCPU)) {}

  void run() const {
    const std::int64_t batch = product_.out.size(kBatchDim);
    parallel_for(batch * terms_.count * columns_.count,
                 kTaskElements / (terms_.size(0) * columns_.size(0)),
                 [&](std::int64_t begin, std::int64_t end) {
                   for (std::int64_t task = begin; task < end; ++task) multiply(task);
                 });
    // Other threads have written the parts, so each is far away.
    constexpr std::int64_t kSumsPerTask = 4096;
    const Pieces pieces(columns_.length,
                        std::clamp(kSumsPerTask / terms_.count, 2 * kShortestRun, kLongestRun));
    parallel_for(batch * vectors_ * pieces.count, kSumsPerTask / (terms_.count * pieces.size(0)),
                 [&](std::int64_t begin, std::int64_t end) {
                   const std::vector<T> ones(terms_.count, 1);
                   for (std::int64_t task = begin; task < end; ++task) {
                     finish(task / pieces.count, pieces.start(task % pieces.count),
                            pieces.size(task % pieces.count), ones);
                   }
                 });
  }

 private:
  static std::int64_t offset_in(const Tensor& matrices, std::int64_t member, std::int64_t row,
                                std::int64_t column) {
    return member * matrices.stride(kBatchDim) + row * matrices.stride(kRowDim) +
           column * matrices.stride(kColumnDim);
  }
  static T* at(const Tensor& matrices, std::int64_t member, std::int64_t row, std::int64_t column) {
    return static_cast<T*>(matrices.data_ptr()) + offset_in(matrices, member, row, column);
  }

  /// Tasks follow each other through the matrix's memory.
  void multiply(std::int64_t task) const {
    const Tensor& b = product_.b;
    const std::int64_t member = task / (terms_.count * columns_.count);
    const std::int64_t part = (is_along_ ? task : task / columns_.count) % terms_.count;
    const std::int64_t piece = (is_along_ ? task / terms_.count : task) % columns_.count;
    const std::int64_t term = terms_.start(part);
    const std::int64_t column = columns_.start(piece);
    const MatrixRuns runs{
        .first = elements_of(b).data + offset_in(b, member, term, column) * b.element_size(),
        .pitch = b.stride(is_along_ ? kColumnDim : kRowDim),
        .count = is_along_ ? columns_.size(piece) : terms_.size(part),
        .length = is_along_ ? terms_.size(part) : columns_.size(piece)};
    const VectorKernels kernels = RUSHLIGHT_CHOSEN(vector_kernels)(b.dtype());
    for (std::int64_t row = 0; row < vectors_; ++row) {
      T* const sums = parts_of(member * vectors_ + row) + part * columns_.length + column;
      (is_along_ ? kernels.along_runs : kernels.across_runs)(sums, runs,
                                                             at(product_.a, member, row, term));
    }
  }

  T* parts_of(std::int64_t vector) const {
    return static_cast<T*>(parts_.data_ptr()) + vector * terms_.count * columns_.length;
  }

  void finish(std::int64_t vector, std::int64_t column, std::int64_t count,
              const std::vector<T>& ones) const {
    T sums[kLongestRun + 2 * kShortestRun];
    const auto* first = reinterpret_cast<const std::byte*>(parts_of(vector) + column);
    RUSHLIGHT_CHOSEN(vector_kernels)(dtype_of<T>)
        .across_runs(sums, {first, columns_.length, terms_.count, count}, ones.data());
    const Tensor& bias = product_.bias;
    const T* const addends =
        bias.defined() ? at(bias, vector / vectors_, vector % vectors_, column) : nullptr;
    const std::int64_t bias_step = bias.defined() ? bias.stride(kColumnDim) : 0;
    T* const out = at(product_.out, vector / vectors_, vector % vectors_, column);
    const std::int64_t step = product_.out.stride(kColumnDim);
    const T alpha = factor_as<T>(product_.alpha);
    const T beta = factor_as<T>(product_.beta);
    for (std::int64_t i = 0; i < count; ++i) {
      out[i * step] =
          addends != nullptr ? alpha * sums[i] + beta * addends[i * bias_step] : alpha * sums[i];
    }
  }

  const MatrixProduct& product_;
  /// Whether the matrix's runs are along its terms.
  bool is_along_;
  std::int64_t vectors_;
  Pieces terms_;
  Pieces columns_;
  Tensor parts_;
};

}  // namespace

bool suits_vector_products(const MatrixProduct& product) {
  constexpr std::int64_t kSmallestMatrix = 16 << 10;
  const Tensor& out = product.out;
  const Tensor& matrix = has_vectors_first(product) ? product.b : product.a;
  const std::int64_t rows = matrix.size(kRowDim);
  const std::int64_t columns = matrix.size(kColumnDim);
  return std::min(out.size(kRowDim), out.size(kColumnDim)) <= kMostVectors &&
         is_floating_point(out.dtype()) && rows * columns >= kSmallestMatrix &&
         std::min(rows, columns) >= kShortestRun &&
         (matrix.stride(kRowDim) == 1 || matrix.stride(kColumnDim) == 1);
}

void multiply_vectors(const MatrixProduct& product) {
  MatrixProduct turned = product;
  if (!has_vectors_first(product)) {
    turned.out = transposed(product.out);
    turned.a = transposed(product.b);
    turned.b = transposed(product.a);
    if (product.bias.defined()) turned.bias = transposed(product.bias);
  }
  const Tensor out = turned.out;
  const ScalarType compute = compute_dtype(out.dtype());
  const bool is_narrow = compute != out.dtype();
  const auto widened = [&](const Tensor& rows) {
    return repacked(rows, compute, {kColumnDim, kRowDim, kBatchDim});
  };
  if (is_narrow || turned.a.stride(kColumnDim) != 1) turned.a = widened(turned.a);
  if (is_narrow && turned.bias.defined()) turned.bias = widened(turned.bias);
  if (is_narrow) turned.out = allocate_tensor(out.sizes(), compute, kCPU);
  compute == kFloat ? VectorMultiplier<float>(turned).run()
                    : VectorMultiplier<double>(turned).run();
  if (is_narrow) copy_elements(out, turned.out);
}

}  // namespace rushlight::cpu
