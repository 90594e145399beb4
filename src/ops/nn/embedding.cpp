#include <cmath>

#include "core/backend.h"
#include "core/plans/sparse.h"
#include "generated/embedding_parts.h"
#include "ops/conversions.h"
#include "ops/deferred.h"
#include "ops/huge_sizes.h"
#include "ops/indexed.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

enum BagMode : std::int64_t { kSumOfBag, kMeanOfBag, kMaxOfBag };

Selection select_rows(const Tensor& weight, const Tensor& indices) {
  Selection selection = {indices.sizes(),
                         DimVector(indices.dim(), Selection::kNone),
                         {{&indices, indices.dim(), 0}},
                         kFromStart};
  selection.shape.push_back(weight.size(1));
  selection.table_dims.push_back(1);
  return selection;
}

void check_lookup(const Tensor& weight, const Tensor& indices) {
  check_rank({"weight", weight}, 2);
  check_same_device({"indices", indices}, {"weight", weight});
  check_index({"indices", indices}, weight);
  check_has_choice(indices, weight, 0);
}

/// Which indices belong together.
struct Bags {
  Bags(const Tensor& indices, const Tensor& offsets, bool include_last_offset)
      : count(offsets.numel() - (include_last_offset ? 1 : 0)) {
    check_rank({"offsets", offsets}, 1);
    check_index({"offsets", offsets}, indices);
    if (count < 0) fail("offsets is empty; expected one at least, with include_last_offset");
    const TensorOptions options = indices.options().dtype(kLong);
    starts = cat({offsets.narrow(0, 0, count).to(kLong), full(1, indices.numel(), options)});
    const Tensor ends = starts.slice(0, 1);
    sizes = ends - starts.slice(0, 0, count);
    fail_if_any(cat({sizes, -starts.slice(0, 0, 1).abs()}) < 0, [](Fault /*fault*/) {
      fail(
          "offsets are out of order; expected them to rise from 0 to at most the count of indices");
    });
    owners = searchsorted(ends.slice(0, 0, -1), arange(indices.numel(), options), false, true);
  }

  /// Combines the rows of each bag with `identity`.
  Tensor reduce(const Tensor& rows, std::string_view how, const Scalar& identity) const {
    const Tensor table = full({count, rows.size(1)}, identity, rows.options());
    return how == "sum" ? table.index_add_(0, owners, rows)
                        : table.index_reduce_(0, owners, rows, how);
  }

  std::int64_t count;
  /// One more than there are bags.
  Tensor starts;
  Tensor sizes;
  /// The bag of each index.
  Tensor owners;
};

/// For each bag and column, the position of the first greatest row that is not padding, or else the
/// count of rows.
Tensor find_peaks(const Bags& bags, const Tensor& rows, const Tensor& is_padding) {
  const Tensor candidates = rows.masked_fill(is_padding, -INFINITY);
  const Tensor peaks = bags.reduce(candidates, "amax", -INFINITY).index_select(0, bags.owners);
  const Tensor is_peak = ((rows == peaks) | rows.isnan()) & ~is_padding;
  const Tensor positions = arange(rows.size(0), bags.owners.options()).unsqueeze(1);
  return bags.reduce(where(is_peak, positions, rows.size(0)), "amin", rows.size(0));
}

void check_bags(const Tensor& weight, const Tensor& indices, std::int64_t mode,
                OptionalRef<Tensor> per_sample_weights) {
  check_lookup(weight, indices);
  check_dtype("weight", weight.dtype(), kFloatingDTypes);
  check_rank({"indices", indices}, 1);
  if (mode < kSumOfBag || mode > kMaxOfBag)
    fail<ValueError>("mode is {}; expected 0, 1 or 2", mode);
  if (!per_sample_weights) return;
  if (mode != kSumOfBag) {
    fail<NotImplementedError>("per_sample_weights is given; expected the mode 'sum' with it");
  }
  check_same_dtype_and_device({"per_sample_weights", *per_sample_weights}, {"weight", weight});
  if (per_sample_weights->sizes() != indices.sizes()) {
    fail<ValueError>("per_sample_weights has shape {}; expected that of the indices, {}",
                     per_sample_weights->sizes(), indices.sizes());
  }
}

/// The row of the padding, or -1 if there is none.
std::int64_t padding_row(std::optional<std::int64_t> padding_idx, std::int64_t rows) {
  if (!padding_idx) return -1;
  if (*padding_idx < -rows || *padding_idx >= rows) {
    fail("padding_idx is {}; expected one of the {} rows of weight", *padding_idx, rows);
  }
  return *padding_idx < 0 ? *padding_idx + rows : *padding_idx;
}

}  // namespace

TensorSpec embedding_meta(const Tensor& weight, const Tensor& indices, std::int64_t /*padding_idx*/,
                          bool /*scale_grad_by_freq*/, bool /*sparse*/) {
  check_lookup(weight, indices);
  return indexed_spec(select_rows(weight, indices).shape, weight);
}

void embedding_kernel(const Tensor& out, const Tensor& weight, const Tensor& indices,
                      std::int64_t /*padding_idx*/, bool /*scale_grad_by_freq*/, bool /*sparse*/) {
  gather_into(out, weight, select_rows(weight, indices));
}

