#include "math/grid.h"

#include <algorithm>

#include "core/fail.h"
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

}  // namespace

void sample_grid(GpuBackend& backend, const GridPlan& plan) {
  const GridKernel kernel = {plan.rule, plan.grid.dtype(), !plan.input.defined()};
  const std::int64_t total = plan.grid.numel() / plan.rule.rank;
  const std::int64_t channels = kernel.lists ? 1 : plan.input.size(1);
  if (std::max(total, channels) >= kIndexLimit) {
    fail<NotImplementedError>(
        "there are {} points and {} channels; on a GPU, expected fewer than 2^31 of each", total,
        channels);
  }
  GridKernel::Arguments arguments;
  std::int64_t pixels = 1;
  for (int axis = 0; axis < plan.rule.rank; ++axis) {
    const std::int64_t size = plan.sizes[plan.rule.rank - 1 - axis];
    arguments.sizes[axis] = static_cast<std::int32_t>(size);
    arguments.strides[axis] =
        static_cast<std::int32_t>(kernel.lists ? pixels : plan.input.stride(-1 - axis));
    pixels *= size;
  }
  if (kernel.lists) {
    arguments.pixels = elements_of(plan.pixels).data;
    arguments.batch_stride = static_cast<std::uint64_t>(pixels);
    arguments.outside = static_cast<std::int32_t>(plan.grid.size(0) * pixels);
  } else {
    arguments.input = elements_of(plan.input).data;
    arguments.batch_stride = static_cast<std::uint64_t>(plan.input.stride(0));
    arguments.channel_stride = static_cast<std::uint64_t>(plan.input.stride(1));
  }
  arguments.grid = elements_of(plan.grid).data;
  arguments.output = elements_of(plan.output).data;
  arguments.points = static_cast<std::uint32_t>(total / plan.grid.size(0));
  arguments.channels = static_cast<std::uint32_t>(channels);
  arguments.total = static_cast<std::uint32_t>(total);
  backend.launch(kernel, {ceil_div(total, kGroupSize), ceil_div(channels, GridKernel::kChannels)},
                 arguments);
}

}  // namespace rushlight::gpu
