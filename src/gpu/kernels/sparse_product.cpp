// A sparse matrix times a dense one, however uneven its rows are. A team takes each row, with some
// threads side by side on the dense columns and the others on further entries. The team's whole
// group takes a row that is too long for that. Where a row holds whole chunks of entries, a launch
// before has summed each of those in a group of its own.

#include "gpu/kernels/sparse_product.h"

#include "core/fail.h"
#include "core/tensors.h"
#include "gpu/kernels/fault_reporter.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/sparse_sums.h"

namespace rushlight::gpu {
namespace {

constexpr std::uint32_t kGroupBits = std::countr_zero<unsigned>(kGroupSize);
/// The entries whose loads a thread has in flight.
constexpr int kDepth = 4;
/// A thread of a team takes no more than 2 to the power of this of its row's entries.
constexpr std::uint32_t kShareBits = 6;
constexpr std::uint32_t kLeastChunkBits = 11;

struct SparseKernel {
  bool sums_chunks;
  ScalarType dtype;
  ScalarType index;
  /// A thread takes one run of columns or, where rows are not aligned, single ones a team apart.
  std::uint8_t run;
  std::uint8_t strips;

  struct Arguments {
    Argument<std::byte*> out;
    Argument<std::byte*> chunk_sums;
    Argument<const std::byte*> starts;
    Argument<const std::byte*> indices;
    Argument<const std::byte*> values;
    Argument<const std::byte*> dense;
    Argument<std::uint64_t> inner;
    Argument<std::uint32_t> rows;
    Argument<std::uint32_t> entries;
    Argument<std::uint32_t> runs;
    Argument<std::uint32_t> chunks;
    Argument<std::uint32_t> chunk_bits;
    Argument<std::uint32_t> column_bits;
    Argument<std::uint32_t> team_bits;
    FaultReporter faults;
  };

  static int group_size() { return kGroupSize; }
  void trace(const Arguments& arguments) const;
};

class SparseThread {
 public:
  SparseThread(const SparseKernel& kernel, const SparseKernel::Arguments& arguments)
      : kernel_(kernel),
        arguments_(arguments),
        column_((group_index(1) * kernel.strips << arguments.column_bits()) +
                low_bits(arguments.column_bits())) {}

  void sum_chunk() {
    const U32 begin = group_index() << arguments_.chunk_bits();
    const U32 end = begin + (U32(1) << arguments_.chunk_bits());
    return_if(start_after(begin) < cast<std::uint64_t>(end));
    RunOfSums sums(kernel_.dtype, kernel_.run * kernel_.strips);
    add_entries(sums, {begin, end}, kGroupBits);
    finish(sums, kGroupBits, kGroupSize, arguments_.chunk_sums(), group_index(), true);
    arguments_.faults.report_if(is_faulty_);
  }

  void sum_rows() {
    const Shared<U32> long_rows(1);
    when(thread_index() == 0, [&] { long_rows.store(0, 0); });
    barrier();
    const U32 team_bits = arguments_.team_bits();
    const U32 count = U32(kGroupSize) >> team_bits;
    const U32 row = group_index() * count + (thread_index() >> team_bits);
    const Entries entries = entries_of(row);
    const Condition is_left = is_long(entries);
    when(is_left, [&] { long_rows.add_atomically(0, 1); });

    RunOfSums sums(kernel_.dtype, kernel_.run * kernel_.strips);
    add_entries(sums, {entries.begin, select(is_left, entries.begin, entries.end)}, team_bits);
    finish(sums, team_bits, kWidestSparseTeam, arguments_.out(), row,
           (row < arguments_.rows()) & !is_left);
    barrier();
    when(long_rows.load(0) != 0, [&] {
      loop(group_index() * count, (group_index() + 1) * count, 1, [&](U32 any_row) {
        const Entries all = entries_of(any_row);
        when(is_long(all), [&] { sum_long_row(any_row, all); });
      });
    });
    arguments_.faults.report_if(is_faulty_);
  }

 private:
  struct Entries {
    U32 begin;
    U32 end;
  };

  static U32 low_bits(U32 count) { return thread_index() & ((U32(1) << count) - 1); }

  U64 start_of(U32 row) const {
    return load_index(arguments_.starts().address(), row, kernel_.index);
  }

