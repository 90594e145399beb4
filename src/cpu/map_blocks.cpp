// The general map. The index space is cut into boxes that fit the cache. For each box, an operand
// that a loop cannot use where it lies is gathered, converted and packed into a buffer.

#include "cpu/map_blocks.h"

#include <algorithm>
#include <memory>

#include "core/dtypes.h"
#include "cpu/cache_lines.h"
#include "cpu/convert.h"
#include "cpu/lazy_flags.h"
#include "cpu/strided_copy.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

using Source = MapOperand::Source;

constexpr std::size_t kMaxOperands = 1 + kMaxMapInputs;
/// The size of each operand's buffer. Several blocks fit the first-level cache. A tile, used where
/// an operand is transposed, is larger, so that memory is met in long runs in both directions.
constexpr std::int64_t kBlockBytes = 8 << 10;
constexpr std::int64_t kTileBytes = 64 << 10;
constexpr std::int64_t kTileWidth = 256;

/// The dimension in which some input's elements lie closest, if that is not the innermost; or zero.
std::size_t find_transposed_dim(const MapPlan& plan) {
  for (std::size_t operand = 1; operand < plan.operands.size(); ++operand) {
    std::size_t closest = 0;
    for (std::size_t dim = 1; dim < plan.sizes.size(); ++dim) {
      const std::int64_t stride = plan.stride(operand, dim);
      if (stride > 0 && stride < plan.stride(operand, closest)) closest = dim;
    }
    if (closest > 0) return closest;
  }
  return 0;
}

/// How a plan is cut into boxes.
struct Grid {
  explicit Grid(const MapPlan& plan) : extents(plan.sizes.size(), 1) {
    std::int64_t widest = element_size(plan.compute);
    for (const MapOperand& operand : plan.operands) {
      widest = std::max(widest,
                        element_size(operand.source == Source::Position ? kLong : operand.dtype));
    }
    const std::size_t across = find_transposed_dim(plan);
    is_tiled = across > 0 && plan.sizes[0] * plan.sizes[across] * widest > kBlockBytes;
    const std::int64_t capacity = (is_tiled ? kTileBytes : kBlockBytes) / widest;
    const auto extend = [&](std::size_t dim, std::int64_t limit) {
      extents[dim] = std::min(plan.sizes[dim], limit);
      volume *= extents[dim];
      boxes *= (plan.sizes[dim] - 1) / extents[dim] + 1;
    };
    extend(0, across > 0 ? std::max(kTileWidth, capacity / plan.sizes[across]) : capacity);
    if (across > 0) extend(across, capacity / volume);
    for (std::size_t dim = 1; dim < plan.sizes.size(); ++dim) {
      if (dim != across) extend(dim, capacity / volume);
    }
    buffer_bytes = (volume * widest / kCacheLine + 1) * kCacheLine;
  }

  /// Those of a whole box, and their product.
  DimVector extents;
  std::int64_t volume = 1;
  std::int64_t boxes = 1;
  std::int64_t buffer_bytes;
  bool is_tiled;
};

/// Memory for buffers: on the stack, unless there are tiles or many operands.
class BoxMemory {
 public:
  explicit BoxMemory(std::size_t bytes) {
    if (bytes > sizeof(near_))
      far_ = std::make_unique_for_overwrite<CacheLine[]>(bytes / kCacheLine);
  }
  std::byte* data() { return reinterpret_cast<std::byte*>(far_ ? far_.get() : near_); }

 private:
  CacheLine near_[5 * (kBlockBytes / kCacheLine + 1)];
  std::unique_ptr<CacheLine[]> far_;
};

/// Works through boxes in one thread. It has a buffer for each operand, and a spare one.
class BoxRunner {
 public:
  BoxRunner(const MapKernel* kernel, const MapPlan& plan, const Grid& grid, std::byte* buffers)
      : kernel_(kernel),
        plan_(plan),
        grid_(grid),
        operands_(plan.operands.size()),
        input_dtype_(kernel != nullptr ? plan.compute : plan.operands[0].dtype),
        result_dtype_(kernel != nullptr ? kernel->result : input_dtype_),
        buffers_(buffers) {}

