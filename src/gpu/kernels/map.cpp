// Chooses the kernel for a map, and its arguments.

#include "gpu/kernels/map.h"

#include <algorithm>
#include <array>

#include "generated/map_function.h"
#include "gpu/kernels/map_kernel.h"
#include "gpu/kernels/map_tile.h"

namespace rushlight::gpu {
namespace {

using Access = MapKernel::Access;
using Source = MapOperand::Source;

/// For each operand, the element offset at which a piece of a plan starts.
using Origins = std::array<std::int64_t, MapKernel::kMaxOperands>;

/// The elements in a vector of the widest operand, if all operands can move that many at once.
int run_length(const MapPlan& plan, const Origins& origins) {
  std::int64_t widest = 1;
  for (const MapOperand& operand : plan.operands) {
    if (operand.source == Source::Memory) widest = std::max(widest, element_size(operand.dtype));
  }
  const int length = kVectorBytes / static_cast<int>(widest);
  const auto whole_runs = [&](std::int64_t count) { return count % length == 0; };
  // A sole dimension may end within a run.
  if (plan.sizes.size() > 1 && !whole_runs(plan.sizes[0])) return 1;
  for (std::size_t i = 0; i < plan.operands.size(); ++i) {
    if (plan.operands[i].source != Source::Memory || (i > 0 && plan.stride(i, 0) == 0)) continue;
    if (plan.stride(i, 0) != 1 || !aligned_for_run(plan.operands[i], length)) return 1;
    if (!whole_runs(origins[i])) return 1;
    for (std::size_t dim = 1; dim < plan.sizes.size(); ++dim) {
      if (!whole_runs(plan.stride(i, dim))) return 1;
    }
  }
  return length;
}

bool is_denser_along(const MapPlan& plan, std::size_t operand, std::size_t dim) {
  const std::int64_t stride = plan.stride(operand, dim);
  return plan.operands[operand].source == Source::Memory && stride != 0 &&
         stride < plan.stride(operand, 0) && plan.sizes[dim] >= MapTile::kShortestDimension;
}

/// The dimension to tile together with the first, or zero if no input gains by that.
std::size_t second_dimension(const MapPlan& plan) {
  if (plan.sizes[0] < MapTile::kShortestDimension) return 0;
  for (std::size_t operand = 1; operand < plan.operands.size(); ++operand) {
    std::size_t best = 0;
    for (std::size_t dim = 1; dim < plan.sizes.size(); ++dim) {
      const bool denser = plan.stride(operand, dim) < plan.stride(operand, best);
      if (denser && is_denser_along(plan, operand, dim)) best = dim;
    }
    if (best != 0) return best;
  }
  return 0;
}

/// One launch: a plan whose positions and offsets are below `kIndexLimit`.
class MapLaunch {
 public:
  MapLaunch(GpuBackend& backend, MapFunction function, const MapPlan& plan, const Origins& origins)
      : backend_(backend), plan_(plan), second_(second_dimension(plan)) {
    kernel_.function = function;
    kernel_.tiled = second_ != 0;
    kernel_.threads =
        static_cast<std::uint16_t>(kernel_.tiled ? wide_group_size(backend.limits()) : kGroupSize);
    kernel_.compute = plan.compute;
    kernel_.operand_count = static_cast<std::uint8_t>(plan.operands.size());
    if (!kernel_.tiled && !is_costly()) {
      kernel_.run_length = static_cast<std::uint8_t>(run_length(plan, origins));
    }
    for (std::size_t i = 0; i < plan.operands.size(); ++i) bind_operand(i, origins[i]);
    if (function == kCopyFunction) share_plain_copies();
  }

  void run() {
    kernel_.runs_per_thread = runs_per_thread();
    if (kernel_.tiled) choose_transposed_inputs();
    const std::int64_t units = bind_dimensions();
    arguments_.run_count = static_cast<std::uint32_t>(units);
    const int per_group = kernel_.tiled ? 1 : kernel_.threads * kernel_.runs_per_thread;
    backend_.launch(kernel_, {divide_up(units, per_group)}, arguments_);
  }

 private:
  void bind_operand(std::size_t index, std::int64_t origin) {
    const MapOperand& operand = plan_.operands[index];
    if (operand.source == Source::Constant) {
      bind_constant(index);
    } else if (operand.source == Source::Position) {
      kernel_.operands[index] = {{kLong}, Access::Position};
      arguments_.operands[index].origin = origin;
    } else {
      const bool repeated = kernel_.run_length > 1 && plan_.stride(index, 0) == 0;
      kernel_.operands[index] = {encoding_of(operand), repeated ? Access::Repeated : Access::Run};
      arguments_.operands[index].origin =
          reinterpret_cast<std::uintptr_t>(operand.data + origin * element_size(operand.dtype));
    }
  }

  void bind_constant(std::size_t index) {
    alignas(kVectorBytes) std::array<std::uint32_t, 4> bits = {};
    ScalarType dtype = plan_.compute;
    plan_.operands[index].constant->store(bits.data(), dtype);
    if (kernel_.function == kCopyFunction) {  // Converted here, a fill is a plain copy.
      const Scalar value = Scalar::load(bits.data(), dtype);
      dtype = plan_.operands[0].dtype;
      value.store(bits.data(), dtype);
    }
    kernel_.operands[index] = {{dtype}, Access::Constant};
    std::ranges::copy(bits, arguments_.operands[index].constant.begin());
  }

