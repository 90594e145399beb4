// A position beyond the end is moved back to the last one for loading, and only its store is
// skipped. So no branch separates a thread's loads, and they are all in flight at once.

#include "gpu/kernels/map_kernel.h"

#include <map>

#include "gpu/kernels/map_function.h"
#include "gpu/kernels/map_tile.h"

namespace rushlight::gpu {
namespace {

using Access = MapKernel::Access;

/// The bits of each element in a run.
using Run = std::vector<Words>;

class MapTracer {
 public:
  MapTracer(const MapKernel& kernel, const MapKernel::Arguments& arguments)
      : kernel_(kernel), arguments_(arguments) {}

  void map_runs() const {
    const U32 count = arguments_.run_count();
    const U32 first = group_index() * (kernel_.threads * kernel_.runs_per_thread) + thread_index();
    return_if(first >= count);

    std::vector<Task> tasks;
    for (int i = 0; i < kernel_.runs_per_thread; ++i) {
      const U32 run = first + i * kernel_.threads;
      Coordinates place =
          arguments_.extents.coordinates(i == 0 ? run : smaller(run, count - 1), kernel_.rank);
      place[0] = place[0] * kernel_.run_length;
      tasks.push_back({place, i == 0 ? true : run < count, load_inputs(place)});
    }
    for (const Task& task : tasks) finish(task);
  }

  void map_tile() {
    const MapTile tile(arguments_.extents.coordinates(group_index(), kernel_.rank),
                       arguments_.columns(), arguments_.rows(), kernel_.threads);
    for (int operand = 1; operand < kernel_.operand_count; ++operand) {
      if (kernel_.operands[operand].access != Access::Transposed) continue;
      tiles_.emplace(operand, tile.stage(dtype(operand), [&](const Coordinates& place) {
        return element(operand, place).load();
      }));
    }
    tile.for_each_step(kernel_.runs_per_thread, [&](std::span<const MapTile::Point> points) {
      std::vector<Task> tasks;
      for (const auto& [place, wanted, cell] : points) {
        tasks.push_back({place, wanted, load_inputs(place, cell)});
      }
      for (const Task& task : tasks) finish(task);
    });
  }

 private:
  struct Task {
    Coordinates place;
    Condition wanted;
    std::vector<Run> inputs;
  };

  ScalarType dtype(int operand) const { return kernel_.operands[operand].encoding.dtype; }

  ElementPointer element(int operand, const Coordinates& place) const {
    const MapKernel::OperandArguments& given = arguments_.operands[operand];
    return ElementPointer(given.origin(), kernel_.operands[operand].encoding) +
           given.strides.offset(place);
  }

  Run load(int operand, const Coordinates& place, U32 tile_cell) const {
    const MapKernel::OperandArguments& given = arguments_.operands[operand];
    const int words = words_in(dtype(operand));
    Run run(kernel_.run_length);
    switch (kernel_.operands[operand].access) {
      case Access::Run: return element(operand, place).load_run(kernel_.run_length);
      case Access::Repeated: std::ranges::fill(run, element(operand, place).load()); break;
      case Access::Transposed: run[0] = tiles_.at(operand).load(tile_cell * words, words); break;
      case Access::Constant:
        for (Words& bits : run) {
          for (int word = 0; word < words; ++word) bits.push_back(given.constant[word]());
        }
        break;
      case Access::Position:
        for (std::uint32_t i = 0; i < run.size(); ++i) {
          const U32 offset = given.strides.offset(place) + given.strides.steps[0]() * i;
          append_words(run[i], given.origin() + cast<std::uint64_t>(offset));
        }
        break;
    }
    return run;
  }

  std::vector<Run> load_inputs(const Coordinates& place, U32 tile_cell = 0) const {
    std::vector<Run> inputs;
    for (int operand = 1; operand < kernel_.operand_count; ++operand) {
      inputs.push_back(load(operand, place, tile_cell));
    }
    return inputs;
  }

  Words evaluate(const std::vector<Run>& inputs, int position) const {
    const bool copies = kernel_.function == kCopyFunction;
    if (copies && dtype(0) == dtype(1)) return inputs[0][position];
    std::vector<Number> numbers;
    for (int operand = 1; operand < kernel_.operand_count; ++operand) {
      const Number number = decode(dtype(operand), inputs[operand - 1][position]);
      numbers.push_back(convert(number, kernel_.compute));
    }
    return encode(dtype(0), copies ? numbers[0] : apply_function(kernel_.function, numbers));
  }

  void finish(const Task& task) const {
    Run results;
    for (int i = 0; i < kernel_.run_length; ++i) results.push_back(evaluate(task.inputs, i));
    when(task.wanted, [&] {
      const ElementPointer output = element(0, task.place);
      if (kernel_.rank == 1 && kernel_.run_length > 1) {
        output.store_clipped(results, arguments_.columns() - task.place[0], true);
      } else {
        output.store_run(results);
      }
    });
  }

  const MapKernel& kernel_;
  const MapKernel::Arguments& arguments_;
  std::map<int, SharedWords> tiles_;
};

}  // namespace

void MapKernel::trace(const Arguments& arguments) const {
  MapTracer tracer(*this, arguments);
  if (tiled) {
    tracer.map_tile();
  } else {
    tracer.map_runs();
  }
}

}  // namespace rushlight::gpu
