// The QR iteration on banded matrices of middling size. Its sweeps are serial, so one thread runs
// those of a matrix and logs their rotations. Then a thread for each row of the vectors replays the
// log.
//
// To bound the log this is repeated in rounds. The host cannot know how many are needed, and queues
// enough for the worst case; the spare ones end at once.

#include <algorithm>

#include "gpu/kernels/powers_of_two.h"
#include "gpu/kernels/spectral_parts.h"
#include "math/qr_sweeps.h"

namespace rushlight::gpu {
namespace {

constexpr int kThreads = 32;
constexpr int kSearchBurst = 4;
constexpr Bursts kBursts{8};

/// How many threads of a group work, and the numbers that their arrays take in shared memory.
struct Staging {
  int capacity;
  std::int64_t per_group;
};

Staging choose_staging(const Limits& limits, std::int64_t threads, std::int64_t length,
                       std::int64_t element_size) {
  constexpr std::int64_t kLeastBytes = 4 << 10;
  const std::int64_t room = limits.max_shared_bytes / element_size;
  const std::int64_t per_group =
      std::min({std::int64_t{kThreads}, divide_up(threads, limits.compute_units), room / length});
  const std::int64_t capacity = std::max(kLeastBytes / element_size, per_group * length);
  return {static_cast<int>(std::min(room, power_of_two_above(capacity))), per_group};
}

/// An array that one thread has to itself, and works on in shared memory.
template <class R>
class ThreadArray {
  using V = Value<R>;

 public:
  ThreadArray(int capacity, U32 per_group, Pointer<R> home, U32 length, U32 stride)
      : stage_(capacity), per_group_(per_group), home_(home), length_(length), stride_(stride) {}

  V load(U32 i) const { return stage_.load(place(i)); }
  void store(U32 i, const V& x) const { stage_.store(place(i), x); }

  void fetch() const {
    kBursts(
        0, length_, [&](U32 i) { return home_.load(i * stride_); },
        [&](U32 i, const V& x) { store(i, x); });
  }
  void put_back() const {
    kBursts(
        0, length_, [&](U32 i) { return load(i); },
        [&](U32 i, const V& x) { home_.store(i * stride_, x); });
  }

 private:
  U32 place(U32 i) const { return i * per_group_ + thread_index(); }

  Shared<V> stage_;
  U32 per_group_;
  Pointer<R> home_;
  U32 length_;
  U32 stride_;
};

/// [batch, sides, sweeps, n] pairs. A sweep's first pair has its first and last rows, or zeros if
/// the round has no more sweeps. Pair i + 1 is the rotation of rows i and i + 1.
template <class R>
struct Log {
  Argument<std::complex<R>*> pairs;
  Argument<std::uint32_t> sweeps;
  Divisor n;

  Pointer<std::complex<R>> at(U32 matrix, U32 sweep) const {
    return pairs() + (matrix * sweeps() + sweep) * n();
  }
};

template <class R>
struct Round {
  Log<R> log;
  Argument<std::uint32_t> is_first;
  Argument<std::uint32_t> threads;
  Argument<std::uint32_t> per_group;

  /// Ends the threads that have no job.
  U32 claim_job() const {
    const U32 job = group_index() * per_group() + thread_index();
    return_if((thread_index() >= per_group()) | (job >= threads()));
    return job;
  }
};

template <class R>
struct SweepArguments {
  Round<R> round;
  Argument<R*> bands;
  /// For each member, the last row that has not converged, or zero.
  Argument<std::uint32_t*> unfinished;
  /// After the last round, those of the unfinished members become NaN.
  Argument<R*> roots;
  Argument<std::uint32_t> is_last;
};

template <class R, template <class, class> class SweepOf>
struct RunSweeps {
  using V = Value<R>;
  using Sweep = SweepOf<V, ThreadControl>;
  using Row = math::BandRow<V>;
  using Arguments = SweepArguments<R>;

  int capacity;

  static int group_size() { return kThreads; }

