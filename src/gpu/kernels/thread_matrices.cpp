#include "gpu/kernels/thread_matrices.h"

#include <algorithm>

namespace rushlight::gpu {
namespace {

using Packing = ThreadLayout::Packing;

constexpr int kPieceWords = 32;
constexpr int kVectorWords = kVectorLength<std::uint32_t>;

/// An odd number of runs, so that neighbouring threads use different banks.
int pitch_for(int size, int run) { return (std::min(kPieceWords, size) / run | 1) * run; }

Packing packing_of(const MatrixGeometry& m) {
  const auto has_strides = [&](std::int64_t row, std::int64_t column) {
    return (m.rows == 1 || m.row_stride == row) && (m.columns == 1 || m.column_stride == column);
  };
  if (m.batch > 1 && m.batch_stride != m.rows * m.columns) return Packing::Strided;
  if (has_strides(m.columns, 1)) return Packing::RowMajor;
  return has_strides(1, m.rows) ? Packing::ColumnMajor : Packing::Strided;
}

}  // namespace

ThreadLayout thread_layout(const Tensor& matrices) {
  if (!matrices.defined()) return {};
  const MatrixGeometry geometry = geometry_of(matrices);
  ThreadLayout layout{.rows = static_cast<std::uint8_t>(geometry.rows),
                      .columns = static_cast<std::uint8_t>(geometry.columns),
                      .packing = packing_of(geometry)};
  if (layout.packing != Packing::Strided) {
    auto run = static_cast<int>(kVectorBytes / matrices.element_size());
    while (run > 1 && (layout.size() % run != 0 || !is_aligned(matrices, run))) run /= 2;
    layout.run = static_cast<std::uint8_t>(run);
  }
  return layout;
}

/// This thread's share of the piece that starts at word `first` of each of the group's matrices.
std::vector<ThreadMatrices::Transfer> ThreadMatrices::transfers(const Packed& packed,
                                                                int first) const {
  const U32 last_owner = batch_ - group_index() * kGroupSize - 1;
  const int runs = std::min(kPieceWords, packed.size - first) / packed.run;
  std::vector<Transfer> share;
  for (int i = 0; i < runs; ++i) {
    const U32 owner = (thread_index() + i * kGroupSize) / runs;
    const U32 offset = (thread_index() + i * kGroupSize) % runs * packed.run;
    share.push_back({owner <= last_owner,
                     packed.start + (smaller(owner, last_owner) * packed.size + offset) + first,
                     owner * pitch_for(packed.size, packed.run) + offset});
  }
  return share;
}

const SharedWords& ThreadMatrices::free_stage() {
  if (!stage_) return stage_.emplace(kGroupSize * pitch_for(kPieceWords, kVectorWords));
  barrier();
  return *stage_;
}

Words ThreadMatrices::fetch_packed(const Packed& packed) const {
  Words words;
  for (int first = 0; first < packed.size; first += kPieceWords) {
    for (const Transfer& transfer : transfers(packed, first)) {
      for (const U32 word : transfer.address.load_run(0, packed.run)) words.push_back(word);
    }
  }
  return words;
}

Words ThreadMatrices::hand_out(const Packed& packed, std::span<const U32> fetched) {
  if (packed.size == packed.run) return {fetched.begin(), fetched.end()};
  const U32 own = thread_index() * pitch_for(packed.size, packed.run);
  Words words;
  for (int first = 0; first < packed.size; first += kPieceWords) {
    const SharedWords& stage = free_stage();
    int length = 0;
    for (const Transfer& transfer : transfers(packed, first)) {
      stage.store(transfer.place, fetched.subspan(first + length, packed.run));
      length += packed.run;
    }
    barrier();
    for (int i = 0; i < length; i += packed.run) {
      for (const U32 word : stage.load(own + i, packed.run)) words.push_back(word);
    }
  }
  return words;
}

void ThreadMatrices::write_packed(const Packed& packed, std::span<const U32> words) {
  if (packed.size == packed.run) {
    when(exists(), [&] { packed.start.store_run(thread_index() * packed.size, words); });
    return;
  }
  const U32 own = thread_index() * pitch_for(packed.size, packed.run);
  for (int first = 0; first < packed.size; first += kPieceWords) {
    const SharedWords& stage = free_stage();
    for (int i = 0; i < std::min(kPieceWords, packed.size - first); i += packed.run) {
      stage.store(own + i, words.subspan(first + i, packed.run));
    }
    barrier();
    for (const Transfer& transfer : transfers(packed, first)) {
      const Words run = stage.load(transfer.place, packed.run);
      when(transfer.exists, [&] { transfer.address.store_run(0, run); });
    }
  }
}

}  // namespace rushlight::gpu