  /// Copies that convert nothing need only one kernel for each element size.
  void share_plain_copies() {
    Encoding& output = kernel_.operands[0].encoding;
    Encoding& input = kernel_.operands[1].encoding;
    if (input.dtype != output.dtype || input.conj || input.neg) return;
    kernel_.compute = output.dtype = input.dtype = dtype_of_size(element_size(input.dtype));
  }

  bool is_costly() const {
    return kMapSignatures[static_cast<std::size_t>(kernel_.function)].costly;
  }

  /// Enough to keep memory busy, and no more, since each element is another copy of the function.
  std::uint8_t runs_per_thread() const {
    if (kernel_.run_length >= 8 || is_costly()) return 1;
    return kernel_.run_length == 1 && element_size(kernel_.compute) < kVectorBytes ? 4 : 2;
  }

  /// Inputs that find no room in shared memory are read directly.
  void choose_transposed_inputs() {
    int room = backend_.limits().max_shared_bytes / 4;
    for (std::size_t i = 1; i < plan_.operands.size(); ++i) {
      const int words = MapTile::words(kernel_.operands[i].encoding.dtype);
      if (!is_denser_along(plan_, i, second_) || words > room) continue;
      kernel_.operands[i].access = Access::Transposed;
      room -= words;
    }
  }

  /// Returns the number of runs or tiles.
  std::int64_t bind_dimensions() {
    arguments_.columns = static_cast<std::uint32_t>(plan_.sizes[0]);
    arguments_.rows = static_cast<std::uint32_t>(plan_.sizes[second_]);
    std::size_t rank = 0;
    std::int64_t units = 1;
    const auto add = [&](std::size_t dim, std::int64_t size) {
      if (plan_.sizes.size() > 1) arguments_.extents.sizes[rank] = static_cast<std::uint32_t>(size);
      for (std::size_t i = 0; i < plan_.operands.size(); ++i) {
        arguments_.operands[i].strides.steps[rank] =
            static_cast<std::uint32_t>(plan_.stride(i, dim));
      }
      units *= size;
      ++rank;
    };
    add(0, divide_up(plan_.sizes[0], kernel_.tiled ? MapTile::kEdge : kernel_.run_length));
    if (kernel_.tiled) add(second_, divide_up(plan_.sizes[second_], MapTile::kEdge));
    for (std::size_t dim = 1; dim < plan_.sizes.size(); ++dim) {
      if (dim != second_ && plan_.sizes[dim] > 1) add(dim, plan_.sizes[dim]);
    }
    kernel_.rank = kernel_rank(rank);
    while (rank < kernel_.rank) add(0, 1);
    return units;
  }

  GpuBackend& backend_;
  const MapPlan& plan_;
  /// See `second_dimension`.
  std::size_t second_;
  MapKernel kernel_;
  MapKernel::Arguments arguments_;
};

bool fits_one_launch(const MapPlan& plan) {
  for (std::size_t operand = 0; operand < plan.operands.size(); ++operand) {
    std::int64_t last = 0;
    for (std::size_t dim = 0; dim < plan.sizes.size(); ++dim) {
      last += (plan.sizes[dim] - 1) * plan.stride(operand, dim);
    }
    if (last >= kIndexLimit) return false;
  }
  return plan.numel <= kIndexLimit;
}

/// The dimension along which some operand reaches farthest.
std::size_t farthest_dimension(const MapPlan& plan) {
  std::size_t best = 0;
  std::int64_t farthest = 0;
  for (std::size_t dim = 0; dim < plan.sizes.size(); ++dim) {
    for (std::size_t operand = 0; operand < plan.operands.size(); ++operand) {
      const std::int64_t reach = (plan.sizes[dim] - 1) * plan.stride(operand, dim);
      if (reach <= farthest) continue;
      farthest = reach;
      best = dim;
    }
  }
  return best;
}

/// Halves the plan until 32 bits can index each piece.
void map_pieces(GpuBackend& backend, MapFunction function, const MapPlan& plan, Origins origins) {
  if (fits_one_launch(plan)) [[likely]] {
    MapLaunch(backend, function, plan, origins).run();
    return;
  }
  const std::size_t dim = farthest_dimension(plan);
  const std::int64_t first = first_half(plan.sizes[dim]);
  MapPlan piece = plan;
  for (const std::int64_t size : {first, plan.sizes[dim] - first}) {
    piece.sizes[dim] = size;
    piece.numel = plan.numel / plan.sizes[dim] * size;
    map_pieces(backend, function, piece, origins);
    for (std::size_t i = 0; i < plan.operands.size(); ++i) origins[i] += size * plan.stride(i, dim);
  }
}

}  // namespace

void map(GpuBackend& backend, MapFunction function, const MapPlan& plan) {
  map_pieces(backend, function, plan, {});
}

}  // namespace rushlight::gpu
