#include "math/grid.h"

#include <algorithm>
#include <bit>

#include "core/dtypes.h"
#include "core/fail.h"
#include "core/plans/sort.h"
#include "core/plans/sparse.h"
#include "core/tensors.h"
#include "gpu/kernels/elements.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/resample.h"

namespace rushlight::gpu {
namespace {

/// A thread finds the taps of one point, and reads them in some channels or lists them.
struct GridKernel {
  /// Channels whose loads are under way together, and the most that a thread takes.
  static constexpr int kAbreast = 4;
  static constexpr int kChannels = 16;

  GridRule rule;
  ScalarType dtype;
  bool lists;

  struct Arguments {
    Argument<const std::byte*> grid;
    Argument<const std::byte*> input;
    Argument<std::byte*> output;
    Argument<std::int32_t*> pixels;
    Argument<std::uint64_t> batch_stride;
    Argument<std::uint64_t> channel_stride;
    std::array<Argument<std::int32_t>, GridRule::kMostAxes> sizes;
    std::array<Argument<std::int32_t>, GridRule::kMostAxes> strides;
    Divisor points;
    Argument<std::uint32_t> channels;
    Argument<std::uint32_t> total;
    /// The number of a pixel outside.
    Argument<std::int32_t> outside;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    dtype == kDouble ? trace_in<double>(arguments) : trace_in<float>(arguments);
  }

 private:
  template <class T>
  using Taps = std::vector<math::GridTap<Value<T>>>;

  template <class T>
  Value<T> load(U64 address, Offset offset) const {
    return std::get<Value<T>>(decode(dtype, (ElementPointer(address, {dtype}) + offset).load()));
  }

  template <class T>
  void trace_in(const Arguments& arguments) const {
    using Integer = math::Element<math::Signed<Value<T>>>;
    const U32 item = global_index();
    return_if(item >= arguments.total());
    Taps<T> axes(GridRule::kMostAxes * GridRule::kMostAxisTaps);
    for (int axis = 0; axis < rule.rank; ++axis) {
      const U64 offset = cast<std::uint64_t>(item) * rule.rank + axis;
      math::find_axis_taps(&axes[axis * GridRule::kMostAxisTaps], rule, rule.orders[axis],
                           load<T>(arguments.grid().address(), offset),
                           cast<Integer>(arguments.sizes[axis]()),
                           cast<Integer>(arguments.strides[axis]()));
    }
    Taps<T> corners(rule.corners);
    for (int i = 0; i < rule.corners; ++i) corners[i] = math::corner_at(axes.data(), rule, i);
    lists ? list<T>(arguments, item, corners) : sample<T>(arguments, item, corners);
  }

  template <class T>
  void list(const Arguments& arguments, U32 item, const Taps<T>& corners) const {
    const U32 member = arguments.points.divide(item).quotient;
    const I32 first = I32::from_bits(member * low_word(arguments.batch_stride()));
    std::vector<I32> pixels;
    std::vector<Value<T>> weights;
    for (const auto& corner : corners) {
      pixels.push_back(
          select(corner.is_inside, first + cast<std::int32_t>(corner.offset), arguments.outside()));
      weights.push_back(corner.weight);
    }
    arguments.pixels().store_run(item * rule.corners, pixels);
    Pointer<T>(arguments.output().address()).store_run(item * rule.corners, weights);
  }

  template <class T>
  void sample(const Arguments& arguments, U32 item, const Taps<T>& corners) const {
    const auto [quotient, point] = arguments.points.divide(item);
    const U64 member = cast<std::uint64_t>(quotient);
    const U32 first = group_index(1) * kChannels;
    const U32 channels = arguments.channels();
    loop(first, smaller(first + kChannels, channels), kAbreast, [&](U32 next) {
      std::array<U64, kAbreast> planes;
      std::array<Value<T>, kAbreast> sums;
      for (int i = 0; i < kAbreast; ++i) {
        // Channels beyond the last repeat it.
        const U64 channel = cast<std::uint64_t>(smaller(next + i, channels - 1));
        planes[i] = member * cast<std::uint64_t>(channels) + channel;
        const U64 offset = member * arguments.batch_stride() + channel * arguments.channel_stride();
        const U64 plane = arguments.input().address() + offset * element_size(dtype);
        for (const auto& corner : corners) {
          const Value<T> pixel = load<T>(plane, cast<std::uint32_t>(corner.offset));
          sums[i] = multiply_add(select(corner.is_inside, pixel, 0), corner.weight, sums[i]);
        }
      }
      for (int i = 0; i < kAbreast; ++i) {
        const U64 offset = planes[i] * cast<std::uint64_t>(arguments.points());
        (ElementPointer(arguments.output(), {dtype}) + offset + point)
            .store(encode(dtype, sums[i]));
      }
    });
  }
};

/// From the taps in the order of their pixels, makes the compressed rows of a matrix that leads
/// from points to pixels. A thread does one entry and one row.
struct CompressKernel {
  ScalarType dtype;
  std::uint8_t corners;

  struct Arguments {
    Argument<const std::uint32_t*> sorted_pixels;
    Argument<const std::uint64_t*> order;
    Argument<const std::byte*> weights;
    Argument<std::uint32_t*> starts;
    Argument<std::uint32_t*> points;
    Argument<std::byte*> values;
    Argument<std::uint32_t> taps;
    Argument<std::uint32_t> rows;
  };

  static int group_size() { return kGroupSize; }

