// A sparse matrix times a vector, in equal shares whatever the lengths of the rows. The entries and
// the ends of the rows form one sequence, of which each group takes a tile (Merrill and Garland,
// "Merge-based parallel sparse matrix-vector multiplication", 2016). One launch finds the row in
// which each tile begins, one sums the tiles, and one adds up the rows that span several.

#include "core/tensors.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/fault_reporter.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/sparse_product.h"
#include "gpu/kernels/sparse_sums.h"

namespace rushlight::gpu {
namespace {

constexpr int kTeam = kWidestSparseTeam;
constexpr int kTeams = kGroupSize / kTeam;
/// The parts into which a step of the search cuts its range.
constexpr int kFanOut = 8;

/// The entries of a thread. An odd count keeps the threads on different banks of shared memory.
int depth_for(ScalarType dtype) { return dtype == kComplexDouble ? 5 : 7; }

/// The sum of some neighbouring terms, from the last end of a row among them.
struct OpenSum {
  Words sum;
  Condition has_end;
};

struct TileKernel {
  enum class Job : std::uint8_t { FindRows, SumTiles, JoinTiles };

  Job job;
  ScalarType dtype;
  ScalarType index;

  struct Arguments {
    Argument<std::byte*> out;
    /// For each tile and for the end, the number of rows that end before it.
    Argument<std::uint32_t*> first_rows;
    /// For each tile, the sum of its terms after the last end of a row.
    Argument<std::byte*> open_sums;
    Argument<const std::byte*> starts;
    Argument<const std::byte*> indices;
    Argument<const std::byte*> values;
    Argument<const std::byte*> vector;
    Argument<std::uint64_t> inner;
    Argument<std::uint32_t> rows;
    Argument<std::uint32_t> entries;
    Argument<std::uint32_t> tiles;
    FaultReporter faults;
  };

  static int group_size() { return kGroupSize; }
  void trace(const Arguments& arguments) const;
};

class TileThread {
 public:
  TileThread(const TileKernel& kernel, const TileKernel::Arguments& arguments)
      : arguments_(arguments),
        dtype_(kernel.dtype),
        index_(kernel.index),
        words_(words_in(dtype_)),
        depth_(depth_for(dtype_)),
        tile_size_(depth_ * kGroupSize) {}

  void find_first_row() const {
    const U32 tile = global_index();
    return_if(tile > arguments_.tiles());
    const U64 position = wide(position_of(tile));
    Variable<U32> low(select(tile == arguments_.tiles(), arguments_.rows(), U32(0)));
    Variable<U32> high(select(tile == 0, U32(0), arguments_.rows()));
    loop_while([&] { return low.get() < high.get(); },
               [&] {
                 const U32 first = low;
                 const U32 last = high.get() - 1;
                 const U32 step = (last - first) / kFanOut + 1;
                 U32 new_low = first;
                 U32 new_high = high;
                 for (int i = 1; i < kFanOut; ++i) {
                   const U32 row = smaller(first + step * i - 1, last);
                   const Condition ends_before = start_of(row + 1) + wide(row) < position;
                   new_low = select(ends_before, row + 1, new_low);
                   new_high = select(ends_before, new_high, smaller(row, new_high));
                 }
                 low = new_low;
                 high = new_high;
               });
    arguments_.first_rows().store(tile, low);
  }

  void sum_tile() const {
    const Tile tile = tile_at(group_index());
    const Condition is_unsound = (tile.first_row > tile.end_row) | (tile.begin > tile.end) |
                                 (tile.end > arguments_.entries());
    arguments_.faults.report_if(is_unsound);
    return_if(is_unsound);

    const SharedWords terms(tile_size_ * words_);
    const Shared<U32> ends_row(tile_size_);
    for (int i = 0; i < depth_; ++i) ends_row.store(thread_index() + i * kGroupSize, 0);
    barrier();
    gather_terms(tile, terms);
    for_each_row(tile, [&](U32 /*row*/, Condition has_terms, U32 last_term, Condition is_bad) {
      when(has_terms, [&] { ends_row.store(last_term, 1); });
      arguments_.faults.report_if(is_bad);
    });
    barrier();
    accumulate(terms, ends_row);
    barrier();
    for_each_row(tile, [&](U32 row, Condition has_terms, U32 last_term, Condition /*is_bad*/) {
      const Words sum = terms.load(select(has_terms, last_term, U32(0)) * words_, words_);
      store(arguments_.out(), row, select_words(has_terms, sum, zero()));
    });
  }