  void run(std::int64_t box) {
    locate(box);
    if (kernel_ != nullptr) {
      compute();
    } else {
      copy();
    }
  }

 private:
  /// A dimension of the current box. The first is the plan's innermost, and the rest are those of
  /// more than one element.
  struct Axis {
    std::int64_t extent;
    /// The stride in a buffer, and in each operand.
    std::int64_t packed;
    const std::int64_t* strides;
  };

  /// What an input's buffer was last filled from.
  struct Filled {
    bool operator==(const Filled&) const = default;

    std::int64_t offset = -1;
    std::int64_t shape = 0;
  };

  void locate(std::int64_t box) {
    std::fill_n(offsets_, operands_, 0);
    axes_.clear();
    volume_ = 1;
    shape_ = 0;
    for (std::size_t dim = 0; dim < plan_.sizes.size(); ++dim) {
      const std::int64_t full = grid_.extents[dim];
      const std::int64_t* strides = &plan_.strides[dim * operands_];
      std::int64_t start = 0;
      if (full < plan_.sizes[dim]) {
        const std::int64_t steps = (plan_.sizes[dim] - 1) / full + 1;
        start = box % steps * full;
        box /= steps;
        for (std::size_t i = 0; i < operands_; ++i) offsets_[i] += start * strides[i];
      }
      const std::int64_t extent = std::min(full, plan_.sizes[dim] - start);
      if (dim == 0 || extent > 1) axes_.push_back({extent, volume_, strides});
      volume_ *= extent;
      shape_ = shape_ * full + extent - 1;
    }
  }

  std::byte* buffer(std::size_t operand) const { return buffers_ + operand * grid_.buffer_bytes; }
  std::byte* spare_buffer() const { return buffer(operands_); }
  std::byte* address(std::size_t operand) const {
    return plan_.operands[operand].data +
           offsets_[operand] * element_size(plan_.operands[operand].dtype);
  }

  /// Whether the operand is laid out as in a buffer, or else has one value, along the first axes.
  bool is_packed(std::size_t operand, std::size_t axes) const {
    return std::all_of(axes_.begin(), axes_.begin() + axes,
                       [&](const Axis& axis) { return axis.strides[operand] == axis.packed; });
  }
  bool is_repeated(std::size_t operand, std::size_t axes) const {
    return std::all_of(axes_.begin(), axes_.begin() + axes,
                       [&](const Axis& axis) { return axis.strides[operand] == 0; });
  }

  /// Calls `visit(packed offset, operand's offset)` for each combination of the first `count` axes
  /// but the innermost and `skipped`.
  template <class Visit>
  void for_each_slice(std::size_t operand, std::size_t count, std::size_t skipped,
                      const Visit& visit, std::int64_t packed = 0, std::int64_t offset = 0) const {
    if (count > 1 && count - 1 == skipped) --count;
    if (count == 1) {
      visit(packed, offset);
      return;
    }
    const Axis& axis = axes_[count - 1];
    for (std::int64_t i = 0; i < axis.extent; ++i) {
      for_each_slice(operand, count - 1, skipped, visit, packed + i * axis.packed,
                     offset + i * axis.strides[operand]);
    }
  }

  /// The axis to copy along together with the innermost: one to transpose with, or the longest.
  std::size_t partner_axis(std::size_t operand) const {
    std::size_t best = 0;
    for (std::size_t i = 1; i < axes_.size(); ++i) {
      const bool transposes = axes_[i].strides[operand] == 1 && axes_[0].strides[operand] > 1;
      if (transposes && std::min(axes_[0].extent, axes_[i].extent) >= 8) return i;
      if (best == 0 || axes_[i].extent > axes_[best].extent) best = i;
    }
    return best;
  }

