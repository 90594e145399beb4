#include "gpu/kernels/sparse_sums.h"

#include "gpu/kernels/elements.h"
#include "gpu/kernels/matrix_argument.h"

namespace rushlight::gpu {
namespace {

/// `sum + x * y` for one number each, or `sum + x` without `y`.
template <class V>
Words step(std::span<const U32> sum, std::span<const U32> x, std::span<const U32> y) {
  const V before = from_words<V>(sum);
  const V term = from_words<V>(x);
  Words words;
  append_words(words, y.empty() ? before + term : add_product(before, term, from_words<V>(y)));
  return words;
}

Words step_each(ScalarType dtype, std::span<const U32> sums, std::span<const U32> terms,
                std::span<const U32> factors = {}) {
  auto* const step_one = dtype == kFloat           ? step<F32>
                         : dtype == kDouble        ? step<F64>
                         : dtype == kComplexFloat  ? step<Complex<F32>>
                         : dtype == kComplexDouble ? step<Complex<F64>>
                                                   : step<I64>;
  Words results;
  for (std::size_t i = 0; i < sums.size(); i += words_in(dtype)) {
    const Words result = step_one(sums.subspan(i), terms.subspan(i),
                                  factors.size() == sums.size() ? factors.subspan(i) : factors);
    results.insert(results.end(), result.begin(), result.end());
  }
  return results;
}

}  // namespace

std::uint8_t run_for(const Tensor& first, const Tensor& second) {
  const auto run = static_cast<int>(kVectorBytes / first.element_size());
  const bool fits = first.size(1) % run == 0 && is_aligned(first, run) && is_aligned(second, run);
  return fits ? run : 1;
}

Words sum_of(ScalarType dtype, const Words& x, const Words& y) { return step_each(dtype, x, y); }

Words product_of(ScalarType dtype, const Words& x, const Words& y) {
  return step_each(dtype, Words(x.size()), x, y);
}

RunOfSums::RunOfSums(ScalarType dtype, int run)
    : dtype_(dtype), sums_(Words(static_cast<std::size_t>(run) * words_in(dtype))) {}

Words RunOfSums::total() const {
  const Words sums = get();
  const int size = words_in(dtype_);
  Words total(sums.begin(), sums.begin() + size);
  for (std::size_t i = size; i < sums.size(); i += size) {
    total = step_each(dtype_, total, std::span(sums).subspan(i));
  }
  return total;
}

void RunOfSums::add(const Words& terms) { sums_.set(step_each(dtype_, get(), terms)); }

void RunOfSums::add_products(Condition counts, const Words& factors, const Words& terms) {
  const Words before = get();
  sums_.set(select_words(counts, step_each(dtype_, before, terms, factors), before));
}

void RunOfSums::join(U32 low, U32 high, int width) {
  loop(low, high, 1, [&](U32 bit) {
    const U32 partner = (thread_index() ^ (U32(1) << bit)) % width;
    Words others = get();
    for (U32& word : others) word = shuffle_word(word, partner, width);
    add(others);
  });
}

U64 load_index(U64 address, U32 position, ScalarType dtype) {
  if (dtype == kLong) return Pointer<const std::uint64_t>(address).load(position);
  return U64::from_bits(cast<std::int64_t>(Pointer<const std::int32_t>(address).load(position)));
}

Words load_run(U64 address, U64 number, ScalarType dtype, int run) {
  const auto bytes = static_cast<int>(element_size(dtype));
  return load_words(address + Offset(number).times(element_size(dtype) * run), bytes, run);
}

void store_run(U64 address, U64 number, ScalarType dtype, const Words& words) {
  store_words(address + Offset(number).times(4 * words.size()),
              static_cast<int>(element_size(dtype)), words);
}

}  // namespace rushlight::gpu
