// One launch serves hundreds of tensors. Their addresses are uploaded as a table, in which each
// group finds its own chunk of one of them by bisection.

#include "gpu/kernels/update.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/dtypes.h"
#include "core/tensors.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/reducer.h"
#include "gpu/kernels/word_variables.h"
#include "gpu/recorder.h"
#include "math/update.h"

namespace rushlight::gpu {
namespace {

using update::kArrays;
using update::kParam;

/// The elements that one group takes.
constexpr std::int64_t kChunk = 8192;
/// Longer runs take several rows, so that counts have 32 bits.
constexpr std::int64_t kLongestRow = std::int64_t{1} << 30;
/// Both runtimes queue an upload of this many rows without a wait.
constexpr std::size_t kMostRows = 1024;

struct Row {
  std::uint32_t first_group;
  std::uint32_t count;
  std::array<std::uint64_t, kArrays> addresses;
};

struct Table {
  Argument<std::uint64_t> address;
  Argument<std::uint32_t> last_row;
  /// The greatest power of two up to `last_row`, or zero.
  Argument<std::uint32_t> first_jump;
};

/// The elements of this group.
class Chunk {
 public:
  Chunk(const Table& table, update::Form form, ScalarType dtype) : dtype_(dtype) {
    const U64 row = row_address(table, find_row(table));
    const Words head = load_words(row, sizeof(std::uint32_t), 2);
    const U32 first = (group_index() - head[0]) * kChunk;
    count_ = smaller(head[1] - first, kChunk);
    U32 address_bits = 0;
    for (int i = 0; i < kArrays; ++i) {
      if (!form.has(i)) continue;
      const U64 start = Pointer<const std::uint64_t>(row + offsetof(Row, addresses)).load(i);
      starts_[i] = start + Offset(first).times(element_size(dtype));
      address_bits = address_bits | low_word(start);
    }
    in_vectors_ = select(address_bits % kVectorBytes == 0, count_ - count_ % vector_length(), 0);
  }

  ElementPointer at(int array, U32 position) const {
    return ElementPointer(starts_[array], {dtype_}) + position;
  }

  /// Calls `body(position, length)` for this thread's share: in whole accesses where it can.
  void for_each_run(int threads, FunctionRef<void(U32, int)> body) const {
    const int length = vector_length();
    loop(thread_index() * length, in_vectors_, threads * length, [&](U32 i) { body(i, length); });
    loop(in_vectors_ + thread_index(), count_, threads, [&](U32 i) { body(i, 1); });
  }

 private:
  static U64 row_address(const Table& table, U32 row) {
    return table.address() + Offset(row).times(sizeof(Row));
  }

  static U32 find_row(const Table& table) {
    Variable<U32> row;
    Variable<U32> jump(table.first_jump());
    loop_while([&] { return jump.get() != 0; },
               [&] {
                 const U32 next = smaller(row.get() + jump.get(), table.last_row());
                 const U32 first = Pointer<const std::uint32_t>(row_address(table, next)).load();
                 row = select(first <= group_index(), next, row.get());
                 jump = jump.get() >> 1;
               });
    return row;
  }

  int vector_length() const { return kVectorBytes / static_cast<int>(element_size(dtype_)); }

  ScalarType dtype_;
  std::array<U64, kArrays> starts_;
  U32 count_;
  /// The leading elements that move in whole accesses.
  U32 in_vectors_;
};

template <class T>
struct UpdateKernel {
  using V = Value<T>;
  using Updater = math::Updater<V>;

  update::Form form;
  ScalarType dtype;
  bool reads_rate;
  std::uint16_t threads;

  struct Arguments {
    Table table;
    Argument<const T*> rate;
    std::array<Argument<T>, update::kFactors> factors;
  };

  int group_size() const { return threads; }

  void trace(const Arguments& arguments) const {
    typename Updater::Factors factors;
    for (int i = 0; i < update::kFactors; ++i) factors[i] = arguments.factors[i]();
    if (reads_rate) factors[update::kRate] = arguments.rate().load();
    // Gradients that need no clipping are not even read.
    if (form.rule == update::Rule::Scale) return_if(factors[update::kRate] == V(1));
    const Updater updater(form, factors);
    const Chunk chunk(arguments.table, form, dtype);
    chunk.for_each_run(threads,
                       [&](U32 at, int length) { update_run(updater, chunk, at, length); });
  }

 private:
  void update_run(const Updater& updater, const Chunk& chunk, U32 position, int length) const {
    std::array<std::vector<Words>, kArrays> bits;
    for (int i = 0; i < kArrays; ++i) {
      if (form.has(i)) bits[i] = chunk.at(i, position).load_run(length);
    }
    for (int element = 0; element < length; ++element) {
      typename Updater::Elements x;
      for (int i = 0; i < kArrays; ++i) {
        if (form.has(i)) x[i] = std::get<V>(decode(dtype, bits[i][element]));
      }
      updater.apply(x);
      for (int i = 0; i < kArrays; ++i) {
        if (form.writes(i)) bits[i][element] = encode(dtype, x[i]);
      }
    }
    for (int i = 0; i < kArrays; ++i) {
      if (form.writes(i)) chunk.at(i, position).store_run(bits[i]);
    }
  }
};

/// Gives the norm of each chunk.
struct ListNormKernel {
  bool is_euclidean;
  ScalarType dtype;
  std::uint16_t threads;