  /// Copies between an operand's memory and a buffer: into the buffer unless it is the output.
  void transfer(std::size_t operand, std::byte* packed) const {
    const std::int64_t size = element_size(plan_.operands[operand].dtype);
    const StridedCopy strided_copy = find_strided_copy(size);
    const auto along = [&](const Axis& axis) {
      return operand == 0 ? CopyAxis{axis.extent, axis.strides[0], axis.packed}
                          : CopyAxis{axis.extent, axis.packed, axis.strides[operand]};
    };
    const std::size_t partner = partner_axis(operand);
    const CopyAxis inner = along(axes_[0]);
    const CopyAxis outer = partner > 0 ? along(axes_[partner]) : CopyAxis{};
    for_each_slice(
        operand, axes_.size(), partner, [&](std::int64_t in_buffer, std::int64_t in_memory) {
          std::byte* near = packed + in_buffer * size;
          std::byte* far = address(operand) + in_memory * size;
          strided_copy(operand == 0 ? far : near, operand == 0 ? near : far, inner, outer);
        });
  }

  template <class T>
  void write_positions(std::size_t operand, std::byte* packed) const {
    for_each_slice(operand, axes_.size(), 0, [&](std::int64_t in_buffer, std::int64_t offset) {
      count_up(reinterpret_cast<T*>(packed) + in_buffer, axes_[0].extent,
               offsets_[operand] + offset, axes_[0].strides[operand]);
    });
  }

  void read_positions(std::size_t operand, std::byte* destination) const {
    if (input_dtype_ == kDouble) return write_positions<double>(operand, destination);
    if (input_dtype_ == kLong) return write_positions<std::int64_t>(operand, destination);
    write_positions<std::int64_t>(operand, spare_buffer());
    find_converter(kLong, input_dtype_)(destination, spare_buffer(), volume_);
  }

  /// Packs an input's values over the box, as `input_dtype_`.
  void read(std::size_t operand, std::byte* destination) const {
    const MapOperand& input = plan_.operands[operand];
    if (input.source == Source::Constant) {
      AnyElement computed;
      AnyElement element;
      input.constant->store(computed.bytes, plan_.compute);
      find_converter(plan_.compute, input_dtype_)(element.bytes, computed.bytes, 1);
      find_strided_copy(element_size(input_dtype_))(destination, element.bytes, {volume_, 1, 0},
                                                    {});
    } else if (input.source == Source::Position) {
      read_positions(operand, destination);
    } else if (is_plain(input, input_dtype_)) {
      transfer(operand, destination);
    } else {
      read_changed(operand, destination);
    }
  }

  /// The same for elements that are converted or have lazy flags.
  void read_changed(std::size_t operand, std::byte* destination) const {
    const MapOperand& input = plan_.operands[operand];
    const bool converts = input.dtype != input_dtype_;
    const std::byte* source = address(operand);
    if (!is_packed(operand, axes_.size())) {
      transfer(operand, spare_buffer());
      source = spare_buffer();
    }
    if (input.conj || input.neg) {
      apply_flags(input, converts ? spare_buffer() : destination, source, volume_);
      source = spare_buffer();
    }
    if (converts) find_converter(input.dtype, input_dtype_)(destination, source, volume_);
  }

  /// The input's buffer, filled. A broadcast input often has in it what the last box left.
  std::byte* staged(std::size_t operand) {
    const Filled wanted{offsets_[operand], shape_};
    if (filled_[operand] != wanted) read(operand, buffer(operand));
    filled_[operand] = wanted;
    return buffer(operand);
  }

  void write(std::byte* results) const {
    const ScalarType dtype = plan_.operands[0].dtype;
    if (is_packed(0, axes_.size())) {
      find_converter(result_dtype_, dtype)(address(0), results, volume_);
    } else if (dtype == result_dtype_) {
      transfer(0, results);
    } else {
      find_converter(result_dtype_, dtype)(spare_buffer(), results, volume_);
      transfer(0, spare_buffer());
    }
  }

