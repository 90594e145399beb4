#include <algorithm>
#include <numeric>
#include <vector>

#include "core/fail.h"
#include "core/tensor_impl.h"
#include "generated/sets_parts.h"
#include "ops/checks.h"
#include "ops/huge_sizes.h"
#include "rushlight/operators.h"

namespace rushlight::ops {
namespace {

/// The count of ways to choose `r` of `spare + r` things.
std::int64_t count_combinations(std::int64_t spare, std::int64_t r) {
  const std::int64_t more = std::max(spare, r);
  std::int64_t count = 1;
  for (std::int64_t i = 1; i <= std::min(spare, r); ++i) {
    // count * (more + i) / i is whole, and is found without a larger product.
    const std::int64_t common = std::gcd(count, i);
    std::int64_t factor = 0;
    if (__builtin_add_overflow(more, i, &factor) ||
        __builtin_mul_overflow(count / common, factor / (i / common), &count)) {
      fail<ShapeError>("the count of combinations of {} elements overflows; expected below 2^63",
                       r);
    }
  }
  return count;
}

}  // namespace

// Each row is found from its number, counted from the last, in the combinatorial number system
// (Knuth, The Art of Computer Programming, 7.2.1.3). A choice's gap is how far it lies before the
// last element that it could be, and gaps never grow along a row.
Tensor combinations_composite(const Tensor& self, std::int64_t r, bool with_replacement) {
  check_rank({"input", self}, 1);
  if (r < 0) fail("r is {}; expected at least 0", r);
  if (r == 0) return empty({0}, self.options());
  const std::int64_t widest_gap = self.numel() - (with_replacement ? 1 : r);
  if (widest_gap < 0) return self.narrow(0, 0, 0).reshape({0, r}).clone();

  const std::int64_t rows = count_combinations(widest_gap, r);
  check_room_for_list(r, sizeof(TensorImpl), "a table for each choice");
  const TensorOptions options = self.options().dtype(kLong);
  const Tensor positions = empty({r, rows}, options);
  // Element g of table j counts the ways to make j + 1 choices with gaps below g.
  std::vector<Tensor> tables = {arange(widest_gap + 1, options)};
  while (std::ssize(tables) < r) tables.push_back(tables.back().cumsum(0));

  Tensor rest = arange(rows - 1, -1, -1, options);
  for (std::int64_t choice = 0; choice < r; ++choice) {
    const Tensor& table = tables[r - 1 - choice];
    const bool is_last = choice == r - 1;
    const Tensor gaps = is_last ? rest : searchsorted(table.slice(0, 1), rest, false, true);
    sub_out(positions.select(0, choice), widest_gap + (with_replacement ? 0 : choice), gaps);
    if (!is_last) rest.sub_(table.index_select(0, gaps));
  }
  return self.unsqueeze(1).expand({-1, r}).gather(0, positions.t());
}

}  // namespace rushlight::ops
