#include "gpu/kernels/hermitian.h"

#include <algorithm>

#include "core/fail.h"
#include "core/shapes.h"
#include "core/tensors.h"
#include "gpu/kernels/indexing.h"
#include "math/complex.h"

namespace rushlight::gpu {
namespace {

/// Each thread has this many entries, a group's width apart.
constexpr int kEntriesPerThread = 4;

/// Arguments: `count` entries in rows of `width`, which make up arrays.
struct Rows {
  Argument<std::uint32_t> count;
  Divisor width;
  /// Of all dimensions but the last, innermost first.
  Extents extents;

  /// The number of the row with negated coordinates.
  U32 opposite(U32 row, int rank) const {
    const Coordinates places = extents.coordinates(row, rank);
    U32 result = places.back();
    for (int dim = rank - 1; dim-- > 0;) {
      const U32 size = extents.sizes[dim]();
      result = result * size + select(places[dim] == 0, U32(0), size - places[dim]);
    }
    return result;
  }

  /// Calls `get` and then `put` with the row and column of each entry of this thread.
  template <class Get, class Put>
  void move(const Get& get, const Put& put) const {
    const U32 first = group_index() * (kGroupSize * kEntriesPerThread) + thread_index();
    std::vector<Divisor::Result> places;
    std::vector<std::invoke_result_t<Get, U32, U32>> values;
    for (int i = 0; i < kEntriesPerThread; ++i) {
      places.push_back(width.divide(smaller(first + i * kGroupSize, count() - 1)));
      values.push_back(get(places[i].quotient, places[i].remainder));
    }
    for (int i = 0; i < kEntriesPerThread; ++i) {
      when(first + i * kGroupSize < count(),
           [&] { put(places[i].quotient, places[i].remainder, values[i]); });
    }
  }
};

template <class T>
struct CompleteFromHalf {
  int rank;

  struct Arguments {
    Argument<std::complex<T>*> data;
    Argument<std::uint32_t> length;
    /// What lies beyond the half.
    Rows rows;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const U32 length = arguments.length();
    const U32 width = arguments.rows.width();
    arguments.rows.move(
        [&](U32 row, U32 k) {
          return arguments.data().load(arguments.rows.opposite(row, rank) * length + width - k);
        },
        [&](U32 row, U32 k, const Complex<Value<T>>& z) {
          arguments.data().store((row + 1) * length - width + k, conj(z));
        });
  }
};

template <class T>
struct HermitianPart {
  using Number = Complex<Value<T>>;

  int rank;

  struct Arguments {
    Argument<std::complex<T>*> output;
    Argument<const std::complex<T>*> input;
    Argument<std::uint32_t> length;
    Argument<T> real_scale;
    Argument<T> imaginary_scale;
    Rows rows;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const U32 width = arguments.rows.width();
    const auto load = [&](U32 row, U32 k) { return arguments.input().load(row * width + k); };
    arguments.rows.move(load, [&](U32 row, U32 k, const Number& z) {
      Variable<Number> part(z);
      // Only in these columns does a half hold an entry's opposite too.
      when((k == 0) | (k * 2 == arguments.length()), [&] {
        const U32 opposite = arguments.rows.opposite(row, rank);
        const Number mean = z * T{0.5} + conj(load(opposite, k)) * T{0.5};
        part = select(opposite == row, Number{z.re, 0}, mean);
      });
      arguments.output().store(row * width + k, {part.get().re * arguments.real_scale(),
                                                 part.get().im * arguments.imaginary_scale()});
    });
  }
};

/// Calls `launch` for runs of whole arrays that 32 bits can index, with the offset of the first.
/// The threads cover `width` entries of each row of `tensor`.
void for_each_run(const Tensor& tensor, IntArrayRef lengths, std::int64_t width,
                  FunctionRef<void(std::int64_t offset, const Groups&, const Rows&)> launch) {
  const IntArrayRef outer = lengths.slice(0, lengths.size() - 1);
  const std::int64_t pitch = tensor.size(-1);
  const std::int64_t size = checked_numel(outer) * pitch;
  if (size > kIndexLimit) {
    fail<NotImplementedError>("the lengths are {}; expected a spectrum of at most {} entries",
                              lengths, kIndexLimit);
  }
  Rows rows{.count = {}, .width = static_cast<std::uint32_t>(width), .extents = {}};
  for (std::size_t i = 0; i < outer.size(); ++i) {
    rows.extents.sizes[i] = static_cast<std::uint32_t>(outer[outer.size() - 1 - i]);
  }
  const std::int64_t most = kIndexLimit / size * size;
  for (std::int64_t offset = 0; offset < tensor.numel(); offset += most) {
    const std::int64_t count = std::min(most, tensor.numel() - offset) / pitch * width;
    rows.count = static_cast<std::uint32_t>(count);
    launch(offset, {divide_up(count, std::int64_t{kGroupSize} * kEntriesPerThread)}, rows);
  }
}

template <class T>
void complete(GpuBackend& backend, const Tensor& whole, IntArrayRef lengths) {
  const CompleteFromHalf<T> kernel{static_cast<int>(lengths.size())};
  const auto length = static_cast<std::uint32_t>(lengths.back());
  for_each_run(whole, lengths, (lengths.back() - 1) / 2,
               [&](std::int64_t offset, const Groups& groups, const Rows& rows) {
                 backend.launch(kernel, groups,
                                {whole.data_ptr<std::complex<T>>() + offset, length, rows});
               });
}

template <class T>
Tensor take_part(GpuBackend& backend, const Tensor& halves, IntArrayRef lengths, bool conjugate,
                 T scale) {
  const HermitianPart<T> kernel{static_cast<int>(lengths.size())};
  Tensor result = allocate_tensor(halves.sizes(), halves.dtype(), halves.device());
  const auto* input = reinterpret_cast<const std::complex<T>*>(elements_of(halves).data);
  const T imaginary_scale = conjugate != halves.is_conj() ? -scale : scale;
  for_each_run(halves, lengths, halves.size(-1),
               [&](std::int64_t offset, const Groups& groups, const Rows& rows) {
                 backend.launch(
                     kernel, groups,
                     {result.data_ptr<std::complex<T>>() + offset, input + offset,
                      static_cast<std::uint32_t>(lengths.back()), scale, imaginary_scale, rows});
               });
  return result;
}

}  // namespace

void complete_from_half(GpuBackend& backend, const Tensor& whole, IntArrayRef lengths) {
  if (lengths.back() <= 2) return;
  if (whole.dtype() == kComplexFloat) return complete<float>(backend, whole, lengths);
  complete<double>(backend, whole, lengths);
}

Tensor hermitian_part(GpuBackend& backend, const Tensor& halves, IntArrayRef lengths,
                      bool conjugate, double scale) {
  return halves.dtype() == kComplexFloat
             ? take_part(backend, halves, lengths, conjugate, static_cast<float>(scale))
             : take_part(backend, halves, lengths, conjugate, scale);
}

}  // namespace rushlight::gpu