void embedding_renorm_inplace_composite(const Tensor& self, const Tensor& indices, double max_norm,
                                        double norm_type) {
  // PyTorch's, with which the rows end just short of the limit and are left alone the next time.
  constexpr double kSlack = 1e-7;
  const Tensor named = indices.flatten();
  const Tensor rows = embedding(self, named);
  const Tensor norms = linalg::vector_norm(rows, norm_type, 1, true, compute_dtype(rows.dtype()));
  const Tensor factors = where(norms > max_norm, max_norm / (norms + kSlack), 1);
  self.index_copy_(0, named.to(kLong), (rows * factors).to(self.dtype()));
}

std::tuple<Tensor, Tensor, Tensor, Tensor> embedding_bag_composite(
    const Tensor& weight, const Tensor& indices, const Tensor& offsets, bool scale_grad_by_freq,
    std::int64_t mode, bool sparse, OptionalRef<Tensor> per_sample_weights,
    bool include_last_offset, std::optional<std::int64_t> padding_idx) {
  check_bags(weight, indices, mode, per_sample_weights);
  const std::int64_t padding = padding_row(padding_idx, weight.size(0));
  const ScalarType compute = compute_dtype(weight.dtype());
  const Bags bags(indices, offsets, include_last_offset);
  const auto rows = [&] { return embedding(weight, indices, padding, scale_grad_by_freq, sparse); };
  const auto is_padding = [&] { return (indices == padding).unsqueeze(1); };
  const Tensor sizes = padding_idx
                           ? bags.sizes - bags.reduce(is_padding().to(kLong), "sum", 0).squeeze(1)
                           : bags.sizes;

  if (mode == kMaxOfBag) {
    // Empty bags get the zeros that follow the rows.
    const Tensor padded = constant_pad_nd(rows(), {0, 0, 0, 1});
    const Tensor peaks = find_peaks(bags, padded.detach().slice(0, 0, -1), is_padding());
    return {padded.gather(0, peaks), bags.owners, sizes,
            constant_pad_nd(indices, {0, 1}).take(peaks)};
  }
  Tensor sums;
  if (!padding_idx && weight.dtype() == compute && weight.is_contiguous()) {
    const Tensor factors =
        per_sample_weights ? *per_sample_weights : ones(indices.sizes(), weight.options());
    sums = _embedding_sums(weight, indices, factors, bags.starts, bags.owners, scale_grad_by_freq,
                           sparse);
  } else {
    Tensor terms = rows().to(compute);
    if (per_sample_weights) terms = terms * per_sample_weights->unsqueeze(1);
    sums = bags.reduce(padding_idx ? terms.masked_fill(is_padding(), 0) : terms, "sum", 0);
  }
  if (mode == kMeanOfBag) sums = sums / sizes.clamp_min(1).unsqueeze(1);
  return {sums.to(weight.dtype()), bags.owners, sizes, sizes};
}

TensorSpec embedding_sums_meta(const Tensor& weight, const Tensor& /*indices*/,
                               const Tensor& /*factors*/, const Tensor& starts,
                               const Tensor& /*owners*/, bool /*scale_grad_by_freq*/,
                               bool /*sparse*/) {
  return {{starts.numel() - 1, weight.size(1)}, weight.dtype(), weight.device()};
}

void embedding_sums_kernel(const Tensor& out, const Tensor& weight, const Tensor& indices,
                           const Tensor& factors, const Tensor& starts, const Tensor& /*owners*/,
                           bool /*scale_grad_by_freq*/, bool /*sparse*/) {
  if (indices.numel() == 0) return fill_elements(out, 0);
  // The product would complain too, but of a sparse tensor.
  fail_if_any(indices.clamp(0, weight.size(0) - 1) != indices,
              [](Fault /*fault*/) { fail("an index is out of bounds; expected rows of weight"); });
  const CompressedMatrix bags = {starts, laid_out(indices, kLong), plain_contiguous(factors)};
  const Tensor table = plain_contiguous(weight);
  backend_of(out).sparse_product({out, bags, table});
}

Tensor one_hot_composite(const Tensor& self, std::int64_t num_classes) {
  check_dtype("input", self.dtype(), {kLong});
  if (num_classes == -1) {
    if (self.numel() == 0) fail("input is empty; expected num_classes, which it cannot tell");
    num_classes = add_sizes(std::max<std::int64_t>(self.max().item<std::int64_t>(), 0), 1);
  }
  if (num_classes < 0 || (num_classes == 0 && self.numel() > 0)) {
    fail("num_classes is {}; expected a positive number, or -1", num_classes);
  }
  DimVector shape = self.sizes();
  shape.push_back(num_classes);
  const Tensor rows = zeros(shape, self.options());
  const Tensor labels = self.unsqueeze(-1);
  const IndexRules rules = {.wraps = false, .complain = [](Fault fault) {
                              fail("a label is {}; expected one from 0 to {}", fault.value,
                                   fault.limit - 1);
                            }};
  scatter_into(rows, select_along(labels.sizes(), self.dim(), labels, rules), 1, Combine::Replace,
               /*checks_first=*/false);
  return rows;
}

}  // namespace rushlight::ops