  void trace(const Arguments& arguments) const {
    const Round<R>& round = arguments.round;
    const U32 member = round.claim_job();
    const U32 n = round.log.n();
    const ThreadArray<R> bands(capacity, round.per_group(), arguments.bands() + member * 2 * n,
                               2 * n, 1);
    Variable<U32> last(n - 1);
    when(round.is_first() == 0, [&] { last = arguments.unfinished().load(member); });
    Variable<U32> done;
    when(last.get() != 0, [&] {
      bands.fetch();
      const auto find = [&] {
        const Block block = find_block(bands, last);
        last = block.last;
        return block;
      };
      ThreadControl::repeat(round.log.sweeps(), find, [&](const Block& block) {
        sweep(bands, block, log_of(round.log, member, done));
        done += 1;
      });
      bands.put_back();
      arguments.unfinished().store(member, last);
      when((arguments.is_last() != 0) & (last.get() != 0),
           [&] { arguments.roots().store(member, math::Format<V>::kNan); });
    });
    return_if(done.get() == round.log.sweeps());
    for (const auto& pairs : log_of(round.log, member, done)) pairs.store(0, {0, 0});
  }

 private:
  struct Block {
    U32 first;
    U32 last;
    V smallest;

    Condition found() const { return last != 0; }
  };
  using Logs = std::vector<Pointer<std::complex<R>>>;

  static Logs log_of(const Log<R>& log, U32 member, U32 sweep) {
    Logs logs;
    for (int side = 0; side < Sweep::kSides; ++side) {
      logs.push_back(log.at(member * Sweep::kSides + side, sweep));
    }
    return logs;
  }

  static Row row_of(const ThreadArray<R>& bands, U32 i) {
    return {bands.load(2 * i), bands.load(2 * i + 1)};
  }

  static Block find_block(const ThreadArray<R>& bands, U32 bottom) {
    math::BlockSearch<V, U32, ThreadControl> search;
    Variable<U32> seen(bottom);
    loop_while(
        [&] { return (seen.get() != 0) & ((search.last() == 0) | (search.first() == seen)); },
        [&] {
          V next = bands.load(2 * seen.get());
          for (int back = 1; back <= kSearchBurst; ++back) {
            const U32 i = larger(seen.get(), back) - back;
            const Row row = row_of(bands, i);
            const Condition coupled = (seen.get() >= back) & Sweep::couples(row, next);
            search.visit(i, coupled, row.diagonal, next);
            next = row.diagonal;
          }
          seen = larger(seen.get(), kSearchBurst) - kSearchBurst;
        });
    return {search.first(), search.last(), search.smallest()};
  }

  static void sweep(const ThreadArray<R>& bands, const Block& block, const Logs& logs) {
    for (const auto& pairs : logs) pairs.store(0, {cast<R>(block.first), cast<R>(block.last)});
    Sweep chase({row_of(bands, block.first), row_of(bands, block.last - 1),
                 bands.load(2 * block.last), block.smallest});
    const Row second = row_of(bands, block.first + 1);
    Variable<V> next_diagonal(second.diagonal);
    Variable<V> next_beside(second.beside);
    loop(block.first, block.last, 1, [&](U32 i) {
      const Row upcoming = row_of(bands, smaller(i + 2, block.last));
      const auto step = chase.advance({next_diagonal, next_beside}, true);
      // This also makes the split above the block final. Row 0 has none, and is stored again.
      bands.store(2 * larger(i, 1) - 1, select(i == block.first, V(0), step.above));
      bands.store(2 * i, step.diagonal);
      for (int side = 0; side < Sweep::kSides; ++side) {
        logs[side].store(i + 1, {step.rotations[side].cosine, step.rotations[side].sine});
      }
      next_diagonal = upcoming.diagonal;
      next_beside = upcoming.beside;
    });
    bands.store(2 * block.last - 1, chase.above());
    bands.store(2 * block.last, chase.diagonal());
  }
};

template <class R>
struct Replay {
  using V = Value<R>;

  int capacity;

  struct Arguments {
    Round<R> round;
    /// [batch, sides, n, n], by columns.
    Argument<R*> vectors;
  };

  static int group_size() { return kThreads; }

  void trace(const Arguments& arguments) const {
    const Round<R>& round = arguments.round;
    const Log<R>& log = round.log;
    const Divisor::Result job = log.n.divide(round.claim_job());
    const U32 matrix = job.quotient;
    const U32 n = log.n();
    const ThreadArray<R> row(capacity, round.per_group(),
                             arguments.vectors() + (matrix * n * n + job.remainder), n, n);
    when(
        round.is_first() != 0,
        [&] { loop(n, [&](U32 j) { row.store(j, select(j == job.remainder, V(1), 0)); }); },
        [&] {
          return_if(log.at(matrix, 0).load().im == V(0));
          row.fetch();
        });
    Variable<U32> done;
    ThreadControl::repeat(
        log.sweeps(),
        [&] { return Span{log.at(matrix, smaller(done.get(), log.sweeps() - 1)).load()}; },
        [&](const Span& span) {
          replay(row, log.at(matrix, done), cast<std::uint32_t>(span.rows.re),
                 cast<std::uint32_t>(span.rows.im));
          done += 1;
        });
    row.put_back();
  }