  /// A team adds to the first row that ends in a tile what the tiles before hold of it.
  void join_tiles() const {
    const U32 number = group_index() * kTeams + thread_index() / kTeam;
    const U32 last = smaller(number, arguments_.tiles() - 1);
    const Tile tile = tile_at(last);
    const Condition ends_row = (number == last) & (tile.first_row < tile.end_row);
    const U32 first = (low_word(start_of(tile.first_row)) + tile.first_row) / tile_size_;
    RunOfSums sum(dtype_, 1);
    loop(select(ends_row, first, last) + thread_index() % kTeam, last, kTeam,
         [&](U32 earlier) { sum.add(load(arguments_.open_sums(), wide(earlier))); });
    sum.join(0, team_bits_for(kTeam), kTeam);
    return_if((!ends_row) | (thread_index() % kTeam != 0));
    sum.add(load(arguments_.out(), wide(tile.first_row)));
    store(arguments_.out(), tile.first_row, sum.get());
  }

 private:
  /// The rows that end in it, and its entries.
  struct Tile {
    U32 first_row;
    U32 end_row;
    U32 begin;
    U32 end;
  };

  Words zero() const { return Words(words_); }
  U64 start_of(U32 row) const { return load_index(arguments_.starts().address(), row, index_); }
  Words load(const Pointer<const std::byte>& array, U64 position) const {
    return load_run(array.address(), position, dtype_, 1);
  }
  void store(const Pointer<std::byte>& array, U32 position, const Words& number) const {
    store_run(array.address(), wide(position), dtype_, number);
  }

  U32 position_of(U32 tile) const {
    return select(tile == arguments_.tiles(), arguments_.rows() + arguments_.entries(),
                  tile * tile_size_);
  }

  Tile tile_at(U32 number) const {
    const U32 first_row = arguments_.first_rows().load(number);
    const U32 end_row = arguments_.first_rows().load(number + 1);
    return {first_row, end_row, position_of(number) - first_row, position_of(number + 1) - end_row};
  }

  /// Places beyond the tile's entries get zeros.
  void gather_terms(const Tile& tile, const SharedWords& terms) const {
    const U32 last = smaller(larger(tile.end, 1), arguments_.entries()) - 1;
    std::vector<Words> products;
    Condition is_bad = false;
    for (int i = 0; i < depth_; ++i) {
      const U32 entry = smaller(tile.begin + thread_index() + i * kGroupSize, last);
      const U64 column = load_index(arguments_.indices().address(), entry, index_);
      is_bad = is_bad | (column >= arguments_.inner());
      products.push_back(
          product_of(dtype_, load(arguments_.values(), wide(entry)),
                     load(arguments_.vector(), smaller(column, arguments_.inner() - 1))));
    }
    for (int i = 0; i < depth_; ++i) {
      const U32 place = thread_index() + i * kGroupSize;
      terms.store(place * words_, select_words(tile.begin + place < tile.end, products[i], zero()));
    }
    arguments_.faults.report_if(is_bad);
  }

  using RowVisit = FunctionRef<void(U32 row, Condition has_terms, U32 last_term, Condition is_bad)>;

  void for_each_row(const Tile& tile, RowVisit visit) const {
    loop(tile.first_row + thread_index(), tile.end_row, kGroupSize, [&](U32 row) {
      const U64 begin = start_of(row);
      const U64 end = start_of(row + 1);
      const Condition is_bad =
          (begin > end) | (end < wide(tile.begin)) | (end > wide(tile.end)) |
          ((row == 0) & (begin != 0)) |
          ((row == arguments_.rows() - 1) & (end != wide(arguments_.entries())));
      const Condition has_terms = (!is_bad) & (low_word(end) > larger(low_word(begin), tile.begin));
      visit(row, has_terms, low_word(end) - tile.begin - 1, is_bad);
    });
  }

  OpenSum joined(const OpenSum& earlier, const OpenSum& later) const {
    return {select_words(later.has_end, later.sum, sum_of(dtype_, earlier.sum, later.sum)),
            earlier.has_end | later.has_end};
  }

