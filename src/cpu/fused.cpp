// Runs a `FusedPlan` box by box, with a program for each shape of box. A tile is the boxes that
// share their rows. If it has several, their states are combined in a tree by halves. Threads share
// tiles, or else the top of that same tree, so their number changes no bit of a result.

#include "cpu/fused.h"

#include <algorithm>
#include <bit>

#include "core/divisions.h"
#include "core/fail.h"
#include "cpu/cache_lines.h"
#include "cpu/fused_boxes.h"
#include "cpu/fused_program.h"
#include "cpu/threads.h"

namespace rushlight::cpu {
namespace {

/// The points, times the steps that each takes, that are worth giving to another thread.
constexpr std::int64_t kGrain = 1 << 16;
constexpr std::int64_t kTasksPerThread = 8;

/// A dimension that has several boxes.
struct Cut {
  std::size_t dim;
  std::int64_t extent;
  std::int64_t boxes;
  /// What its last box adds to the number of the shape: a bit of its own, if that box is shorter.
  std::size_t edge_bit;
  /// For each operand, from one box to the next.
  std::vector<std::int64_t> bytes;
};

/// What there is to do for the boxes of one shape.
struct Shape {
  std::int64_t rows;
  BoxProgram points;
  /// If tiles have several boxes.
  BoxProgram ends;
};

std::int64_t count_rows(const FusedPlan& plan, const DimVector& extents) {
  std::int64_t rows = 1;
  for (std::size_t dim = 0; dim < extents.size(); ++dim) {
    rows *= plan.dims[dim].reduced ? 1 : extents[dim];
  }
  return rows;
}

/// All that runs share.
struct Schedule {
  Schedule(const FusedPlan& plan, const DimVector& extents)
      : rank(plan.dims.size()), reducers(plan, count_rows(plan, extents)) {
    std::size_t shape_count = 1;
    for (const bool reduced : {true, false}) {
      for (std::size_t dim = 0; dim < rank; ++dim) {
        const std::int64_t size = plan.dims[dim].size;
        if (plan.dims[dim].reduced != reduced || extents[dim] == size) continue;
        const bool is_ragged = size % extents[dim] != 0;
        cuts.push_back({dim, extents[dim], divide_up(size, extents[dim]),
                        is_ragged ? shape_count : 0, box_strides(plan, dim, extents[dim])});
        shape_count *= is_ragged ? 2 : 1;
        (reduced ? boxes_per_tile : tiles) *= cuts.back().boxes;
      }
    }
    for (std::size_t number = 0; number < shape_count; ++number) add_shape(plan, extents, number);

    std::int64_t work = std::max<std::int64_t>(std::ssize(shapes[0].points.body), 1);
    for (const std::int64_t extent : extents) work *= extent;
    grain = divide_up(kGrain, work);
    const std::int64_t levels = std::bit_width(static_cast<std::uint64_t>(boxes_per_tile - 1)) + 1;
    states_bytes = levels * reducers.states_bytes;
  }

  static std::vector<std::int64_t> box_strides(const FusedPlan& plan, std::size_t dim,
                                               std::int64_t extent) {
    std::vector<std::int64_t> bytes;
    bytes.reserve(plan.operands.size());
    for (const FusedPlan::Operand& operand : plan.operands) {
      bytes.push_back(extent * operand.strides[dim] * element_size(operand.dtype));
    }
    for (const FusedPlan::Node& node : plan.nodes) {
      if (node.kind == FusedPlan::Kind::Position) bytes[node.operand] = 0;
    }
    return bytes;
  }

  void add_shape(const FusedPlan& plan, DimVector extents, std::size_t number) {
    for (const Cut& cut : cuts) {
      if ((number & cut.edge_bit) != 0) extents[cut.dim] = plan.dims[cut.dim].size % cut.extent;
    }
    const auto make = [&](Phase phase, std::optional<std::size_t> walked) {
      BoxProgram program = make_box_program(plan, reducers, phase, extents, walked);
      value_count = std::max(value_count, program.value_count);
      buffers_bytes = std::max(buffers_bytes, program.scratch_bytes);
      return program;
    };
    const auto walked = cuts.empty() ? std::nullopt : std::optional(cuts[0].dim);
    const bool has_parts = boxes_per_tile > 1;
    shapes.push_back({count_rows(plan, extents),
                      make(has_parts ? Phase::Parts : Phase::Whole, walked),
                      has_parts ? make(Phase::Ends, std::nullopt) : BoxProgram()});
  }

