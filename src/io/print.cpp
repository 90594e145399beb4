// Prints tensors character for character as PyTorch does.

#include <algorithm>
#include <cmath>
#include <mutex>
#include <ostream>
#include <span>

#include "core/dtypes.h"
#include "core/fail.h"
#include "core/fork_delay.h"
#include "core/sparse_parts.h"
#include "core/tensors.h"
#include "core/trace_hook.h"
#include "io/number_format.h"
#include "rushlight/autograd.h"
#include "rushlight/binding.h"
#include "rushlight/io.h"

namespace rushlight {
namespace {

constexpr std::string_view kPrefix = "tensor(";
/// More digits than any double has after the point.
constexpr int kMaxPrecision = 1100;

/// Guarded by `lock_options`.
PrintOptions current_options;

std::unique_lock<std::mutex> lock_options() {
  return made_once([] { return ProcessMutex(); }).lock();
}

std::string line_break(std::int64_t count, std::size_t indent) {
  return ',' + std::string(count, '\n') + std::string(indent, ' ');
}

/// The elements that are printed: all, or those at the ends of each long dimension.
class Excerpt {
 public:
  Excerpt(const Tensor& tensor, const PrintOptions& options, std::size_t indent)
      : edge_(options.edgeitems), indent_(indent) {
    // A cut dimension becomes two: which end, and where in it. So only what is shown is copied.
    DimVector sizes;
    DimVector strides;
    const auto add = [&](std::int64_t size, std::int64_t stride) {
      if (size == 1) return;
      sizes.push_back(size);
      strides.push_back(stride);
    };
    for (std::int64_t dim = 0; dim < tensor.dim(); ++dim) {
      const std::int64_t size = tensor.size(dim);
      const bool is_cut = tensor.numel() > options.threshold && size - edge_ > edge_;
      if (is_cut) add(2, (size - edge_) * tensor.stride(dim));
      add(is_cut ? edge_ : size, tensor.stride(dim));
      dims_.push_back({is_cut ? 2 * edge_ : size, is_cut});
    }
    const Tensor host =
        plain_contiguous(restride(tensor, sizes, strides, tensor.storage_offset()).cpu());
    expose_to_host(host, Exposure::Values);
    const std::byte* data = elements_of(host).data;
    for (std::int64_t i = 0; i < host.numel(); ++i) {
      values_.push_back(Scalar::load(data + i * host.element_size(), host.dtype()));
    }
  }

  std::string print(const PrintOptions& options, ScalarType dtype) const {
    const io::ElementFormat format(values_, dtype, options);
    return dims_.empty() ? format(values_[0]) : print(values_, 0, format, options.linewidth);
  }

 private:
  struct Dim {
    std::int64_t shown;
    bool is_cut;
  };

  std::string print(std::span<const Scalar> values, std::size_t depth,
                    const io::ElementFormat& format, std::int64_t line_width) const {
    const Dim dim = dims_[depth];
    const auto inner_rank = static_cast<std::int64_t>(dims_.size() - depth - 1);
    std::vector<std::string> items;
    for (std::int64_t i = 0; i < dim.shown; ++i) {
      const std::size_t count = values.size() / dim.shown;
      items.push_back(inner_rank == 0
                          ? format(values[i])
                          : print(values.subspan(i * count, count), depth + 1, format, line_width));
    }
    if (dim.is_cut)
      items.insert(items.begin() + edge_, inner_rank == 0 && edge_ > 0 ? " ..." : "...");

    const auto indent = static_cast<std::int64_t>(indent_ + depth);
    const std::int64_t per_line =
        inner_rank > 0 ? 1
                       : std::max<std::int64_t>((line_width - indent) / (format.width() + 2), 1);
    std::string result = "[";
    for (std::int64_t i = 0; i < std::ssize(items); ++i) {
      if (i > 0)
        result += i % per_line != 0 ? ", "
                                    : line_break(std::max<std::int64_t>(inner_rank, 1), indent + 1);
      result += items[i];
    }
    return result + ']';
  }

