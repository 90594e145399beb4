// Axes are resampled one after the other, in blocks that stay in cache. There is one loop, which
// combines whole rows; an axis with too little inside it to fill vectors is transposed for that.

#include "cpu/resample.h"

#include <algorithm>
#include <array>
#include <memory>

#include "core/divisions.h"
#include "core/shapes.h"
#include "core/tap_table.h"
#include "core/tensors.h"
#include "cpu/cache_lines.h"
#include "cpu/convert.h"
#include "cpu/lane_rows.h"
#include "cpu/strided_copy.h"
#include "cpu/tap_kernels.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

constexpr std::int64_t kBlockElements = 16384;
/// The lanes that a transposition aims to fill.
constexpr std::int64_t kTileLanes = 64;

/// Room for values and indices, with some to spare for a `TapPass` of short rows.
class SlabMemory {
 public:
  Slabs reserve(std::int64_t bytes, bool with_indices, std::int64_t pitch) {
    const std::int64_t each = (bytes + kLaneUnit * 8) / kCacheLine * kCacheLine + kCacheLine;
    if (const std::int64_t wanted = with_indices ? 2 * each : each; wanted > size_) {
      lines_ = std::make_unique<CacheLine[]>(wanted / kCacheLine);
      size_ = wanted;
    }
    return {lines_[0].bytes, with_indices ? lines_[each / kCacheLine].bytes : nullptr, pitch};
  }
  void release_if_large() {
    if (size_ > 4 << 20) *this = {};
  }

 private:
  std::unique_ptr<CacheLine[]> lines_;
  std::int64_t size_ = 0;
};

/// Passes take turns at the first two, and transpose through the others.
using Workspace = std::array<SlabMemory, 4>;

Tensor dense_copy(const Tensor& tensor, bool channels_last, ScalarType dtype) {
  const DimVector strides = resampling_strides(tensor.sizes(), channels_last);
  if (tensor.dtype() == dtype && equivalent_strides(tensor.sizes(), tensor.strides(), strides)) {
    return tensor;
  }
  Tensor copy = allocate_tensor(tensor.sizes(), strides, dtype, tensor.device());
  copy_elements(copy, tensor);
  return copy;
}

/// Both sides of a plan are [outer, axes..., inner].
struct Planes {
  explicit Planes(const ResamplePlan& plan)
      : rank(std::ssize(plan.rules)), inner(plan.channels_last ? plan.output.size(1) : 1) {
    for (std::int64_t axis = 0; axis < rank; ++axis) {
      inputs *= plan.input.size(axis - rank);
      outputs *= plan.output.size(axis - rank);
    }
    outer = plan.output.numel() / outputs / inner;
  }

  std::int64_t rank;
  std::int64_t inner;
  std::int64_t outer;
  /// The positions in a plane.
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
};

struct Range {
  std::int64_t first;
  std::int64_t count;
};

/// A block is several whole planes, or a band along the first axis. Only with a sole axis does a
/// band cross planes.
class Resampler {
 public:
  Resampler(const ResamplePlan& plan, PlanCache& cache)
      : plan_(plan),
        planes_(plan),
        input_(dense_copy(plan.input, plan.channels_last, plan.input.dtype())),
        compute_(resampling_dtype(input_.dtype())),
        with_indices_(plan.operation == TapOperation::MaxWithIndices) {
    for (std::int64_t axis = 0; axis < planes_.rank; ++axis) {
      const AxisRule& rule = plan.rules[axis];
      tables_[axis] = cache.get<TapTable>(key_of(rule, plan.transposed), [&] {
        return std::make_shared<TapTable>(rule, plan.transposed);
      });
      if (with_indices_ || !tables_[axis]->is_identity) order_.push_back(axis);
    }
    if (order_.empty()) order_.push_back(0);
    // Transposing costs more than combining, so it is done where there is least of it.
    if (planes_.inner < kLaneUnit && planes_.outputs > planes_.inputs) std::ranges::reverse(order_);
    cut_into_blocks();
  }