  struct Arguments {
    Table table;
    Argument<std::byte*> norms;
  };

  int group_size() const { return threads; }

  void trace(const Arguments& arguments) const {
    constexpr int kTeam = 32;
    const ScalarType compute = compute_dtype(dtype);
    const auto reducer = Reducer::make(is_euclidean ? Reduction::Norm2 : Reduction::Magnitudes,
                                       compute, Words{0, 0});
    const Chunk chunk(arguments.table, {}, dtype);
    WordVariables own(reducer->identity());
    chunk.for_each_run(threads, [&](U32 position, int length) {
      Words state = own.get();
      for (const Words& bits : chunk.at(kParam, position).load_run(length))
        state = reducer->combine(state, reducer->start({decode(dtype, bits), 0}));
      own.set(state);
    });

    Words total = own.get();
    for (int mask = 1; mask < threads; mask *= 2) {
      Words other = total;
      for (U32& word : other) word = shuffle_xor(word, mask, mask < kTeam ? kTeam : threads);
      total = reducer->combine(total, other);
    }
    when(thread_index() == 0, [&] {
      const Number norm = reducer->finish(total)[is_euclidean ? 0 : 1];
      (ElementPointer(arguments.norms(), {compute}) + group_index()).store(encode(compute, norm));
    });
  }
};

/// Calls `launch` with tables that together hold the runs, and with their numbers of chunks.
void for_each_table(GpuBackend& backend, const UpdatePlan& plan,
                    FunctionRef<void(const Table&, std::int64_t)> launch) {
  std::vector<Row> rows;
  rows.reserve(std::min(plan.runs.size(), kMostRows));
  std::int64_t groups = 0;
  const auto flush = [&] {
    const auto bytes = std::as_bytes(std::span(rows));
    Tensor table;
    std::byte* address = nullptr;
    if (Recorder* recorder = Recorder::of(backend.runtime())) {
      address = recorder->add_constant(bytes);
    } else {
      table = allocate_tensor(std::ssize(bytes), kUInt8, backend.device());
      address = elements_of(table).data;
      backend.upload(address, bytes.data(), bytes.size());
    }
    const auto last = static_cast<std::uint32_t>(rows.size() - 1);
    launch({reinterpret_cast<std::uintptr_t>(address), last, std::bit_floor(last)}, groups);
    rows.clear();
    groups = 0;
  };
  for (const UpdatePlan::Run& run : plan.runs) {
    for (std::int64_t first = 0; first < run.count; first += kLongestRow) {
      if (rows.size() == kMostRows) flush();
      const std::int64_t count = std::min(kLongestRow, run.count - first);
      Row row = {static_cast<std::uint32_t>(groups), static_cast<std::uint32_t>(count), {}};
      for (int i = 0; i < kArrays; ++i) {
        row.addresses[i] =
            reinterpret_cast<std::uintptr_t>(run.arrays[i]) + first * element_size(plan.dtype);
      }
      rows.push_back(row);
      groups += divide_up(count, kChunk);
    }
  }
  flush();
}

std::uint16_t threads_for(const GpuBackend& backend) {
  return static_cast<std::uint16_t>(wide_group_size(backend.limits()));
}

void measure(GpuBackend& backend, const UpdatePlan& plan) {
  std::int64_t chunks = 0;
  for (const UpdatePlan::Run& run : plan.runs) chunks += divide_up(run.count, kChunk);
  *plan.norms = allocate_tensor(chunks, compute_dtype(plan.dtype), backend.device());
  const ListNormKernel kernel = {plan.step.form.rule == update::Rule::EuclideanNorm, plan.dtype,
                                 threads_for(backend)};
  std::byte* norms = elements_of(*plan.norms).data;
  for_each_table(backend, plan, [&](const Table& table, std::int64_t groups) {
    backend.launch(kernel, {groups}, {table, norms});
    norms += groups * plan.norms->element_size();
  });
}

template <class T>
void apply(GpuBackend& backend, const UpdatePlan& plan) {
  const UpdateKernel<T> kernel = {plan.step.form, plan.dtype, plan.rate != nullptr,
                                  threads_for(backend)};
  typename UpdateKernel<T>::Arguments arguments;
  arguments.rate = plan.rate;
  for (int i = 0; i < update::kFactors; ++i)
    arguments.factors[i] = static_cast<T>(plan.step.factors[i]);
  for_each_table(backend, plan, [&](const Table& table, std::int64_t groups) {
    arguments.table = table;
    backend.launch(kernel, {groups}, arguments);
  });
}

}  // namespace

void update_parameters(GpuBackend& backend, const UpdatePlan& plan) {
  if (plan.norms != nullptr) return measure(backend, plan);
  (plan.dtype == kDouble ? apply<double> : apply<float>)(backend, plan);
}

}  // namespace rushlight::gpu
