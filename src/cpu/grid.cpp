// The taps of a block of points are found once, and serve many channels.

#include <algorithm>
#include <array>

#include "core/dtypes.h"
#include "core/tensors.h"
#include "cpu/convert.h"
#include "cpu/resample.h"
#include "cpu/tap_kernels.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

/// The planes of a block that are worth a thread.
constexpr std::int64_t kGrainPlanes = 32;

Tensor converted(const Tensor& tensor, ScalarType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor copy = allocate_tensor(tensor.sizes(), dtype, kCPU);
  copy_elements(copy, tensor);
  return copy;
}

template <class T, class Integer>
class GridSampler {
  using Block = GridBlock<T, Integer>;

 public:
  explicit GridSampler(const GridPlan& plan)
      : plan_(plan),
        grid_(converted(plan.grid, dtype_of<T>)),
        image_(plan.transposed && plan.image.dtype() != dtype_of<T>
                   ? allocate_tensor(plan.image.sizes(), dtype_of<T>, kCPU)
                   : converted(plan.image, dtype_of<T>)),
        channels_(image_.size(1)),
        points_(grid_.numel() / grid_.size(0) / plan.rule.rank),
        blocks_((points_ - 1) / Block::kPoints + 1) {
    for (int axis = 0; axis < plan.rule.rank; ++axis) {
      sizes_[axis] = image_.size(-1 - axis);
      strides_[axis] = image_.stride(-1 - axis);
    }
  }

  void run() const { plan_.transposed ? spread() : sample(); }

 private:
  /// Gives the count of the block's points.
  std::int64_t find_taps(Block& block, std::int64_t member, std::int64_t first) const {
    const int rank = plan_.rule.rank;
    const std::int64_t count = std::min(Block::kPoints, points_ - first);
    const T* points = grid_.data_ptr<T>() + (member * points_ + first) * rank;
    for (int axis = 0; axis < rank; ++axis) {
      for (std::int64_t i = 0; i < count; ++i) block.coordinates[axis][i] = points[i * rank + axis];
      std::fill(block.coordinates[axis] + count, block.coordinates[axis] + Block::kPoints, T{0});
    }
    kernel_.find_taps(block, plan_.rule, sizes_.data(), strides_.data());
    return count;
  }

  void sample() const {
    const Elements output = elements_of(plan_.samples);
    const Converter convert = find_converter(dtype_of<T>, output.dtype);
    const std::int64_t grain = kGrainPlanes / (channels_ + 2) + 1;
    parallel_for(grid_.size(0) * blocks_, grain, [&](std::int64_t begin, std::int64_t end) {
      Block block;
      for (std::int64_t number = begin; number < end; ++number) {
        const std::int64_t member = number / blocks_;
        const std::int64_t first = number % blocks_ * Block::kPoints;
        const std::int64_t count = find_taps(block, member, first);
        const T* planes = image_.data_ptr<T>() + member * image_.stride(0);
        for (std::int64_t channel = 0; channel < channels_; ++channel) {
          kernel_.sample(block, count, plan_.rule.corners, planes + channel * image_.stride(1));
          const std::int64_t offset = (member * channels_ + channel) * points_ + first;
          convert(output.data + offset * element_size(output.dtype), block.samples, count);
        }
      }
    });
  }

  /// A thread has whole planes to itself.
  void spread() const {
    const Tensor samples = plain_contiguous(converted(plan_.samples, dtype_of<T>));
    const std::int64_t planes = grid_.size(0) * channels_;
    const std::int64_t grain = std::max(kGrainPlanes / blocks_, planes / thread_count() / 2) + 1;
    parallel_for(planes, grain, [&](std::int64_t begin, std::int64_t end) {
      while (begin < end) {
        const std::int64_t count = std::min(end - begin, channels_ - begin % channels_);
        spread_planes(samples.data_ptr<T>() + begin * points_, begin, count);
        begin += count;
      }
    });
    if (!image_.is_same(plan_.image)) copy_elements(plan_.image, image_);
  }

  /// The planes belong to one member of the batch.
  void spread_planes(const T* samples, std::int64_t first_plane, std::int64_t planes) const {
    const std::int64_t pixels = image_.numel() / image_.size(0) / channels_;
    T* const image = image_.data_ptr<T>() + first_plane * pixels;
    std::fill_n(image, planes * pixels, T{0});
    Block block;
    for (std::int64_t first = 0; first < points_; first += Block::kPoints) {
      const std::int64_t count = find_taps(block, first_plane / channels_, first);
      for (std::int64_t plane = 0; plane < planes; ++plane) {
        const T* values = samples + plane * points_ + first;
        T* sums = image + plane * pixels;
        for (int corner = 0; corner < plan_.rule.corners; ++corner) {
          for (std::int64_t i = 0; i < count; ++i) {
            const Integer offset = block.offsets[corner][i];
            if (offset >= 0) sums[offset] += values[i] * block.weights[corner][i];
          }
        }
      }
    }
  }

  const GridPlan& plan_;
  Tensor grid_;
  Tensor image_;
  GridKernel<T, Integer> kernel_ = RUSHLIGHT_CHOSEN(grid_kernel<T, Integer>)();
  std::int64_t channels_;
  std::int64_t points_;
  std::int64_t blocks_;
  std::array<std::int64_t, GridRule::kMostAxes> sizes_ = {};
  std::array<std::int64_t, GridRule::kMostAxes> strides_ = {};
};

}  // namespace

void sample_grid(const GridPlan& plan) {
  if (plan.grid.dtype() == kDouble) return GridSampler<double, std::int64_t>(plan).run();
  GridSampler<float, std::int32_t>(plan).run();
}

}  // namespace rushlight::cpu
