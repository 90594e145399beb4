// The reduction to bands of matrices that fit in shared memory. A thread has a row or a column, and
// a group as many matrices as it has threads for. Each thread finds the reflectors for itself.

#include <algorithm>
#include <array>

#include "gpu/kernels/spectral_parts.h"

namespace rushlight::gpu {
namespace {

constexpr int kThreads = 128;
constexpr Bursts kBursts{4};

struct GroupLayout {
  /// The entries in shared memory.
  int capacity;
  std::uint16_t hermitian;
  std::uint16_t vectors;
};

template <class T>
struct GroupArguments {
  MatricesArgument<const T> a;
  CondensedArgument<T> out;
  Divisor n;
  Argument<std::uint32_t> batch;
  Argument<std::uint32_t> per_group;
  Argument<std::uint32_t> entries_per_matrix;
  /// Whether neighbours in memory are in one row of a.
  Argument<std::uint32_t> by_rows;
};

/// One thread's view of its matrix. A Hermitian one is kept as the rows of its lower triangle, with
/// two vectors after them; any other as columns.
template <class T>
class SharedMatrix {
  using Entry = Traced<T>;
  using V = math::Part<Entry>;
  using Pair = std::array<Entry, 2>;

 public:
  SharedMatrix(const GroupLayout& layout, const GroupArguments<T>& arguments)
      : layout_(layout), arguments_(arguments), entries_(layout.capacity), n_(arguments.n()) {
    const auto [place, line] = arguments.n.divide(thread_index());
    line_ = line;
    member_ = group_index() * arguments.per_group() + place;
    active_ = (place < arguments.per_group()) & (member_ < arguments.batch());
    start_ = place * arguments.entries_per_matrix();
  }

  void read_and_rescale() const {
    using Extent = math::Signed<V>;
    const Shared<Extent> extents(kThreads);
    Variable<Extent> extent;
    when(active_, [&] {
      const auto load = [&](U32 row, U32 column) {
        return arguments_.a.load(member_, row, column);
      };
      for_own_entries(load, [&](U32 row, U32 column, Entry x) {
        if (layout_.hermitian) x = select(row == column, as_entry(math::real_part(x)), x);
        extent = larger(extent.get(), math::extent_of(x));
        entries_.store(at(row, column), x);
      });
      extents.store(thread_index(), extent);
    });
    barrier();
    when(active_, [&] {
      kBursts(
          0, n_, [&](U32 i) { return extents.load(thread_index() - line_ + i); },
          [&](U32, const Extent& other) { extent = larger(extent.get(), other); });
      const auto rescaling = math::Rescaling<V>::of(extent);
      when(line_ == 0, [&] { arguments_.out.roots.at(member_, 0, 0).store(0, rescaling.root()); });
      for_own_entries([&](U32 row, U32 column) { return load(row, column); },
                      [&](U32 row, U32 column, const Entry& x) {
                        entries_.store(at(row, column), rescaling.apply(x));
                      });
    });
    barrier();
  }

  void tridiagonalize() const {
    loop(n_ - 1, [&](U32 step) {
      const Condition works = active_ & (line_ > step);
      Variable<Entry> tau;
      when(works, [&] { tau = multiply_by_reflector(step); });
      barrier();
      when(works, [&] { update_row(step, tau); });
      barrier();
    });
    when(active_, [&] { band(line_, 0).store(0, math::real_part(load(line_, line_))); });
  }

  void bidiagonalize() const {
    loop(n_, [&](U32 step) {
      for (int side = 0; side < 2; ++side) {
        when(active_ & (line_ >= step + side), [&] { reflect_line(step, side); });
        barrier();
      }
    });
  }

 private:
  static Entry as_entry(const V& x) { return math::from_real<Entry>(x); }

