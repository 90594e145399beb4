#include "gpu/kernels/map_tile.h"

#include <utility>

namespace rushlight::gpu {
namespace {

U32 cell(U32 column, U32 row) { return column * (MapTile::kEdge + 1) + row; }

}  // namespace

MapTile::MapTile(Coordinates corner, U32 columns, U32 rows, int threads)
    : corner_(std::move(corner)), columns_(columns), rows_(rows), threads_(threads) {
  corner_[0] = corner_[0] * kEdge;
  corner_[1] = corner_[1] * kEdge;
}

SharedWords MapTile::stage(ScalarType dtype, FunctionRef<Words(const Coordinates&)> load) const {
  const U32 row = thread_index() % kEdge;
  std::vector<std::pair<U32, Words>> loaded;
  for (int first_column = 0; first_column < kEdge; first_column += threads_ / kEdge) {
    const U32 column = thread_index() / kEdge + first_column;
    Coordinates place = corner_;
    place[0] = smaller(corner_[0] + column, columns_ - 1);
    place[1] = smaller(corner_[1] + row, rows_ - 1);
    loaded.emplace_back(cell(column, row), load(place));
  }
  const SharedWords staged(words(dtype));
  for (const auto& [index, bits] : loaded) staged.store(index * words_in(dtype), bits);
  return staged;
}

void MapTile::for_each_step(int count, FunctionRef<void(std::span<const Point>)> visit) const {
  barrier();
  const int rows_at_once = threads_ / kEdge;
  const U32 column = thread_index() % kEdge;
  const U32 rows = smaller(rows_ - corner_[1], kEdge);
  return_if(corner_[0] + column >= columns_);
  loop(thread_index() / kEdge, rows, rows_at_once * count, [&](U32 first_row) {
    std::vector<Point> points;
    for (int i = 0; i < count; ++i) {
      const U32 row = first_row + i * rows_at_once;
      const U32 valid_row = smaller(row, rows - 1);
      Coordinates place = corner_;
      place[0] = corner_[0] + column;
      place[1] = corner_[1] + valid_row;
      points.push_back({place, row < rows, cell(column, valid_row)});
    }
    visit(points);
  });
}

}  // namespace rushlight::gpu