  std::size_t rank;
  RowReducers reducers;
  /// Boxes are numbered along these, the first fastest. The reduced ones come first.
  std::vector<Cut> cuts;
  std::vector<Shape> shapes;
  std::int64_t tiles = 1;
  std::int64_t boxes_per_tile = 1;
  /// In boxes.
  std::int64_t grain;

  // What a thread needs of scratch memory.
  std::size_t value_count = 0;
  std::int64_t buffers_bytes = 0;
  std::int64_t states_bytes;
};

/// Works through boxes in the calling thread, which has no other walker meanwhile.
class Walker {
 public:
  Walker(const Schedule& schedule, std::span<std::byte* const> operands)
      : schedule_(schedule), operands_(operands) {
    thread_local Scratch scratch;
    const auto words = static_cast<std::int64_t>(schedule.value_count + schedule.rank);
    buffers_ = scratch.at_least(schedule.buffers_bytes + schedule.states_bytes + words * 8);
    states_ = buffers_ + schedule.buffers_bytes;
    frame_.addresses = reinterpret_cast<std::byte**>(states_ + schedule.states_bytes);
    frame_.start = reinterpret_cast<std::int64_t*>(frame_.addresses + schedule.value_count);
    std::fill_n(frame_.start, schedule.rank, 0);
  }

  void run_tiles(std::int64_t begin, std::int64_t end) {
    for (std::int64_t tile = begin; tile < end; ++tile) {
      run_boxes(tile * schedule_.boxes_per_tile, schedule_.boxes_per_tile, states_);
      if (schedule_.boxes_per_tile > 1) end_tile(tile, states_);
    }
  }

  /// For some boxes of one tile. The states last until the next call.
  const std::byte* states_of(std::int64_t first, std::int64_t count) {
    run_boxes(first, count, states_);
    return states_;
  }

  /// Joins the states of a tile's parts, whose number is a power of two, and makes its last stores.
  void join_and_end_tile(std::int64_t tile, std::byte* states, std::int64_t parts) {
    const std::int64_t bytes = schedule_.reducers.states_bytes;
    locate(tile * schedule_.boxes_per_tile);
    for (std::int64_t gap = 1; gap < parts; gap *= 2) {
      for (std::int64_t at = 0; at < parts; at += 2 * gap) {
        combine(states + at * bytes, states + (at + gap) * bytes);
      }
    }
    end_tile(tile, states);
  }

 private:
  void run_boxes(std::int64_t first, std::int64_t count, std::byte* states) {
    if (count == 1) {
      locate(first);
      return execute(shape_->points, states);
    }
    std::byte* others = states + schedule_.reducers.states_bytes;
    run_boxes(first, count / 2, states);
    run_boxes(first + count / 2, count - count / 2, others);
    combine(states, others);
  }

  void end_tile(std::int64_t tile, std::byte* states) {
    locate(tile * schedule_.boxes_per_tile);
    prepared_ = nullptr;
    execute(shape_->ends, states);
  }

  void combine(std::byte* states, const std::byte* others) const {
    for (const RowReducer& reducer : schedule_.reducers.all) {
      reducer.kernel->combine(states + reducer.offset, others + reducer.offset, shape_->rows,
                              reducer.parameter);
    }
  }

  void locate(std::int64_t box) {
    std::byte* const* from = operands_.data();
    std::size_t shape = 0;
    for (const Cut& cut : schedule_.cuts) {
      std::int64_t index = box;
      if (&cut != &schedule_.cuts.back()) {
        index = box % cut.boxes;
        box /= cut.boxes;
      }
      const std::int64_t start = index * cut.extent;
      const bool is_walked = &cut == schedule_.cuts.data();
      if (std::exchange(frame_.start[cut.dim], start) != start && !is_walked) prepared_ = nullptr;
      if (index == cut.boxes - 1) shape += cut.edge_bit;
      for (std::size_t i = 0; i < operands_.size(); ++i) {
        frame_.addresses[i] = from[i] + index * cut.bytes[i];
      }
      from = frame_.addresses;
    }
    if (schedule_.cuts.empty()) std::ranges::copy(operands_, frame_.addresses);
    shape_ = &schedule_.shapes[shape];
  }