  std::int64_t edge_;
  std::size_t indent_;
  std::vector<Dim> dims_;
  std::vector<Scalar> values_;
};

std::string print_elements(const Tensor& tensor, const PrintOptions& options, std::size_t indent) {
  if (tensor.is_meta()) return "...";
  return tensor.numel() == 0 ? "[]"
                             : Excerpt(tensor, options, indent).print(options, tensor.dtype());
}

std::string print_parts(const Tensor& sparse, const PrintOptions& options) {
  const auto print = [&](const std::string& name, const Tensor& part) {
    const std::string opening = name + '=' + std::string(kPrefix);
    const bool shows_shape = !part.is_meta() && part.numel() > 0;
    return opening + print_elements(part, options, kPrefix.size() + opening.size()) +
           (shows_shape ? "" : ", size=" + io::python_tuple(part.sizes())) + ')';
  };
  const SparseParts& parts = parts_of(sparse);
  const std::string next = line_break(1, kPrefix.size());
  const std::string values = next + print("values", parts.values);
  if (sparse.is_sparse()) return print("indices", parts.indices) + values;
  const bool by_rows = sparse.is_sparse_csr();
  return print(by_rows ? "crow_indices" : "ccol_indices", parts.starts) + next +
         print(by_rows ? "col_indices" : "row_indices", parts.indices) + values;
}

/// What the printed values leave unsaid.
std::vector<std::string> remarks_on(const Tensor& tensor) {
  std::vector<std::string> remarks;
  if (tensor.device() != get_default_device())
    remarks.push_back(text("device='{}'", tensor.device()));
  const bool is_strided = tensor.layout() == kStrided;
  if (!is_strided || tensor.is_meta() || (tensor.numel() == 0 && tensor.dim() != 1)) {
    remarks.push_back("size=" + io::python_tuple(tensor.sizes()));
  }
  if (!is_strided && !tensor.is_meta()) remarks.push_back(text("nnz={}", tensor._nnz()));
  const bool shows_values = !is_strided || (!tensor.is_meta() && tensor.numel() > 0);
  const NumberKind implied = shows_values ? kind_of(tensor.dtype()) : NumberKind::Floating;
  if (tensor.dtype() != default_dtype_for(implied))
    remarks.push_back(text("dtype=torch.{}", tensor.dtype()));
  if (!is_strided) remarks.push_back(text("layout=torch.{}", tensor.layout()));
  if (const autograd::Node* origin = tensor.grad_fn()) {
    remarks.push_back(text("grad_fn=<{}>", origin->name()));
  } else if (tensor.requires_grad()) {
    remarks.emplace_back("requires_grad=True");
  }
  return remarks;
}

}  // namespace

PrintOptions get_printoptions() {
  const auto lock = lock_options();
  return current_options;
}

void set_printoptions(const PrintOptions& options) {
  const detail::ErrorContext context("set_printoptions");
  if (options.precision < 0 || options.precision > kMaxPrecision) {
    fail<ValueError>("precision is {}; expected 0 to {}", options.precision, kMaxPrecision);
  }
  if (options.edgeitems < 0 || options.linewidth < 0) {
    fail<ValueError>("edgeitems and linewidth are {} and {}; expected neither to be negative",
                     options.edgeitems, options.linewidth);
  }
  const auto lock = lock_options();
  current_options = options;
}

std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "undefined tensor";
  const detail::ErrorContext context("print");
  const PrintOptions options = get_printoptions();
  std::string result(kPrefix);
  result += tensor.layout() == kStrided ? print_elements(tensor, options, kPrefix.size())
                                        : print_parts(tensor, options);

  // PyTorch counts the last line of values as two characters longer than it is.
  auto line_length = static_cast<std::int64_t>(result.size() - (result.rfind('\n') + 1) + 2);
  bool needs_new_line = tensor.is_sparse();
  for (const std::string& remark : remarks_on(tensor)) {
    line_length += std::ssize(remark) + 2;
    const bool wraps = std::exchange(needs_new_line, false) || line_length > options.linewidth;
    if (wraps) line_length = std::ssize(kPrefix) + std::ssize(remark);
    result += (wraps ? line_break(1, kPrefix.size()) : ", ") + remark;
  }
  return result + ')';
}

std::ostream& operator<<(std::ostream& stream, const Tensor& tensor) {
  return stream << to_string(tensor);
}

}  // namespace rushlight