  void trace(const Arguments& arguments) const {
    const U32 i = global_index();
    when(i < arguments.taps(), [&] {
      const U32 tap = low_word(arguments.order().load(i));
      arguments.points().store(i, tap / corners);
      (ElementPointer(arguments.values(), {dtype}) + i)
          .store((ElementPointer(arguments.weights(), {dtype}) + tap).load());
    });
    return_if(i > arguments.rows());
    Variable<U32> low(0);
    Variable<U32> high(arguments.taps());
    loop_while([&] { return low.get() < high.get(); },
               [&] {
                 const U32 middle = (low.get() + high.get()) / 2;
                 const Condition is_before = arguments.sorted_pixels().load(middle) < i;
                 low = select(is_before, middle + 1, low.get());
                 high = select(is_before, high.get(), middle);
               });
    arguments.starts().store(i, low);
  }
};

void check_count(const char* what, std::int64_t count) {
  if (count >= kMostPositions - 1) {
    fail<NotImplementedError>("there are {} {}; on a GPU, expected fewer than 2^31 - 2", count,
                              what);
  }
}

/// Writes the samples, or if `pixels` is defined, the pixel and the weight of each tap.
void find_taps(GpuBackend& backend, const GridPlan& plan, const Tensor& output,
               const Tensor& pixels) {
  const GridKernel kernel = {plan.rule, plan.grid.dtype(), pixels.defined()};
  const Tensor& image = plan.image;
  const std::int64_t total = plan.grid.numel() / plan.rule.rank;
  const std::int64_t channels = kernel.lists ? 1 : image.size(1);
  check_count("points", total);
  check_count("channels", channels);
  GridKernel::Arguments arguments;
  for (int axis = 0; axis < plan.rule.rank; ++axis) {
    arguments.sizes[axis] = static_cast<std::int32_t>(image.size(-1 - axis));
    arguments.strides[axis] = static_cast<std::int32_t>(image.stride(-1 - axis));
  }
  if (kernel.lists) {
    const std::int64_t all_pixels = image.numel() / image.size(1);
    arguments.pixels = elements_of(pixels).data;
    arguments.batch_stride = static_cast<std::uint64_t>(all_pixels / image.size(0));
    arguments.outside = static_cast<std::int32_t>(all_pixels);
  } else {
    arguments.input = elements_of(image).data;
    arguments.batch_stride = static_cast<std::uint64_t>(image.stride(0));
    arguments.channel_stride = static_cast<std::uint64_t>(image.stride(1));
  }
  arguments.grid = elements_of(plan.grid).data;
  arguments.output = elements_of(output).data;
  arguments.points = static_cast<std::uint32_t>(total / plan.grid.size(0));
  arguments.channels = static_cast<std::uint32_t>(channels);
  arguments.total = static_cast<std::uint32_t>(total);
  backend.launch(kernel, {divide_up(total, kGroupSize), divide_up(channels, GridKernel::kChannels)},
                 arguments);
}

/// It has a row for each pixel of the batch, and one more for the taps outside.
CompressedMatrix spreading_matrix(GpuBackend& backend, const GridPlan& plan, std::int64_t rows) {
  const std::int64_t taps = plan.grid.numel() / plan.rule.rank * plan.rule.corners;
  check_count("taps", taps);
  check_count("pixels", rows - 1);
  const ScalarType compute = compute_dtype(plan.grid.dtype());
  const auto vector = [&](ScalarType dtype) {
    return allocate_tensor(taps, dtype, backend.device());
  };
  const auto data = [](const Tensor& tensor) { return elements_of(tensor).data; };
  const Tensor weights = vector(compute);
  const Tensor pixels = vector(kInt);
  find_taps(backend, plan, weights, pixels);
  const Tensor sorted = vector(kInt);
  const Tensor order = vector(kLong);
  backend.sort({.input = elements_of(pixels),
                .length = taps,
                .key_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(rows))),
                .count = taps,
                .values = data(sorted),
                .indices = data(order)});
  CompressedMatrix matrix = {allocate_tensor(rows + 1, kInt, backend.device()), pixels,
                             vector(compute)};
  backend.launch(
      CompressKernel{compute, plan.rule.corners}, {divide_up(std::max(taps, rows + 1), kGroupSize)},
      {data(sorted), data(order), data(weights), data(matrix.starts), data(matrix.indices),
       data(matrix.values), static_cast<std::uint32_t>(taps), static_cast<std::uint32_t>(rows)});
  return matrix;
}

/// The start of a matrix with a column for each channel, seen in the shape of an image.
Tensor as_image(const Tensor& matrix, IntArrayRef shape) {
  return restride(matrix, shape, resampling_strides(shape, /*channels_last=*/true), 0);
}

/// Sorting the taps by pixel makes the scatter a sparse product, whose sums have a fixed order.
void spread(GpuBackend& backend, const GridPlan& plan) {
  const std::int64_t channels = plan.image.size(1);
  const std::int64_t rows = plan.image.numel() / channels + 1;
  const CompressedMatrix matrix = spreading_matrix(backend, plan, rows);
  const ScalarType compute = matrix.values.dtype();
  const Tensor sums = allocate_tensor({rows, channels}, compute, backend.device());
  const Tensor samples =
      allocate_tensor({plan.samples.numel() / channels, channels}, compute, backend.device());
  copy_elements(as_image(samples, plan.samples.sizes()), plan.samples);
  backend.sparse_product({sums, matrix, samples});
  copy_elements(plan.image, as_image(sums, plan.image.sizes()));
}

}  // namespace

void sample_grid(GpuBackend& backend, const GridPlan& plan) {
  plan.transposed ? spread(backend, plan) : find_taps(backend, plan, plan.samples, {});
}

}  // namespace rushlight::gpu