  /// What the thread `distance` places before this one in its team has; nothing if there is none.
  OpenSum from_before(const OpenSum& own, int distance) const {
    const U32 member = thread_index() % kTeam;
    const U32 source = (member - distance) % kTeam;
    Words sum = own.sum;
    for (U32& word : sum) word = shuffle_word(word, source, kTeam);
    const U32 has_end = shuffle_word(select(own.has_end, U32(1), U32(0)), source, kTeam);
    return {select_words(member >= distance, sum, zero()), (member >= distance) & (has_end != 0)};
  }

  /// The open sum of all threads before this one in the group.
  Words carried(OpenSum own) const {
    for (int distance = 1; distance < kTeam; distance *= 2) {
      own = joined(from_before(own, distance), own);
    }
    const U32 team = thread_index() / kTeam;
    const SharedWords team_sums(kTeams * words_);
    const Shared<U32> team_has_end(kTeams);
    when(thread_index() % kTeam == kTeam - 1, [&] {
      team_sums.store(team * words_, own.sum);
      team_has_end.store(team, select(own.has_end, U32(1), U32(0)));
    });
    barrier();
    OpenSum before = {zero(), false};
    for (int other = 0; other < kTeams - 1; ++other) {
      const OpenSum next = {team_sums.load(other * words_, words_), team_has_end.load(other) != 0};
      before.sum = select_words(team > other, joined(before, next).sum, before.sum);
    }
    return joined(before, from_before(own, 1)).sum;
  }

  /// Replaces each term by the sum of those of its row up to it.
  void accumulate(const SharedWords& terms, const Shared<U32>& ends_row) const {
    const U32 first = thread_index() * depth_;
    std::vector<OpenSum> own;
    OpenSum all = {zero(), false};
    for (int i = 0; i < depth_; ++i) {
      own.push_back({terms.load((first + i) * words_, words_), ends_row.load(first + i) != 0});
      all = {select_words(own[i].has_end, zero(), sum_of(dtype_, all.sum, own[i].sum)),
             all.has_end | own[i].has_end};
    }
    Words sum = carried(all);
    for (int i = 0; i < depth_; ++i) {
      sum = sum_of(dtype_, sum, own[i].sum);
      terms.store((first + i) * words_, sum);
      sum = select_words(own[i].has_end, zero(), sum);
    }
    when(thread_index() == kGroupSize - 1,
         [&] { store(arguments_.open_sums(), group_index(), sum); });
  }

  const TileKernel::Arguments& arguments_;
  ScalarType dtype_;
  ScalarType index_;
  int words_;
  int depth_;
  int tile_size_;
};

void TileKernel::trace(const Arguments& arguments) const {
  const TileThread thread(*this, arguments);
  switch (job) {
    case Job::FindRows: return thread.find_first_row();
    case Job::SumTiles: return thread.sum_tile();
    case Job::JoinTiles: return thread.join_tiles();
  }
}

}  // namespace

void sparse_times_vector(GpuBackend& backend, const SparseProduct& product) {
  const auto& [out, matrix, vector] = product;
  const std::int64_t entries = matrix.values.numel();
  const std::int64_t tiles =
      divide_up(out.numel() + entries, std::int64_t{kGroupSize} * depth_for(out.dtype()));
  const Tensor first_rows = allocate_tensor({tiles + 1}, kUInt32, out.device());
  const Tensor open_sums = allocate_tensor({tiles}, out.dtype(), out.device());
  const TileKernel::Arguments arguments = {.out = out.data_ptr(),
                                           .first_rows = first_rows.data_ptr(),
                                           .open_sums = open_sums.data_ptr(),
                                           .starts = matrix.starts.data_ptr(),
                                           .indices = matrix.indices.data_ptr(),
                                           .values = matrix.values.data_ptr(),
                                           .vector = vector.data_ptr(),
                                           .inner = static_cast<std::uint64_t>(vector.numel()),
                                           .rows = static_cast<std::uint32_t>(out.numel()),
                                           .entries = static_cast<std::uint32_t>(entries),
                                           .tiles = static_cast<std::uint32_t>(tiles),
                                           .faults = {backend, complain_of_sparse_index}};
  const auto launch = [&](TileKernel::Job job, std::int64_t groups) {
    backend.launch(TileKernel{job, product.out.dtype(), product.rows.starts.dtype()}, {groups},
                   arguments);
  };
  launch(TileKernel::Job::FindRows, divide_up(tiles + 1, kGroupSize));
  launch(TileKernel::Job::SumTiles, tiles);
  if (tiles > 1) launch(TileKernel::Job::JoinTiles, divide_up(tiles, kTeams));
}

}  // namespace rushlight::gpu
