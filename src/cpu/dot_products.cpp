#include "cpu/dot_products.h"

#include <algorithm>
#include <vector>

#include "core/widened_product.h"
#include "cpu/dot_kernel.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

/// The most terms that the kernel sums in one call.
constexpr std::int64_t kPart = 4096;
/// The multiplications that are worth a thread, and what an element costs beside its own.
constexpr std::int64_t kGrain = 1 << 16;
constexpr std::int64_t kElementCost = 32;
/// So many bytes of the second operand stay in the cache while the first one's rows go by.
constexpr std::int64_t kPanelBytes = 128 << 10;

/// The contiguous lines of an operand along the inner dimension.
class Lines {
 public:
  Lines(const Tensor& matrices, int inner, int across)
      : matrices_(matrices.size(inner) == 1 || matrices.stride(inner) == 1
                      ? matrices
                      : repacked(matrices, matrices.dtype(), {inner, across, kBatchDim})),
        first_{elements_of(matrices_).data, matrices_.is_conj()},
        member_bytes_(matrices_.stride(kBatchDim) * matrices_.element_size()),
        line_bytes_(matrices_.stride(across) * matrices_.element_size()) {}

  DotOperand at(std::int64_t member, std::int64_t line) const {
    return {first_.data + member * member_bytes_ + line * line_bytes_, first_.conj};
  }

 private:
  Tensor matrices_;
  DotOperand first_;
  std::int64_t member_bytes_;
  std::int64_t line_bytes_;
};

/// `T` is unsigned for integers, so that it wraps.
template <class T>
class DotMultiplier {
 public:
  explicit DotMultiplier(const MatrixProduct& product)
      : product_(product),
        kernel_(RUSHLIGHT_CHOSEN(find_dot_kernel)(product.out.dtype())),
        rows_(product.a, kColumnDim, kRowDim),
        columns_(product.b, kRowDim, kColumnDim),
        length_(product.a.size(kColumnDim)),
        alpha_(factor_as<T>(product.alpha)),
        beta_(factor_as<T>(product.beta)) {}

  void run() const {
    const Tensor& out = product_.out;
    const std::int64_t height = out.size(kRowDim);
    const std::int64_t width = out.size(kColumnDim);
    const std::int64_t panel =
        std::clamp<std::int64_t>(kPanelBytes / sizeof(T) / length_, 1, width);
    const std::int64_t panels = (width - 1) / panel + 1;
    const std::int64_t grain = kGrain / (panel * (length_ + kElementCost)) + 1;
    parallel_for(out.numel() / width * panels, grain, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t task = begin; task < end; ++task) {
        const std::int64_t first = task / height % panels * panel;
        write_row(task / height / panels, task % height, first, std::min(first + panel, width));
      }
    });
  }

 private:
  void write_row(std::int64_t member, std::int64_t row, std::int64_t begin,
                 std::int64_t end) const {
    const auto row_of = [&](const Tensor& matrices) {
      return static_cast<T*>(matrices.data_ptr()) + member * matrices.stride(kBatchDim) +
             row * matrices.stride(kRowDim);
    };
    const Tensor& bias = product_.bias;
    const T* addends = bias.defined() ? row_of(bias) : nullptr;
    T* results = row_of(product_.out);
    for (std::int64_t column = begin; column < end; ++column) {
      T value = dot(rows_.at(member, row), columns_.at(member, column));
      // A complex 1 times infinity would be NaN.
      if (alpha_ != T(1)) value *= alpha_;
      if (addends != nullptr) value += beta_ * shown(addends[column * bias.stride(kColumnDim)]);
      results[column] = value;
    }
  }

  T shown(T addend) const {
    if constexpr (is_complex(dtype_of<T>)) {
      if (product_.bias.is_conj()) return std::conj(addend);
    }
    return addend;
  }

  T dot(DotOperand x, DotOperand y) const {
    if (length_ <= kPart) return dot_of_part(x, y, 0);
    std::vector<T> sums((length_ - 1) / kPart + 1);
    parallel_for(std::ssize(sums), kGrain / kPart, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t part = begin; part < end; ++part) sums[part] = dot_of_part(x, y, part);
    });
    for (std::size_t step = 1; step < sums.size(); step *= 2) {
      for (std::size_t i = 0; i + step < sums.size(); i += 2 * step) sums[i] += sums[i + step];
    }
    return sums[0];
  }

  T dot_of_part(DotOperand x, DotOperand y, std::int64_t part) const {
    x.data += part * kPart * sizeof(T);
    y.data += part * kPart * sizeof(T);
    T sum;
    kernel_(&sum, x, y, std::min(kPart, length_ - part * kPart));
    return sum;
  }

  const MatrixProduct& product_;
  DotKernel kernel_;
  Lines rows_;
  Lines columns_;
  std::int64_t length_;
  T alpha_;
  T beta_;
};

}  // namespace

void multiply_by_dots(const MatrixProduct& product) {
  visit_product_dtype(product.out.dtype(), [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_integral_v<T>) {
      DotMultiplier<std::make_unsigned_t<T>>(product).run();
    } else {
      DotMultiplier<T>(product).run();
    }
  });
}

}  // namespace rushlight::cpu