  /// The first start that lies beyond the entry.
  U64 start_after(U32 entry) const {
    Variable<U32> low;
    Variable<U32> high(arguments_.rows());
    loop_while([&] { return low.get() < high.get(); },
               [&] {
                 const U32 middle = (low.get() + high.get()) / 2;
                 const Condition is_beyond = start_of(middle) > cast<std::uint64_t>(entry);
                 low = select(is_beyond, low.get(), middle + 1);
                 high = select(is_beyond, middle, high.get());
               });
    return start_of(low);
  }

  /// None for a row that does not exist, or whose starts are out of range.
  Entries entries_of(U32 row) {
    const U32 last = arguments_.rows() - 1;
    const U64 total = cast<std::uint64_t>(arguments_.entries());
    const U64 begin = start_of(smaller(row, last));
    const U64 end = start_of(smaller(row, last) + 1);
    const Condition is_bad = (begin > end) | (end > total) | ((row == 0) & (begin != 0)) |
                             ((row == last) & (end != total));
    is_faulty_ = is_faulty_.get() | is_bad;
    const Condition has_none = is_bad | (row > last);
    return {select(has_none, U32(0), low_word(begin)), select(has_none, U32(0), low_word(end))};
  }

  Condition is_long(const Entries& entries) const {
    const U32 bits = arguments_.team_bits() - arguments_.column_bits() + kShareBits;
    return entries.end - entries.begin > (U32(1) << bits);
  }

  U32 column_of(int strip) const { return column_ + (U32(strip) << arguments_.column_bits()); }

  /// The number of one of this thread's runs in a dense matrix. Spare threads repeat a row's last.
  U64 run_in(U64 row, int strip) const {
    return row * cast<std::uint64_t>(arguments_.runs()) +
           cast<std::uint64_t>(smaller(column_of(strip), arguments_.runs() - 1));
  }

  Words load_columns(const Pointer<const std::byte>& matrix, U64 row) const {
    Words words;
    for (int strip = 0; strip < kernel_.strips; ++strip) {
      const Words run = load_run(matrix.address(), run_in(row, strip), kernel_.dtype, kernel_.run);
      words.insert(words.end(), run.begin(), run.end());
    }
    return words;
  }

  /// This thread's share of the terms, in a team of that many bits.
  void add_entries(RunOfSums& sums, const Entries& entries, U32 team_bits) {
    const U32 step = U32(1) << (team_bits - arguments_.column_bits());
    const U32 own = entries.begin + (low_bits(team_bits) >> arguments_.column_bits());
    loop(own, entries.end, step * kDepth, [&](U32 first) {
      std::vector<Words> factors;
      std::vector<Words> terms;
      Condition is_bad = false;
      for (int i = 0; i < kDepth; ++i) {
        const U32 entry = smaller(first + step * i, entries.end - 1);
        const U64 row = load_index(arguments_.indices().address(), entry, kernel_.index);
        is_bad = is_bad | (row >= arguments_.inner());
        factors.push_back(
            load_run(arguments_.values().address(), cast<std::uint64_t>(entry), kernel_.dtype, 1));
        terms.push_back(load_columns(arguments_.dense(), smaller(row, arguments_.inner() - 1)));
      }
      for (int i = 0; i < kDepth; ++i) {
        sums.add_products(first + step * i < entries.end, factors[i], terms[i]);
      }
      is_faulty_ = is_faulty_.get() | is_bad;
    });
  }

  void sum_long_row(U32 row, const Entries& entries) {
    const U32 bits = arguments_.chunk_bits();
    const U32 first_chunk = ((entries.begin + ((U32(1) << bits) - 1)) >> bits);
    const U32 end_chunk = smaller(entries.end >> bits, arguments_.chunks());
    const Condition has_chunks = first_chunk < end_chunk;
    const Entries chunked = {select(has_chunks, first_chunk << bits, entries.end),
                             select(has_chunks, end_chunk << bits, entries.end)};
    RunOfSums sums(kernel_.dtype, kernel_.run * kernel_.strips);
    add_entries(sums, {entries.begin, chunked.begin}, kGroupBits);
    add_entries(sums, {chunked.end, entries.end}, kGroupBits);
    loop(first_chunk + (thread_index() >> arguments_.column_bits()), end_chunk,
         U32(kGroupSize) >> arguments_.column_bits(), [&](U32 chunk) {
           sums.add(load_columns(arguments_.chunk_sums(), cast<std::uint64_t>(chunk)));
         });
    finish(sums, kGroupBits, kGroupSize, arguments_.out(), row, true);
  }

