// The reduction to bands at any size: a rescaled copy, and two launches for each of its columns.

#include <array>

#include "core/qr_parts.h"
#include "gpu/kernels/spectral_parts.h"

namespace rushlight::gpu {
namespace {

constexpr int kBurst = 8;

/// One step from one side: the later columns are reflected by column `step`, or the later rows by
/// that row. For the row of a Hermitian matrix the column stands in, so that both sides agree.
///
/// A group has a few lines, each shared out among `slices` threads. No line depends on another but
/// the pivot, which stays as it is.
template <class T>
struct ReflectLines {
  using Entry = Traced<T>;
  using V = math::Part<Entry>;
  using Pair = std::array<Entry, 2>;
  static constexpr int kThreads = 128;

  std::uint8_t side;
  std::uint8_t slices;
  bool hermitian;
  bool vectors;

  struct Arguments {
    Argument<T*> matrices;
    CondensedArgument<T> out;
    Argument<std::uint32_t> n;
    Argument<std::uint32_t> step;
  };

  static int group_size() { return kThreads; }
  int lines_per_group() const { return kThreads / slices; }
  int offset() const { return hermitian ? 1 : side; }

  void trace(const Arguments& arguments) const {
    const U32 n = arguments.n();
    const U32 head = arguments.step() + offset();
    // Neighbouring threads are neighbours in memory.
    const U32 slice = side == 0 ? thread_index() % slices : thread_index() / lines_per_group();
    const U32 place = side == 0 ? thread_index() / slices : thread_index() % lines_per_group();
    const U32 line = arguments.step() + 1 + group_index() * lines_per_group() + place;
    const auto own = [&](U32 i) { return at(arguments, side, smaller(line, n - 1), i); };
    const auto load_pair = [&](U32 i) { return Pair{in_pivot(arguments, i), own(i).load()}; };
    const Bursts bursts{kBurst, slices};

    const Pair heads = load_pair(head);
    Variable<Entry> product;
    Variable<V> squares;
    bursts(head + 1 + slice, n, load_pair, [&](U32, const Pair& pair) {
      squares = math::Reflector<Entry>::add_square(squares, pair[0]);
      product = math::add_inner_term(product.get(), pair[0], pair[1]);
    });
    const Shared<Entry> products(kThreads);
    const Shared<V> sums(slices);
    products.store(slice * lines_per_group() + place, product);
    when(place == 0, [&] { sums.store(slice, squares); });
    barrier();
    product = products.load(place);
    squares = sums.load(0);
    for (int i = 1; i < slices; ++i) {
      product += products.load(place + i * lines_per_group());
      squares += sums.load(i);
    }

    const LineReflector<Entry> reflector(heads[0], squares);
    if (!hermitian || side == 0) when(group_index() == 0, [&] { record(arguments, reflector); });
    return_if(line >= n);
    const Entry multiple = reflector.multiple_for(heads[1], product);
    const Entry of_tail = multiple * reflector.tail_factor;
    when(slice == 0, [&] { own(head).store(0, heads[1] + multiple); });
    bursts(head + 1 + slice, n, load_pair, [&](U32 i, const Pair& pair) {
      own(i).store(0, math::multiply_add(of_tail, pair[0], pair[1]));
    });
  }

 private:
  static Pointer<T> at(const Arguments& arguments, int side, U32 line, U32 i) {
    const U32 n = arguments.n();
    return arguments.matrices() +
           (group_index(1) * n * n + (side == 0 ? line * n + i : i * n + line));
  }

  Entry in_pivot(const Arguments& arguments, U32 i) const {
    const Entry x = at(arguments, hermitian ? 0 : side, arguments.step(), i).load();
    return hermitian && side == 1 ? math::conjugated(x) : x;
  }

  void record(const Arguments& arguments, const LineReflector<Entry>& reflector) const {
    const CondensedArgument<T>& out = arguments.out;
    const U32 member = group_index(1);
    const U32 step = arguments.step();
    when(thread_index() == 0, [&] {
      out.bands.at(member, step, offset()).store(0, reflector.beta);
      if (vectors) out.tau[side].at(member, step, 0).store(0, reflector.tau);
    });
    if (!vectors) return;
    Bursts{kBurst, kThreads}(
        step + thread_index(), arguments.n(), [&](U32 i) { return in_pivot(arguments, i); },
        [&](U32 i, const Entry& x) {
          out.reflectors[side].at(member, i, step).store(0, x * reflector.tail_factor);
        });
  }
};

}  // namespace

void condense_in_steps(GpuBackend& backend, const SpectralProblem& problem, const Condensed& out) {
  const std::int64_t batch = problem.a.size(kBatchDim);
  const std::int64_t n = problem.a.size(kRowDim);
  const Tensor copy = allocate_by_columns(problem.a, batch, n, n);
  visit_matrix_dtype(copy.dtype(), [&]<class T>(std::type_identity<T>) {
    copy_rescaled(backend, problem, math::Rescaling<Value<RealOf<T>>>::kExponent, copy, out.roots);
    // Few lines need many threads each to fill the device.
    const std::uint8_t slices = batch * n > 16384 ? 8 : 32;
    typename ReflectLines<T>::Arguments arguments{copy.data_ptr(), out, n, 0};
    for (std::int64_t step = 0; step < n; ++step) {
      arguments.step = step;
      for (const std::uint8_t side : {0, 1}) {
        const ReflectLines<T> kernel{side, slices, problem.hermitian, problem.side_count() > 0};
        if (step + kernel.offset() == n) continue;
        const std::int64_t lines = std::max<std::int64_t>(n - step - 1, 1);
        backend.launch(kernel, {divide_up(lines, kernel.lines_per_group()), batch}, arguments);
      }
    }
  });
  if (problem.hermitian) {
    copy_elements(restride(out.bands, {batch, n}, {2 * n, 2}, 0),
                  restride(copy, {batch, n}, {n * n, n + 1}, 0));
  }
}

}  // namespace rushlight::gpu