 private:
  struct Span {
    Complex<V> rows;

    Condition found() const { return rows.im != V(0); }
  };

  struct Fetched {
    Complex<V> rotation;
    V next;
  };

  static void replay(const ThreadArray<R>& row, Pointer<std::complex<R>> pairs, U32 first,
                     U32 last) {
    Variable<V> carried(row.load(first));
    kBursts(
        first + 1, last + 1, [&](U32 j) { return Fetched{pairs.load(j), row.load(j)}; },
        [&](U32 j, const Fetched& fetched) {
          const math::Rotation<V> rotation{fetched.rotation.re, fetched.rotation.im};
          row.store(j - 1, rotation.first(carried, fetched.next));
          carried = rotation.second(carried, fetched.next);
        });
    row.store(last, carried);
  }
};

std::int64_t sweeps_per_round(std::int64_t n, std::int64_t bytes_per_sweep) {
  // A longer log than this saves only launches, which a batch of that size does not feel.
  constexpr std::int64_t kLogBytes = 32 << 20;
  return std::clamp(kLogBytes / bytes_per_sweep, n, math::max_sweeps(n));
}

template <class R>
void iterate(GpuBackend& backend, const Condensed& condensed, const Tensor& vectors) {
  const Tensor& bands = condensed.bands;
  const std::int64_t batch = vectors.size(0);
  const std::int64_t sides = vectors.size(1);
  const std::int64_t n = vectors.size(2);
  const std::int64_t rows = batch * sides * n;
  const std::int64_t sweeps = sweeps_per_round(n, rows * 2 * sizeof(R));
  const Tensor unfinished = allocate_tensor(batch, kUInt32, bands.device());
  const Tensor pairs = allocate_tensor({sweeps, rows, 2}, bands.dtype(), bands.device());
  const Log<R> log{pairs.data_ptr(), sweeps, n};
  const Staging of_bands = choose_staging(backend.limits(), batch, 2 * n, sizeof(R));
  const Staging of_rows = choose_staging(backend.limits(), rows, n, sizeof(R));
  for (std::int64_t done = 0; done < math::max_sweeps(n); done += sweeps) {
    const SweepArguments<R> arguments{.round = {log, done == 0, batch, of_bands.per_group},
                                      .bands = bands.data_ptr(),
                                      .unfinished = unfinished.data_ptr(),
                                      .roots = condensed.roots.data_ptr(),
                                      .is_last = done + sweeps >= math::max_sweeps(n)};
    const Groups groups{divide_up(batch, of_bands.per_group)};
    if (sides == 1) {
      backend.launch(RunSweeps<R, math::TridiagonalSweep>{of_bands.capacity}, groups, arguments);
    } else {
      backend.launch(RunSweeps<R, math::BidiagonalSweep>{of_bands.capacity}, groups, arguments);
    }
    backend.launch(Replay<R>{of_rows.capacity}, {divide_up(rows, of_rows.per_group)},
                   {{log, done == 0, rows, of_rows.per_group}, vectors.data_ptr()});
  }
}

}  // namespace

BandSpectra sweep_bands(GpuBackend& backend, const SpectralProblem& problem,
                        const Condensed& condensed) {
  const Tensor& bands = condensed.bands;
  const std::int64_t batch = bands.size(0);
  const std::int64_t n = bands.size(1);
  const int sides = problem.side_count();
  const Tensor vectors = allocate_tensor({batch, sides, n, n}, bands.dtype(), bands.device());
  visit_real_dtype(
      problem, [&]<class R>(std::type_identity<R>) { iterate<R>(backend, condensed, vectors); });
  BandSpectra spectra{.values = restride(bands, {batch, n}, {2 * n, 2}, 0), .sides = {}};
  for (int side = 0; side < sides; ++side) {
    spectra.sides[side] = restride(vectors, {batch, n, n}, {sides * n * n, 1, n}, side * n * n);
  }
  return spectra;
}

}  // namespace rushlight::gpu