  void copy() {
    const MapOperand& input = plan_.operands[1];
    // A transposition writes in a poor order, which only the cache takes well.
    const bool in_order = axes_.size() == 1 || axes_[0].strides[1] <= 1;
    if (in_order && is_packed(0, axes_.size()) && input.data != plan_.operands[0].data) {
      read(1, address(0));
    } else {
      write(staged(1));
    }
  }

  /// A tile's rows are too short for the processor to foresee the next. Always inlined, since the
  /// compiler drops a call that has no other effect.
  [[gnu::always_inline]] void fetch_row(std::int64_t row) const {
    for (std::size_t i = 0; i < operands_ && row < axes_[1].extent; ++i) {
      if (plan_.operands[i].source != Source::Memory || axes_[0].strides[i] != 1) continue;
      const std::int64_t size = element_size(plan_.operands[i].dtype);
      const std::byte* first = address(i) + row * axes_[1].strides[i] * size;
      for (std::int64_t at = 0; at < axes_[0].extent * size; at += kCacheLine) {
        __builtin_prefetch(first + at, 0, 2);
      }
    }
  }

  void compute() {
    const bool by_rows = axes_.size() == 2 && axes_[0].extent >= kLongRow;
    const std::size_t run_axes = by_rows ? 1 : axes_.size();
    const std::int64_t length = by_rows ? axes_[0].extent : volume_;
    const auto row_bytes = [&](std::size_t operand, bool in_place, ScalarType dtype) {
      return (by_rows && in_place ? axes_[1].strides[operand] : length) * element_size(dtype);
    };

    MapInput inputs[kMaxOperands];
    std::int64_t steps[kMaxOperands];
    for (std::size_t i = 1; i < operands_; ++i) {
      const bool repeated = is_repeated(i, run_axes);
      const bool in_place =
          is_plain(plan_.operands[i], input_dtype_) && (repeated || is_packed(i, run_axes));
      inputs[i] = {in_place ? address(i) : staged(i), repeated};
      steps[i] = row_bytes(i, in_place, input_dtype_);
    }
    const bool direct = plan_.operands[0].dtype == result_dtype_ && is_packed(0, run_axes);
    std::byte* output = direct ? address(0) : buffer(0);
    for (std::int64_t done = 0; done < volume_; done += length) {
      if (grid_.is_tiled && by_rows) fetch_row(done / length + 1);
      kernel_->run(output, inputs + 1, length);
      output += row_bytes(0, direct, result_dtype_);
      for (std::size_t i = 1; i < operands_; ++i) inputs[i].data += steps[i];
    }
    if (!direct) write(buffer(0));
  }

  const MapKernel* kernel_;
  const MapPlan& plan_;
  const Grid& grid_;
  std::size_t operands_;
  ScalarType input_dtype_;
  ScalarType result_dtype_;
  std::byte* buffers_;
  Filled filled_[kMaxOperands];

  // The current box.
  SmallVector<Axis, kInlineRank> axes_;
  std::int64_t offsets_[kMaxOperands];
  std::int64_t volume_ = 0;
  /// A number that differs for boxes of different extents.
  std::int64_t shape_ = 0;
};

}  // namespace

void map_in_blocks(const MapKernel* kernel, const MapPlan& plan) {
  const Grid grid(plan);
  parallel_for(grid.boxes, map_grain(plan.compute) / grid.volume,
               [&](std::int64_t begin, std::int64_t end) {
                 BoxMemory memory((plan.operands.size() + 1) * grid.buffer_bytes);
                 BoxRunner runner(kernel, plan, grid, memory.data());
                 for (std::int64_t box = begin; box < end; ++box) runner.run(box);
               });
}

}  // namespace rushlight::cpu
