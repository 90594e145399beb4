// The fused kernel of maps alone.

#include "gpu/kernels/fused_values.h"
#include "gpu/kernels/map_tile.h"

namespace rushlight::gpu {
namespace {

void load_and_store(const FusedGraph& graph, std::span<FusedValues> runs) {
  for (FusedValues& run : runs) {
    for (std::size_t id = 0; id < graph.nodes.size(); ++id) {
      if (graph.nodes[id].kind == FusedGraph::Kind::Load) run.evaluate(id);
    }
  }
  store_all(runs, graph.stores);
}

FusedSite site_of_run(const FusedLayout& layout, const FusedArguments::Space& space, U32 run,
                      Condition wanted) {
  const U32 number = run * layout.run;
  Coordinates place = space.extents.coordinates(layout.is_ragged ? number : run, layout.kept_rank);
  if (!layout.is_ragged) place[0] = place[0] * layout.run;
  FusedSite site(layout, place, wanted);
  site.number = number;
  if (layout.is_ragged) {
    site.room = space.points() - number;
    for (int i = 1; i < layout.run; ++i) {
      site.elements[i] =
          space.extents.coordinates(smaller(number + i, space.points() - 1), layout.kept_rank);
    }
  }
  return site;
}

void map_runs(const FusedProgram& program, const FusedArguments& arguments) {
  const FusedLayout& layout = program.layout;
  const FusedArguments::Space& space = arguments.sizes().kept;
  const U32 first = group_index() * (layout.threads * layout.slots) + thread_index();
  return_if(first >= space.units());
  std::vector<FusedValues> runs;
  runs.emplace_back(program, arguments, site_of_run(layout, space, first, true));
  for (int i = 1; i < layout.slots; ++i) {
    const U32 run = first + i * layout.threads;
    runs.emplace_back(
        program, arguments,
        site_of_run(layout, space, smaller(run, space.units() - 1), run < space.units()));
  }
  load_and_store(program.graph, runs);
}

void map_tile(const FusedProgram& program, const FusedArguments& arguments) {
  const FusedLayout& layout = program.layout;
  const FusedArguments::Sizes& sizes = arguments.sizes();
  const MapTile tile(sizes.kept.extents.coordinates(group_index(), layout.kept_rank),
                     sizes.columns(), sizes.rows(), layout.threads);
  FusedValues::Staged staged;
  for (std::size_t i = 0; i < program.operands.size(); ++i) {
    if (program.operands[i].access != FusedOperand::Access::Transposed) continue;
    staged.emplace(i, tile.stage(program.operands[i].encoding.dtype, [&](const Coordinates& place) {
      return element_at(program, arguments, i, place).load();
    }));
  }
  tile.for_each_step(layout.slots, [&](std::span<const MapTile::Point> points) {
    std::vector<FusedValues> runs;
    for (const MapTile::Point& point : points) {
      FusedSite site(layout, point.place, point.wanted);
      site.cell = point.cell;
      runs.emplace_back(program, arguments, site, nullptr, &staged);
    }
    load_and_store(program.graph, runs);
  });
}

}  // namespace

void trace_fused_maps(const FusedProgram& program, const FusedArguments& arguments) {
  (program.layout.form == FusedLayout::Form::Tiles ? map_tile : map_runs)(program, arguments);
}

}  // namespace rushlight::gpu
