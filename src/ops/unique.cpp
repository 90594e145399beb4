#include <algorithm>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "generated/sets_parts.h"
#include "ops/checks.h"
#include "ops/sorting.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

using Unique = std::tuple<Tensor, Tensor, Tensor>;

Tensor all_but_first(const Tensor& tensor) { return tensor.narrow(0, 1, tensor.size(0) - 1); }
Tensor all_but_last(const Tensor& tensor) { return tensor.narrow(0, 0, tensor.size(0) - 1); }

/// One before each item, and one after the last.
std::int64_t count_of_marks(std::int64_t items) {
  if (items == std::numeric_limits<std::int64_t>::max())
    fail<ShapeError>("input has {} items; expected fewer than 2^63 - 1", items);
  return items + 1;
}

/// Runs of equal items in a sequence of at least one.
class Runs {
 public:
  Runs(std::int64_t count, Device device)
      : count_(count), marks_(ones({count_of_marks(count)}, TensorOptions(kBool).device(device))) {}

  /// To be filled with whether each item but the first differs from the one before.
  Tensor changes() const { return marks_.narrow(0, 1, count_ - 1); }

  /// Whether each item starts a run.
  Tensor firsts() const { return all_but_last(marks_); }
  /// Where each run starts, and then where the last ends.
  Tensor bounds() const { return marks_.nonzero().view({-1}); }

  /// The run of each item. Given the order that the items were put in, it undoes that. This is the
  /// last use of the object.
  Tensor numbers(const Tensor& order) && {
    marks_.select(0, 0).fill_(false);
    const Tensor in_order = firsts().cumsum(0);
    return order.defined() ? empty_like(in_order).scatter_(0, order, in_order) : in_order;
  }

 private:
  std::int64_t count_;
  /// Whether a run starts or ends before each item, and after the last.
  Tensor marks_;
};

Tensor lengths_between(const Tensor& bounds) {
  return all_but_first(bounds) - all_but_last(bounds);
}

Tensor no_indices(const Tensor& self) { return empty({0}, self.options().dtype(kLong)); }

Unique unique_elements(const Tensor& self, bool sorts, bool return_inverse, bool return_counts) {
  Tensor items = self.reshape({-1});
  if (self.numel() == 0) {
    return {items.clone(), return_inverse ? no_indices(self).view(self.sizes()) : no_indices(self),
            no_indices(self)};
  }
  Tensor order;
  if (sorts && return_inverse) {
    std::tie(items, order) = items.sort();
  } else if (sorts) {
    items = ascending(items, 0);
  }
  Runs runs(items.numel(), self.device());
  ne_out(runs.changes(), all_but_first(items), all_but_last(items));
  const Tensor bounds = return_counts ? runs.bounds() : Tensor();
  Tensor values = return_counts ? items.index_select(0, all_but_last(bounds))
                                : items.masked_select(runs.firsts());
  return {std::move(values),
          return_inverse ? std::move(runs).numbers(order).view(self.sizes()) : no_indices(self),
          return_counts ? lengths_between(bounds) : no_indices(self)};
}

/// The least and greatest element, if a counter for each integer between them is cheaper than a
/// sort.
std::optional<std::pair<std::int64_t, std::int64_t>> countable_range(const Tensor& self) {
  // Below this, the wait for the range would cost a GPU more than it saves.
  constexpr std::int64_t kFewest = 4096;
  if (self.is_floating_point() || self.dtype() == kUInt64 || self.numel() < kFewest) return {};
  const Tensor ends = empty({2}, self.options());
  aminmax_out(ends[0], ends[1], self);
  const std::vector<std::int64_t> numbers = ends.to_vector<std::int64_t>();
  std::int64_t span = 0;
  if (__builtin_sub_overflow(numbers[1], numbers[0], &span) || span > self.numel() / 2) return {};
  return std::pair(numbers[0], numbers[1]);
}

Unique unique_by_counting(const Tensor& self, std::int64_t least, std::int64_t greatest,
                          bool return_inverse, bool return_counts) {
  // Counting from zero saves a pass, where that needs few more counters.
  const std::int64_t origin = least > 0 && least <= self.numel() / 8 ? 0 : least;
  Tensor slots = self.reshape({-1}).to(kLong);
  if (origin != 0) slots = slots - origin;
  const Tensor counts = zeros({greatest - origin + 1}, slots.options()).scatter(0, slots, 1, "add");
  const Tensor used = counts.nonzero().view({-1});
  return {(used + origin).to(self.dtype()),
          return_inverse ? counts.ne(0).cumsum(0).sub_(1).index_select(0, slots).view(self.sizes())
                         : no_indices(self),
          return_counts ? counts.index_select(0, used) : no_indices(self)};
}