  U32 at(U32 row, U32 column) const {
    return start_ + (layout_.hermitian ? (row * (row + 1) >> 1) + column : column * (n_ | 1) + row);
  }
  Entry load(U32 row, U32 column) const { return entries_.load(at(row, column)); }
  Pointer<RealOf<T>> band(U32 row, int which) const {
    return arguments_.out.bands.at(member_, row, which);
  }

  /// Neighbouring threads have entries that are neighbours in the input.
  template <class Fetch, class Use>
  void for_own_entries(Fetch fetch, Use use) const {
    const Condition by_rows = arguments_.by_rows() != 0;
    const auto row = [&](U32 i) { return select(by_rows, i, line_); };
    const auto column = [&](U32 i) { return select(by_rows, line_, i); };
    const Condition whole = layout_.hermitian == 0;
    Bursts{8}(
        select(!whole & by_rows, line_, 0), select(whole | by_rows, n_, line_ + 1),
        [&](U32 i) { return fetch(row(i), column(i)); },
        [&](U32 i, const Entry& x) { use(row(i), column(i), x); });
  }

  /// Records the reflector whose head is `offset` below the diagonal; `x` is this thread's entry.
  void record(const LineReflector<Entry>& reflector, U32 step, int side, int offset,
              const Entry& x) const {
    const CondensedArgument<T>& out = arguments_.out;
    if (layout_.vectors) {
      out.reflectors[side].at(member_, line_, step).store(0, x * reflector.tail_factor);
    }
    when(line_ == step + offset, [&] {
      band(step, offset).store(0, reflector.beta);
      if (layout_.vectors) out.tau[side].at(member_, step, 0).store(0, reflector.tau);
    });
  }

  /// Entry j of this thread's row of a Hermitian matrix.
  Entry in_row(U32 j) const {
    const Entry x = load(larger(line_, j), smaller(line_, j));
    return select(j > line_, math::conjugated(x), x);
  }
  /// Entry j of v, and after it that of q = tau A v.
  U32 vectors_at(U32 j) const { return at(n_, 0) + 2 * j; }
  Pair load_vectors(U32 j) const {
    return {entries_.load(vectors_at(j)), entries_.load(vectors_at(j) + 1)};
  }

  /// Stores this thread's entries of v and q. Returns tau.
  Entry multiply_by_reflector(U32 step) const {
    Variable<Entry> product;
    Variable<V> squares;
    kBursts(
        step + 2, n_, [&](U32 j) { return Pair{load(j, step), in_row(j)}; },
        [&](U32, const Pair& pair) {
          squares = math::Reflector<Entry>::add_square(squares, pair[0]);
          product = math::multiply_add(pair[1], pair[0], product.get());
        });
    const LineReflector<Entry> reflector(load(step + 1, step), squares);
    const Entry x = load(line_, step);
    const Entry image = math::multiply_add(product.get(), reflector.tail_factor, in_row(step + 1));
    record(reflector, step, 0, 1, x);
    entries_.store(vectors_at(line_),
                   select(line_ == step + 1, as_entry(1), x * reflector.tail_factor));
    entries_.store(vectors_at(line_) + 1, reflector.tau * image);
    return reflector.tau;
  }

  /// H^H A H = A - v q^H - (q - (tau q^H v) v) v^H.
  void update_row(U32 step, const Entry& tau) const {
    Variable<Entry> form;
    kBursts(
        step + 1, n_, [&](U32 j) { return load_vectors(j); },
        [&](U32, const Pair& pair) { form = math::add_inner_term(form.get(), pair[1], pair[0]); });
    const Pair own = load_vectors(line_);
    const Entry of_q = -own[0];
    const Entry of_v = own[0] * math::real_part(tau * form.get()) - own[1];
    kBursts(
        step + 1, line_ + 1,
        [&](U32 j) {
          const auto [v, q] = load_vectors(j);
          return math::add_inner_term(math::add_inner_term(load(line_, j), q, of_q), v, of_v);
        },
        [&](U32 j, const Entry& x) { entries_.store(at(line_, j), x); });
  }