  /// Joins the shares of a team, and stores them in a row of a dense matrix.
  void finish(RunOfSums& sums, U32 team_bits, int width, const Pointer<std::byte>& matrix, U32 row,
              Condition is_wanted) const {
    sums.join(arguments_.column_bits(), team_bits, width);
    const Condition is_first = (low_bits(team_bits) >> arguments_.column_bits()) == 0;
    const Words words = sums.get();
    const auto size = std::ssize(words) / kernel_.strips;
    for (int strip = 0; strip < kernel_.strips; ++strip) {
      when(is_wanted & is_first & (column_of(strip) < arguments_.runs()), [&] {
        store_run(matrix.address(), run_in(cast<std::uint64_t>(row), strip), kernel_.dtype,
                  {words.begin() + strip * size, words.begin() + (strip + 1) * size});
      });
    }
  }

  const SparseKernel& kernel_;
  const SparseKernel::Arguments& arguments_;
  U32 column_;
  Variable<Condition> is_faulty_;
};

void SparseKernel::trace(const Arguments& arguments) const {
  SparseThread thread(*this, arguments);
  sums_chunks ? thread.sum_chunk() : thread.sum_rows();
}

}  // namespace

void sparse_product(GpuBackend& backend, const SparseProduct& product) {
  const auto& [out, matrix, dense] = product;
  const std::int64_t rows = out.size(0);
  const std::int64_t entries = matrix.values.numel();
  if (std::max({rows, entries, out.size(1)}) >= kIndexLimit) {
    fail<NotImplementedError>(
        "the product has {} entries and shape {}; expected each count to be below 2^31 on {}",
        entries, out.sizes(), out.device());
  }
  if (out.size(1) == 1) return sparse_times_vector(backend, product);
  const std::uint8_t run = run_for(dense, out);
  SparseKernel kernel = {true, out.dtype(), matrix.starts.dtype(), run,
                         static_cast<std::uint8_t>(kVectorBytes / out.element_size() / run)};
  const std::int64_t runs = out.size(1) / run;
  const std::uint32_t column_bits = team_bits_for(divide_up(runs, kernel.strips));
  const std::uint32_t team_bits = team_bits_for(divide_up(entries, rows * kDepth) << column_bits);
  const std::uint32_t chunk_bits = std::max(kGroupBits - column_bits + kShareBits, kLeastChunkBits);
  const bool may_hold_chunk = !matrix.is_canonical || dense.size(0) >> chunk_bits > 0;
  const std::int64_t chunks = may_hold_chunk ? entries >> chunk_bits : 0;
  const Tensor chunk_sums = allocate_tensor({chunks, out.size(1)}, out.dtype(), out.device());

  const SparseKernel::Arguments arguments = {.out = out.data_ptr(),
                                             .chunk_sums = chunk_sums.data_ptr(),
                                             .starts = matrix.starts.data_ptr(),
                                             .indices = matrix.indices.data_ptr(),
                                             .values = matrix.values.data_ptr(),
                                             .dense = dense.data_ptr(),
                                             .inner = static_cast<std::uint64_t>(dense.size(0)),
                                             .rows = static_cast<std::uint32_t>(rows),
                                             .entries = static_cast<std::uint32_t>(entries),
                                             .runs = static_cast<std::uint32_t>(runs),
                                             .chunks = static_cast<std::uint32_t>(chunks),
                                             .chunk_bits = chunk_bits,
                                             .column_bits = column_bits,
                                             .team_bits = team_bits,
                                             .faults = {backend, complain_of_sparse_index}};
  const std::int64_t tiles = divide_up(runs, std::int64_t{kernel.strips} << column_bits);
  if (chunks > 0) backend.launch(kernel, {chunks, tiles}, arguments);
  kernel.sums_chunks = false;
  backend.launch(kernel, {divide_up(rows, kGroupSize >> team_bits), tiles}, arguments);
}

}  // namespace rushlight::gpu
