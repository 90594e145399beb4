// Divide and conquer for banded matrices of any size, a level of the tree at a time.

#include <array>

#include "core/plans/linear_algebra.h"
#include "gpu/kernels/merge_position.h"
#include "gpu/kernels/powers_of_two.h"

namespace rushlight::gpu {
namespace {

using merging::Bands;
using merging::Level;
using merging::MergeArguments;
using merging::Position;

constexpr int kThreads = 128;

/// The values of nodes of one row each.
template <class R>
struct StartLeaves {
  using V = Value<R>;

  struct Arguments {
    Argument<R*> values;
    Bands<R> bands;
    Level level;
    Argument<std::uint32_t> count;
  };

  static int group_size() { return kThreads; }

  void trace(const Arguments& arguments) const {
    return_if(global_index() >= arguments.count());
    const auto [member, row, size] = arguments.level.span_of(global_index());
    const auto [diagonal, beside] = arguments.bands.at(member, row);
    // Above row 0 the index wraps round, to beyond the matrix.
    const V above = arguments.bands.at(member, row - 1).im;
    const V value = diagonal - magnitude(above) - magnitude(beside);
    arguments.values().store(global_index(), select(size == 0, V(0), value));
  }
};

template <class R>
struct Merge {
  using Arguments = MergeArguments<R>;
  static constexpr std::array kSteps = {&Position<R>::place_pole, &Position<R>::find_root,
                                        &Position<R>::fit_weight, &Position<R>::write_vectors};

  std::uint8_t step;
  std::uint8_t team_size;
  bool hermitian;

  static int group_size() { return kThreads; }

  void trace(const Arguments& arguments) const {
    (Position<R>(arguments, hermitian, {team_size, kThreads}).*kSteps[step])();
  }
};

/// [nodes, room] and [sides * nodes, room, room].
struct Nodes {
  Tensor values;
  Tensor vectors;
};

template <class R>
class Tree {
 public:
  Tree(GpuBackend& backend, const SpectralProblem& problem, const Tensor& bands)
      : backend_(backend),
        hermitian_(problem.hermitian),
        sides_(problem.side_count()),
        batch_(bands.size(0)),
        // An added row and column of zeros are what the root of a bidiagonal matrix leaves out.
        order_(bands.size(1) + (hermitian_ ? 0 : 1)),
        bands_{bands.data_ptr(), bands.size(1)},
        dtype_(bands.dtype()) {}

  Nodes root() const {
    int depth = ceil_log2(order_);
    Nodes nodes = leaves(depth);
    while (depth-- > 0) nodes = merge(nodes, depth);
    return nodes;
  }

 private:
  Tensor allocate(IntArrayRef sizes) const {
    return allocate_tensor(sizes, dtype_, backend_.device());
  }

  Nodes leaves(int depth) const {
    const std::int64_t count = batch_ << depth;
    Nodes nodes{allocate({count, 1}), allocate({sides_ * count, 1, 1})};
    fill_elements(nodes.vectors, 1);
    if (hermitian_) {
      backend_.launch(StartLeaves<R>(), {divide_up(count, kThreads)},
                      {nodes.values.data_ptr(), bands_, {order_, depth}, count});
    } else {
      fill_elements(nodes.values, 0);
    }
    return nodes;
  }

  Nodes merge(const Nodes& children, int depth) const {
    const std::int64_t nodes = batch_ << depth;
    const std::int64_t half = children.values.size(1);
    const std::int64_t width = 2 * half;
    const std::int64_t count = nodes * width;
    const Tensor values = allocate({nodes, width});
    const Tensor mixtures = allocate({sides_ * nodes * 2, half, width});
    const Tensor scratch = allocate({8, count});
    const auto part = [&](int i) { return static_cast<R*>(scratch.data_ptr()) + i * count; };
    const MergeArguments<R> arguments{
        .bands = bands_,
        .level = {order_, depth},
        .width = width,
        .count = count,
        .child_values = children.values,
        .child_vectors =
            section(children.vectors, kBatchDim, (sides_ - 1) * 2 * nodes, sides_ * 2 * nodes),
        .units = part(7),
        .poles = part(0),
        .roots = part(2),
        .clusters = part(4),
        .weights = part(6),
        .values = values.data_ptr(),
        .mixtures = mixtures.data_ptr()};
    // Teams fill the device if positions are few, and bound a thread's loops if nodes are wide.
    const std::uint8_t team_size = width > 1024 || (width >= 64 && count < 32768) ? 32 : 1;
    for (std::size_t step = 0; step < Merge<R>::kSteps.size(); ++step) {
      backend_.launch(Merge<R>{static_cast<std::uint8_t>(step), team_size, hermitian_},
                      {divide_up(count * team_size, kThreads)}, arguments);
    }
    const std::int64_t room = divide_up(order_, std::int64_t{1} << depth);
    Tensor vectors = mixtures;
    if (half > 1) {
      vectors = allocate_twin(mixtures);
      backend_.matrix_product({.out = vectors, .a = children.vectors, .b = mixtures, .bias = {}});
    }
    return {section(values, 1, 0, room),
            restride(vectors, {sides_ * nodes, room, room}, {width * width, width, 1}, 0)};
  }

  GpuBackend& backend_;
  bool hermitian_;
  std::int64_t sides_;
  std::int64_t batch_;
  std::int64_t order_;
  Bands<R> bands_;
  ScalarType dtype_;
};

}  // namespace

BandSpectra merge_bands(GpuBackend& backend, const SpectralProblem& problem,
                        const Condensed& condensed) {
  const std::int64_t batch = problem.a.size(kBatchDim);
  BandSpectra spectra;
  visit_real_dtype(problem, [&]<class R>(std::type_identity<R>) {
    const Nodes root = Tree<R>(backend, problem, condensed.bands).root();
    spectra.values = root.values;
    for (int side = 0; side < problem.side_count(); ++side) {
      spectra.sides[side] = section(root.vectors, kBatchDim, side * batch, (side + 1) * batch);
    }
  });
  return spectra;
}

}  // namespace rushlight::gpu