  void execute(const BoxProgram& program, std::byte* states) {
    frame_.states = states;
    if (std::exchange(prepared_, &program) != &program) {
      for (const auto& [value, offset] : program.buffers)
        frame_.addresses[value] = buffers_ + offset;
      for (const auto& [bytes, value] : program.constants) {
        frame_.addresses[value] = const_cast<std::byte*>(bytes);
      }
      for (const Step& step : program.setup) step(frame_);
    }
    for (std::size_t i = 0; i < program.body.size(); ++i) {
      for (const auto& [operand, next_box, share] : program.streams) {
        const std::byte* first = frame_.addresses[operand] + next_box + i * share;
        for (std::int64_t at = 0; at < share; at += kCacheLine)
          __builtin_prefetch(first + at, 0, 2);
      }
      program.body[i](frame_);
    }
  }

  const Schedule& schedule_;
  std::span<std::byte* const> operands_;
  std::byte* buffers_;
  /// A set for each level of the tree.
  std::byte* states_;
  Frame frame_{};
  /// That of the current box.
  const Shape* shape_ = nullptr;
  /// The program whose setup holds for the current box.
  const BoxProgram* prepared_ = nullptr;
};

class BoxKernel final : public FusedKernel {
 public:
  BoxKernel(const FusedPlan& plan, const DimVector& extents) : schedule_(plan, extents) {}

  void run(std::span<std::byte* const> addresses) const override {
    const auto run_tiles = [&](std::int64_t begin, std::int64_t end) {
      Walker(schedule_, addresses).run_tiles(begin, end);
    };
    const std::int64_t tiles = schedule_.tiles;
    const std::int64_t boxes = schedule_.boxes_per_tile;
    if (tiles * boxes < 2 * schedule_.grain) return run_tiles(0, tiles);

    const std::int64_t tasks = thread_count() > 1 ? kTasksPerThread * thread_count() : 1;
    int depth = 0;
    while (tiles << depth < tasks && boxes >> depth >= 2 * schedule_.grain) ++depth;
    if (depth > 0) return run_tiles_in_parts(addresses, depth);
    parallel_for(tiles, schedule_.grain / boxes, run_tiles);
  }

 private:
  /// Where tiles are too few to share, each is cut into 2 ^ depth parts.
  void run_tiles_in_parts(std::span<std::byte* const> addresses, int depth) const {
    const std::int64_t bytes = schedule_.reducers.states_bytes;
    const std::int64_t tasks = schedule_.tiles << depth;
    const auto memory = std::make_unique_for_overwrite<CacheLine[]>(tasks * bytes / kCacheLine);
    auto* states = reinterpret_cast<std::byte*>(memory.get());
    parallel_for(tasks, 1, [&](std::int64_t begin, std::int64_t end) {
      Walker walker(schedule_, addresses);
      for (std::int64_t task = begin; task < end; ++task) {
        std::int64_t count = schedule_.boxes_per_tile;
        std::int64_t first = (task >> depth) * count;
        for (int bit = depth - 1; bit >= 0; --bit) {
          const bool is_second = (task >> bit & 1) != 0;
          first += is_second ? count / 2 : 0;
          count = is_second ? count - count / 2 : count / 2;
        }
        std::copy_n(walker.states_of(first, count), bytes, states + task * bytes);
      }
    });
    Walker walker(schedule_, addresses);
    for (std::int64_t tile = 0; tile < schedule_.tiles; ++tile) {
      walker.join_and_end_tile(tile, states + (tile << depth) * bytes, std::int64_t{1} << depth);
    }
  }

  Schedule schedule_;
};

}  // namespace

bool can_fuse(const FusedPlan& plan) { return choose_box_extents(plan).has_value(); }

std::unique_ptr<FusedKernel> fuse(const FusedPlan& plan) {
  const std::optional<DimVector> extents = choose_box_extents(plan);
  if (!extents) fail<NotImplementedError>("the rows are too long for one pass on the CPU");
  return std::make_unique<BoxKernel>(plan, *extents);
}

}  // namespace rushlight::cpu
