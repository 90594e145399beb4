// The taps of a block of points are found once, and serve all channels.

#include <algorithm>
#include <array>

#include "core/dtypes.h"
#include "core/tensors.h"
#include "cpu/convert.h"
#include "cpu/lane_rows.h"
#include "cpu/resample.h"
#include "cpu/tap_kernels.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

Tensor converted(const Tensor& tensor, ScalarType dtype) {
  if (!tensor.defined() || tensor.dtype() == dtype) return tensor;
  Tensor copy = allocate_tensor(tensor.sizes(), dtype, tensor.device());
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
        input_(converted(plan.input, dtype_of<T>)),
        points_(grid_.numel() / grid_.size(0) / plan.rule.rank) {
    for (int axis = 0; axis < plan.rule.rank; ++axis) {
      sizes_[axis] = plan.sizes[plan.rule.rank - 1 - axis];
      strides_[axis] = input_.defined() ? input_.stride(-1 - axis) : pixels_;
      pixels_ *= sizes_[axis];
    }
  }

  void run() const {
    constexpr std::int64_t kGrainPlanes = 32;
    const std::int64_t blocks = (points_ - 1) / Block::kPoints + 1;
    const std::int64_t grain = kGrainPlanes / (input_.defined() ? input_.size(1) + 2 : 4) + 1;
    parallel_for(grid_.size(0) * blocks, grain, [&](std::int64_t begin, std::int64_t end) {
      Block block;
      for (std::int64_t number = begin; number < end; ++number) {
        const std::int64_t member = number / blocks;
        const std::int64_t first = number % blocks * Block::kPoints;
        const std::int64_t count = std::min(Block::kPoints, points_ - first);
        find_taps(block, member * points_ + first, count);
        input_.defined() ? sample(block, member, first, count) : list(block, member, first, count);
      }
    });
  }

 private:
  void find_taps(Block& block, std::int64_t first, std::int64_t count) const {
    const int rank = plan_.rule.rank;
    const T* points = grid_.data_ptr<T>() + first * rank;
    for (int axis = 0; axis < rank; ++axis) {
      for (std::int64_t i = 0; i < count; ++i) block.coordinates[axis][i] = points[i * rank + axis];
      std::fill(block.coordinates[axis] + count, block.coordinates[axis] + pad_lanes(count), T{0});
    }
    kernel_.find_taps(block, count, plan_.rule, sizes_.data(), strides_.data());
  }

  void sample(Block& block, std::int64_t member, std::int64_t first, std::int64_t count) const {
    const Elements output = elements_of(plan_.output);
    const Converter convert = find_converter(dtype_of<T>, output.dtype);
    const T* planes = input_.data_ptr<T>() + member * input_.stride(0);
    for (std::int64_t channel = 0, channels = input_.size(1); channel < channels; ++channel) {
      kernel_.sample(block, count, plan_.rule.corners, planes + channel * input_.stride(1));
      const std::int64_t offset = (member * channels + channel) * points_ + first;
      convert(output.data + offset * element_size(output.dtype), block.samples, count);
    }
  }

  void list(const Block& block, std::int64_t member, std::int64_t first, std::int64_t count) const {
    const int corners = plan_.rule.corners;
    const std::int64_t start = (member * points_ + first) * corners;
    T* weights = plan_.output.template data_ptr<T>() + start;
    std::int32_t* pixels = plan_.pixels.template data_ptr<std::int32_t>() + start;
    const std::int64_t outside = grid_.size(0) * pixels_;
    for (std::int64_t i = 0; i < count; ++i) {
      for (int corner = 0; corner < corners; ++corner) {
        const Integer offset = block.offsets[corner][i];
        *pixels++ = static_cast<std::int32_t>(offset < 0 ? outside : member * pixels_ + offset);
        *weights++ = block.weights[corner][i];
      }
    }
  }

  const GridPlan& plan_;
  Tensor grid_;
  Tensor input_;
  GridKernel<T, Integer> kernel_ = RUSHLIGHT_CHOSEN(grid_kernel<T, Integer>)();
  std::int64_t points_;
  std::int64_t pixels_ = 1;
  std::array<std::int64_t, GridRule::kMostAxes> sizes_ = {};
  std::array<std::int64_t, GridRule::kMostAxes> strides_ = {};
};

}  // namespace

void sample_grid(const GridPlan& plan) {
  if (plan.grid.dtype() == kDouble) return GridSampler<double, std::int64_t>(plan).run();
  GridSampler<float, std::int32_t>(plan).run();
}

}  // namespace rushlight::cpu