  void run() const {
    const std::int64_t bands = divide_up(outputs(0), band_);
    parallel_for(divide_up(planes_.outer, block_planes_) * bands, 1,
                 [&](std::int64_t begin, std::int64_t end) {
                   thread_local Workspace workspace;
                   for (std::int64_t block = begin; block < end; ++block) {
                     const std::int64_t plane = block / bands * block_planes_;
                     const std::int64_t row = block % bands * band_;
                     run_block(workspace, {plane, std::min(block_planes_, planes_.outer - plane)},
                               {row, std::min(band_, outputs(0) - row)});
                   }
                   for (SlabMemory& scratch : workspace) scratch.release_if_large();
                 });
  }

 private:
  std::int64_t inputs(std::int64_t axis) const { return input_.size(axis - planes_.rank); }
  std::int64_t outputs(std::int64_t axis) const { return std::ssize(tables_[axis]->spans); }
  std::int64_t bytes(std::int64_t elements) const { return elements * element_size(compute_); }

  void cut_into_blocks() {
    const std::int64_t plane = std::max(planes_.inputs, planes_.outputs) * planes_.inner;
    const bool transposes = planes_.inner < kLaneUnit;
    const std::int64_t lines = transposes ? divide_up(kTileLanes / 2, planes_.inner) : 1;
    block_planes_ =
        std::clamp(kBlockElements / plane, planes_.rank == 1 ? lines : 1, kBlockElements);
    block_planes_ = std::min(block_planes_, planes_.outer);
    // A band has rows enough to fill the lanes, and to be worth what its neighbours read too.
    std::int64_t least = 1;
    if (transposes) {
      least = std::max(planes_.rank == 2 ? lines * divide_up(outputs(0), inputs(0)) : 1,
                       tables_[0]->taps / inputs(0));
    }
    const std::int64_t bands = divide_up(plane * block_planes_, kBlockElements);
    band_ = divide_up(outputs(0), std::clamp<std::int64_t>(outputs(0) / least, 1, bands));
  }

  /// The positions along the first axis that a band reads.
  Range sources_of(Range band) const {
    if (band.count == outputs(0)) return {0, inputs(0)};
    const TapTable& table = *tables_[0];
    std::int32_t first = kMostPositions;
    std::int32_t last = 0;
    for (std::int64_t row = band.first; row < band.first + band.count; ++row) {
      const auto [tap, count] = table.spans[row];
      if (count == 0) continue;
      const std::int32_t last_tap = tap + (count - 1) * table.step;
      first = std::min(first, table.sources.empty() ? tap : table.sources[tap]);
      last = std::max(last, table.sources.empty() ? last_tap : table.sources[last_tap]);
    }
    return first > last ? Range{0, 1} : Range{first, last - first + 1};
  }

  /// The part of a tensor that has these planes and these rows along the first axis.
  struct Region {
    Region(const Tensor& tensor, const Planes& planes, Range outer, Range rows)
        : dtype(tensor.dtype()), pitch(tensor.numel() / planes.outer), count(outer.count) {
      const std::int64_t row = pitch / tensor.size(-planes.rank);
      data =
          elements_of(tensor).data + (outer.first * pitch + rows.first * row) * element_size(dtype);
      length = rows.count * row;
    }
    std::byte* plane(std::int64_t number) const {
      return data + number * pitch * element_size(dtype);
    }

    ScalarType dtype;
    std::int64_t pitch;
    std::int64_t count;
    std::int64_t length;
    std::byte* data;
  };

  Slabs read(const Region& region, SlabMemory& scratch) const {
    if (region.dtype == compute_) return {region.data, nullptr, region.pitch};
    const Slabs copy = scratch.reserve(bytes(region.count * region.length), false, region.length);
    const Converter convert = find_converter(region.dtype, compute_);
    const std::int64_t runs = region.length == region.pitch ? 1 : region.count;
    for (std::int64_t i = 0; i < runs; ++i) {
      convert(copy.values + bytes(i * region.length), region.plane(i),
              region.count / runs * region.length);
    }
    return copy;
  }

