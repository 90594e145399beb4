// A group moves its matrices between memory and shared memory as one stretch of whole vectors,
// whatever their size. In between, each thread computes a block of one product.

#include "gpu/kernels/packed_product.h"

#include <algorithm>
#include <vector>

#include "gpu/kernels/indexing.h"
#include "gpu/kernels/thread_matrices.h"

namespace rushlight::gpu {
namespace {

/// Any multiple of this many matrices is made of whole vectors.
constexpr int kAlignedCount = kVectorLength<float>;
constexpr std::int64_t kLongestSide = 16;
/// Fewer elements do not pay for a kernel of their very size.
constexpr std::int64_t kFewestElements = 1 << 18;

/// A key.
struct PackedLayout {
  ThreadLayout a;
  ThreadLayout b;
  bool conj_a;
  bool conj_b;
  /// Whether the factors are the same memory, as in `a @ a.mH`, which is then read once.
  bool shares_memory = false;
  /// The elements in one access.
  std::uint8_t run = 1;
  std::uint8_t threads_down = 1;
  std::uint8_t threads_across = 1;
  std::uint8_t per_group = 1;

  int team_size() const { return threads_down * threads_across; }
  int group_size() const { return (per_group * team_size() + 31) / 32 * 32; }
  int out_size() const { return a.rows * b.columns; }
  /// From one matrix to the next in shared memory, so that they start in different banks.
  int pitch(int size) const { return size % 8 == 0 ? size + run : size; }
  int b_start() const { return shares_memory ? 0 : per_group * pitch(a.size()); }
  /// The products take the place of their factors.
  int shared_entries() const {
    return std::max(b_start() + per_group * pitch(b.size()), per_group * pitch(out_size()));
  }
};

template <class T>
struct PackedProduct : PackedLayout {
  using Entry = Traced<T>;
  using Entries = std::vector<Entry>;

  struct Arguments {
    Argument<T*> out;
    Argument<const T*> a;
    Argument<const T*> b;
    Argument<std::uint32_t> batch;
  };

  /// The group's members of the batch.
  struct Stretch {
    U64 first;
    U32 count;
  };

  void trace(const Arguments& arguments) const {
    const U32 first = group_index() * per_group;
    const Stretch stretch{cast<std::uint64_t>(first),
                          smaller(arguments.batch() - first, U32(per_group))};
    const Shared<Entry> memory(shared_entries());
    const std::vector<Entries> of_a = fetch(arguments.a(), stretch, a.size());
    if (!shares_memory) stash(memory, b_start(), b.size(), fetch(arguments.b(), stretch, b.size()));
    stash(memory, 0, a.size(), of_a);
    barrier();
    multiply(memory);
    barrier();
    store(memory, arguments.out(), stretch);
  }

 private:
  int turns(int size) const { return divide_up(per_group * size, group_size() * run); }
  U32 run_start(int turn) const { return thread_index() * run + turn * group_size() * run; }
  /// Where shared memory has an element of the stretch.
  U32 place_of(U32 index, int size) const { return index + index / size * (pitch(size) - size); }

  /// An aligned run that holds one of a tensor's elements lies in memory that can be read.
  std::vector<Entries> fetch(Pointer<const T> matrices, const Stretch& stretch, int size) const {
    const U32 last = (stretch.count * size - 1) / run * run;
    std::vector<Entries> runs(turns(size));
    for (int turn = 0; turn < turns(size); ++turn) {
      runs[turn] = (matrices + stretch.first * size).load_run(smaller(run_start(turn), last), run);
    }
    return runs;
  }

  void stash(const Shared<Entry>& memory, int start, int size,
             const std::vector<Entries>& runs) const {
    for (int turn = 0; turn < turns(size); ++turn) {
      when(turn + 1 < turns(size) ? Condition(true) : run_start(turn) < per_group * size,
           [&] { memory.store_run(place_of(run_start(turn), size) + start, runs[turn]); });
    }
  }

  /// Threads take turns at the lines. Where none is left, a thread repeats its previous one.
  static std::vector<U32> lines_of(U32 position, int threads, int count) {
    std::vector<U32> lines = {position};
    for (int line = threads; line < count; line += threads) {
      const U32 next = position + line;
      lines.push_back(line + threads <= count ? next : select(next < count, next, lines.back()));
    }
    return lines;
  }

  static Entry entry_of(const Shared<Entry>& memory, U32 start, const ThreadLayout& layout,
                        bool conjugated, U32 row, U32 column) {
    const bool by_rows = layout.packing == ThreadLayout::Packing::RowMajor;
    Entry entry =
        memory.load(start + (by_rows ? row * layout.columns + column : column * layout.rows + row));
    if constexpr (!math::Lanes<Entry>) entry.im = conjugated ? -entry.im : entry.im;
    return entry;
  }