/// The order of a matrix's rows. Each round replaces the elements by their ranks in their columns,
/// and joins those of two neighbouring columns into one number.
Tensor lexicographic_order(const Tensor& matrix) {
  const std::int64_t rows = matrix.size(0);
  Tensor columns = matrix.t().contiguous();
  if (columns.size(0) > 1 && rows > std::int64_t{1} << 31) {
    fail<ShapeError>("input has {} slices; expected at most 2^31", rows);
  }
  while (columns.size(0) > 1) {
    const Tensor ranks = searchsorted(_sort_values(columns, 1), columns);
    const std::int64_t count = ranks.size(0);
    columns = ranks.slice(0, 0, count, 2) * rows;
    columns.narrow(0, 0, count / 2).add_(ranks.slice(0, 1, count, 2));
  }
  return columns.view({rows}).argsort();
}

Tensor differs_from_previous(const Tensor& rows) {
  return all_but_first(rows).ne(all_but_last(rows));
}

/// Returns the lexicographic order of the rows, and sets `changes` for that order. The first few
/// columns mostly decide it, so more are taken only if they do not.
Tensor sort_rows(const Tensor& matrix, const Tensor& changes) {
  constexpr std::int64_t kGrowth = 8;
  for (std::int64_t width = kGrowth;; width *= kGrowth) {
    Tensor order = lexicographic_order(matrix.slice(1, 0, width));
    const Tensor differs = differs_from_previous(matrix.index_select(0, order));
    changes.copy_(differs.any(1));
    if (width >= matrix.size(1) || changes.equal(differs.slice(1, 0, width).any(1))) return order;
  }
}

Unique unique_slices(const Tensor& self, bool sorts, bool return_inverse, bool return_counts,
                     std::int64_t dim) {
  const std::int64_t count = self.size(dim);
  if (std::ranges::count(self.sizes(), 0) > (count == 0 ? 1 : 0)) {
    fail<ShapeError>("input has shape {}; expected slices along dimension {} that are not empty",
                     self.sizes(), dim);
  }
  if (count == 0) return {self.clone(), no_indices(self), no_indices(self)};

  const Tensor matrix = self.detach().movedim(dim, 0).reshape({count, -1});
  Runs runs(count, self.device());
  Tensor order;
  if (sorts) {
    order = sort_rows(matrix, runs.changes());
  } else {
    runs.changes().copy_(differs_from_previous(matrix).any(1));
  }
  const Tensor bounds = runs.bounds();
  const Tensor starts = all_but_last(bounds);
  return {self.index_select(dim, sorts ? order.index_select(0, starts) : starts),
          return_inverse ? std::move(runs).numbers(order) : no_indices(self),
          return_counts ? lengths_between(bounds) : no_indices(self)};
}

}  // namespace

Unique unique_runs_composite(const Tensor& self, bool sorts, bool return_inverse,
                             bool return_counts, std::optional<std::int64_t> dim) {
  check_has_order("input", self.dtype());
  check_has_data({"input", self});
  if (dim) return unique_slices(self, sorts, return_inverse, return_counts, *dim);
  if (const auto range = sorts ? countable_range(self) : std::nullopt) {
    return unique_by_counting(self, range->first, range->second, return_inverse, return_counts);
  }
  return unique_elements(self, sorts, return_inverse, return_counts);
}

Unique unique2_composite(const Tensor& self, bool /*sorted*/, bool return_inverse,
                         bool return_counts) {
  return _unique_runs(self, true, return_inverse, return_counts, std::nullopt);
}

Unique unique_dim_composite(const Tensor& self, std::int64_t dim, bool /*sorted*/,
                            bool return_inverse, bool return_counts) {
  return _unique_runs(self, true, return_inverse, return_counts, dim);
}

Unique unique_consecutive_composite(const Tensor& self, bool return_inverse, bool return_counts,
                                    std::optional<std::int64_t> dim) {
  return _unique_runs(self, false, return_inverse, return_counts, dim);
}

}  // namespace rushlight::ops