  /// Reflects this thread's column by column `step`, or on the right side its row by that row.
  void reflect_line(U32 step, int side) const {
    const auto place = [&](U32 line, U32 i) { return side == 0 ? at(i, line) : at(line, i); };
    const auto load_pair = [&](U32 i) {
      return Pair{entries_.load(place(step, i)), entries_.load(place(line_, i))};
    };
    const U32 head = step + side;
    Variable<Entry> product;
    Variable<V> squares;
    kBursts(head + 1, n_, load_pair, [&](U32, const Pair& pair) {
      squares = math::Reflector<Entry>::add_square(squares, pair[0]);
      product = math::add_inner_term(product.get(), pair[0], pair[1]);
    });
    const Pair heads = load_pair(head);
    const LineReflector<Entry> reflector(heads[0], squares);
    record(reflector, step, side, side, entries_.load(place(step, line_)));
    when(line_ > step, [&] {
      const Entry multiple = reflector.multiple_for(heads[1], product);
      const Entry of_tail = multiple * reflector.tail_factor;
      entries_.store(place(line_, head), heads[1] + multiple);
      kBursts(head + 1, n_, load_pair, [&](U32 i, const Pair& pair) {
        entries_.store(place(line_, i), math::multiply_add(of_tail, pair[0], pair[1]));
      });
    });
  }

  const GroupLayout& layout_;
  const GroupArguments<T>& arguments_;
  Shared<Entry> entries_;
  U32 n_;
  U32 line_;
  U32 member_;
  Condition active_;
  U32 start_;
};

template <class T>
struct CondenseInGroups : GroupLayout {
  using Arguments = GroupArguments<T>;

  static int group_size() { return kThreads; }

  void trace(const Arguments& arguments) const {
    const SharedMatrix<T> matrix(*this, arguments);
    matrix.read_and_rescale();
    hermitian ? matrix.tridiagonalize() : matrix.bidiagonalize();
  }
};

std::int64_t entries_per_matrix(const SpectralProblem& problem) {
  const std::int64_t n = problem.a.size(kRowDim);
  return problem.hermitian ? n * (n + 1) / 2 + 2 * n : n * (n | 1);
}

/// The entries that shared memory holds beside the extents.
std::int64_t room_for(const SpectralProblem& problem, const Limits& limits) {
  return (limits.max_shared_bytes - kThreads * problem.values.element_size()) /
         problem.a.element_size();
}

}  // namespace

bool suits_groups(const SpectralProblem& problem, const Limits& limits) {
  return problem.a.size(kRowDim) <= kThreads &&
         entries_per_matrix(problem) <= room_for(problem, limits);
}

void condense_in_groups(GpuBackend& backend, const SpectralProblem& problem, const Condensed& out) {
  constexpr std::int64_t kClassBytes = 12 << 10;
  const Tensor& a = problem.a;
  const std::int64_t batch = a.size(kBatchDim);
  const std::int64_t n = a.size(kRowDim);
  const std::int64_t entries = entries_per_matrix(problem);
  const std::int64_t room = room_for(problem, backend.limits());
  const std::int64_t per_group = std::min(kThreads / n, room / entries);
  const std::int64_t unit = kClassBytes / a.element_size();
  const GroupLayout layout{
      .capacity = static_cast<int>(std::min(room, divide_up(per_group * entries, unit) * unit)),
      .hermitian = problem.hermitian,
      .vectors = problem.side_count() > 0};
  const bool by_rows = a.stride(kColumnDim) <= a.stride(kRowDim);
  visit_matrix_dtype(a.dtype(), [&]<class T>(std::type_identity<T>) {
    backend.launch(CondenseInGroups<T>{layout}, {divide_up(batch, per_group)},
                   {a, out, n, batch, per_group, entries, by_rows});
  });
}

}  // namespace rushlight::gpu