  void multiply(const Shared<Entry>& memory) const {
    const U32 team = thread_index() / team_size();
    const U32 member = smaller(team, U32(per_group - 1));
    const U32 rank = thread_index() % team_size();
    const std::vector<U32> rows = lines_of(rank / threads_across, threads_down, a.rows);
    const std::vector<U32> columns = lines_of(rank % threads_across, threads_across, b.columns);
    Entries block(rows.size() * columns.size());
    for (int k = 0; k < a.columns; ++k) {
      Entries left;
      Entries right;
      for (const U32 i : rows)
        left.push_back(entry_of(memory, member * pitch(a.size()), a, conj_a, i, k));
      for (const U32 j : columns) {
        right.push_back(entry_of(memory, member * pitch(b.size()) + b_start(), b, conj_b, k, j));
      }
      for (std::size_t i = 0; i < block.size(); ++i) {
        block[i] = add_product(block[i], left[i / right.size()], right[i % right.size()]);
      }
    }
    barrier();
    when(team < per_group, [&] {
      for (std::size_t i = 0; i < block.size(); ++i) {
        const U32 place = rows[i / columns.size()] * b.columns + columns[i % columns.size()];
        memory.store(member * pitch(out_size()) + place, block[i]);
      }
    });
  }

  void store(const Shared<Entry>& memory, Pointer<T> matrices, const Stretch& stretch) const {
    const Pointer<T> out = matrices + stretch.first * out_size();
    const U32 count = stretch.count * out_size();
    const U32 in_runs = count / run * run;
    for (int turn = 0; turn < turns(out_size()); ++turn) {
      const U32 start = run_start(turn);
      when(start < in_runs,
           [&] { out.store_run(start, memory.load_run(place_of(start, out_size()), run)); });
    }
    const U32 rest = in_runs + thread_index();
    when(rest < count, [&] { out.store(rest, memory.load(place_of(rest, out_size()))); });
  }
};

PackedLayout layout_of(const MatrixProduct& product, const Limits& limits) {
  PackedLayout layout{.a = thread_layout(product.a),
                      .b = thread_layout(product.b),
                      .conj_a = product.a.is_conj(),
                      .conj_b = product.b.is_conj()};
  layout.shares_memory =
      product.a.data_ptr() == product.b.data_ptr() && layout.a.size() == layout.b.size();
  // GLSL would read an entry of two words from an array of vectors word by word.
  const std::int64_t bytes = product.out.element_size();
  const bool by_entries = limits.dialect == Dialect::Glsl && bytes > 4;
  layout.run = static_cast<std::uint8_t>(by_entries ? 1 : kVectorBytes / bytes);
  // Larger blocks read shared memory less often, but leave each group more of it to fill.
  const int block_side = layout.shares_memory ? 5 : 4;
  layout.threads_down = static_cast<std::uint8_t>(divide_up(layout.a.rows, block_side));
  layout.threads_across = static_cast<std::uint8_t>(divide_up(layout.b.columns, block_side));
  layout.per_group =
      static_cast<std::uint8_t>(kGroupSize / layout.team_size() / kAlignedCount * kAlignedCount);
  return layout;
}

bool is_small_and_packed(const Tensor& matrices) {
  const std::int64_t rows = matrices.size(kRowDim);
  const std::int64_t columns = matrices.size(kColumnDim);
  return std::min(rows, columns) > 1 && std::max(rows, columns) <= kLongestSide &&
         thread_layout(matrices).packing != ThreadLayout::Packing::Strided &&
         is_aligned(matrices, static_cast<int>(kVectorBytes / matrices.element_size()));
}

}  // namespace

bool suits_packed_product(const MatrixProduct& product, const Limits& limits) {
  const Tensor& out = product.out;
  const bool has_dtype =
      out.dtype() == kFloat || out.dtype() == kDouble || out.dtype() == kComplexFloat;
  if (!has_dtype || out.numel() < kFewestElements || out.size(kBatchDim) >= kIndexLimit ||
      product.bias.defined() || product.alpha != 1 || !out.is_contiguous() ||
      !is_small_and_packed(product.a) || !is_small_and_packed(product.b) ||
      !is_small_and_packed(out)) {
    return false;
  }
  const PackedLayout layout = layout_of(product, limits);
  // The tiled kernel moves such matrices in vectors too, but each factor by itself.
  const bool has_whole_vectors =
      (layout.a.rows | layout.a.columns | layout.b.columns) % kAlignedCount == 0;
  return (layout.shares_memory || !has_whole_vectors) &&
         layout.shared_entries() * out.element_size() <= limits.max_shared_bytes;
}

void multiply_packed(GpuBackend& backend, const MatrixProduct& product) {
  const PackedLayout layout = layout_of(product, backend.limits());
  const std::int64_t batch = product.out.size(kBatchDim);
  visit_matrix_dtype(product.out.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(PackedProduct<T>{layout}, {divide_up(batch, layout.per_group)},
                   {product.out.data_ptr(), product.a.data_ptr(), product.b.data_ptr(), batch});
  });
}

}  // namespace rushlight::gpu