  void write(const Region& region, const std::byte* results, ScalarType dtype) const {
    const Converter convert = find_converter(dtype, region.dtype);
    const std::int64_t runs = region.length == region.pitch ? 1 : region.count;
    for (std::int64_t i = 0; i < runs; ++i) {
      convert(region.plane(i), results + bytes(i * region.length),
              region.count / runs * region.length);
    }
  }

  void run_block(Workspace& workspace, Range outer, Range band) const {
    const Range sources = sources_of(band);
    const Region target(plan_.output, planes_, outer, band);
    const bool writes_directly = target.dtype == compute_ && !with_indices_;
    DimVector sizes = input_.sizes().slice(input_.dim() - planes_.rank);
    sizes[0] = sources.count;
    Slabs current = read({input_, planes_, outer, sources}, workspace[1]);
    for (std::size_t turn = 0; turn < order_.size(); ++turn) {
      const std::int64_t axis = order_[turn];
      TapPass pass = describe_pass(axis, sizes, axis == 0 ? band : Range{0, outputs(axis)});
      pass.slabs *= outer.count;
      pass.origin = axis == 0 ? sources.first : 0;
      pass.source = current;
      const std::int64_t pitch = pass.rows * pass.lanes;
      pass.destination =
          turn + 1 == order_.size() && writes_directly
              ? Slabs{target.data, nullptr, planes_.rank == 1 ? target.pitch : pitch}
              : workspace[turn % 2].reserve(bytes(pass.slabs * pitch), with_indices_, pitch);
      if (planes_.rank > 1) pass.source.pitch = sizes[axis] * pass.lanes;
      pass.lanes < kLaneUnit ? apply_transposed(workspace, pass, sizes[axis]) : apply(pass);
      sizes[axis] = pass.rows;
      current = pass.destination;
    }
    if (!writes_directly) write(target, current.values, compute_);
    if (with_indices_) {
      write({plan_.indices, planes_, outer, band}, current.indices,
            compute_ == kFloat ? kInt : kLong);
    }
  }

  /// For one plane that has these sizes so far.
  TapPass describe_pass(std::int64_t axis, const DimVector& sizes, Range rows) const {
    using Operation = TapPass::Operation;
    const TapTable& table = *tables_[axis];
    TapPass pass = {};
    pass.operation = with_indices_                          ? Operation::MaxWithIndices
                     : plan_.operation == TapOperation::Max ? Operation::Max
                     : input_.dtype() == kUInt8             ? Operation::SumOfBytes
                                                            : Operation::Sum;
    pass.slabs = pass.index_step = 1;
    pass.lanes = planes_.inner;
    for (std::int64_t other = 0; other < axis; ++other) pass.slabs *= sizes[other];
    for (std::int64_t other = axis + 1; other < planes_.rank; ++other) {
      pass.lanes *= sizes[other];
      pass.index_step *= inputs(other);
    }
    pass.rows = rows.count;
    pass.spans = &table.spans[rows.first];
    if (!table.divisors.empty()) pass.divisors = &table.divisors[rows.first];
    if (!table.sources.empty()) pass.sources = table.sources.data();
    if (!table.weights.empty()) pass.weights = table.weights.data();
    pass.step = table.step;
    return pass;
  }

  void apply(const TapPass& pass) const { RUSHLIGHT_CHOSEN(apply_taps)(pass, compute_); }

  /// Lays some slabs at a time side by side, as the lanes of one.
  void apply_transposed(Workspace& workspace, const TapPass& pass, std::int64_t source_rows) const {
    const StridedCopy copy = find_strided_copy(element_size(compute_));
    const auto transpose = [&](const Slabs& to, std::int64_t to_offset, const Slabs& from,
                               std::int64_t from_offset, CopyAxis inner, CopyAxis outer) {
      copy(to.values + bytes(to_offset), from.values + bytes(from_offset), inner, outer);
      if (from.indices == nullptr) return;
      copy(to.indices + bytes(to_offset), from.indices + bytes(from_offset), inner, outer);
    };
    const std::int64_t read = source_rows * pass.lanes;
    const std::int64_t written = pass.rows * pass.lanes;
    const std::int64_t most =
        std::max(kTileLanes / pass.lanes / kLaneUnit, std::int64_t{1}) * kLaneUnit;
    for (std::int64_t slab = 0; slab < pass.slabs; slab += most) {
      const std::int64_t count = std::min(most, pass.slabs - slab);
      TapPass tile = pass;
      tile.slabs = 1;
      tile.lanes = pass.lanes * count;
      tile.source = workspace[2].reserve(bytes(read * count), pass.source.indices != nullptr, 0);
      tile.destination = workspace[3].reserve(bytes(written * count), with_indices_, 0);
      transpose(tile.source, 0, pass.source, slab * pass.source.pitch,
                {count, 1, pass.source.pitch}, {read, count, 1});
      apply(tile);
      transpose(pass.destination, slab * pass.destination.pitch, tile.destination, 0,
                {written, 1, count}, {count, pass.destination.pitch, 1});
    }
  }

  const ResamplePlan& plan_;
  Planes planes_;
  Tensor input_;
  ScalarType compute_;
  bool with_indices_;
  std::array<std::shared_ptr<TapTable>, kMaxResampledAxes> tables_;
  /// The axes that change.
  DimVector order_;
  std::int64_t block_planes_ = 1;
  std::int64_t band_ = 1;
};

/// Here a scatter is the quickest, since a thread can have whole planes to itself.
template <class T>
void send_to_indices(const Planes& planes, T* output, const T* input, const std::int64_t* indices) {
  const std::int64_t inner = planes.inner;
  const std::int64_t parts = divide_up(inner, kTileLanes);
  const std::int64_t grain =
      divide_up(kBlockElements, planes.outputs * std::min(inner, kTileLanes));
  parallel_for(planes.outer * parts, grain, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t part = begin; part < end; ++part) {
      const std::int64_t channel = part % parts * kTileLanes;
      const std::int64_t width = std::min(kTileLanes, inner - channel);
      T* sums = output + part / parts * planes.outputs * inner + channel;
      const std::int64_t runs = parts == 1 ? 1 : planes.outputs;
      for (std::int64_t i = 0; i < runs; ++i) {
        std::fill_n(sums + i * inner, planes.outputs / runs * width, T{0});
      }
      std::int64_t from = part / parts * planes.inputs * inner + channel;
      for (std::int64_t position = 0; position < planes.inputs; ++position, from += inner) {
        for (std::int64_t i = 0; i < width; ++i) {
          const std::int64_t index = indices[from + i];
          if (index >= 0 && index < planes.outputs) sums[index * inner + i] += input[from + i];
        }
      }
    }
  });
}

void max_gradient(const ResamplePlan& plan) {
  const Tensor& output = plan.output;
  const ScalarType compute = resampling_dtype(output.dtype());
  const Tensor input = dense_copy(plan.input, plan.channels_last, compute);
  const Tensor sums = output.dtype() == compute
                          ? output
                          : allocate_tensor(output.sizes(), output.strides(), compute, kCPU);
  const auto* indices = plan.indices.data_ptr<std::int64_t>();
  if (compute == kFloat) {
    send_to_indices(Planes(plan), sums.data_ptr<float>(), input.data_ptr<float>(), indices);
  } else {
    send_to_indices(Planes(plan), sums.data_ptr<double>(), input.data_ptr<double>(), indices);
  }
  if (!sums.is_same(output)) copy_elements(output, sums);
}

}  // namespace

void resample(Backend& backend, const ResamplePlan& plan) {
  if (plan.operation == TapOperation::MaxGradient) return max_gradient(plan);
  Resampler(plan, backend.plans()).run();
}

}  // namespace rushlight::cpu
