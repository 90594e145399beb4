#pragma once

// A whole matrix in the registers of each thread.
//
// Matrices that follow each other without gaps are moved by the whole group, so that its accesses
// coalesce, and change hands in shared memory: a piece of each at a time, since what a group takes
// of that memory limits how many groups run at once.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "gpu/kernels/matrix_argument.h"

namespace rushlight::gpu {

/// The part of a kernel's key that describes one batch of matrices.
struct ThreadLayout {
  enum class Packing : std::uint8_t { Strided, RowMajor, ColumnMajor };

  std::uint8_t rows = 0;
  std::uint8_t columns = 0;
  Packing packing = Packing::Strided;
  /// The elements in one access to packed matrices.
  std::uint8_t run = 1;

  bool exists() const { return rows != 0; }
  int size() const { return rows * columns; }
  /// Where in memory a packed matrix has the entry that is number `i` by rows.
  int position_of(int i) const {
    return packing == Packing::ColumnMajor ? i % columns * rows + i / columns : i;
  }
};

/// The tensor is as for `MatricesArgument`, with up to 255 rows and columns.
ThreadLayout thread_layout(const Tensor& matrices);

/// Gives member `global_index()` of each batch to this thread, as its entries row after row. Every
/// thread of the group must reach each read and write. Those beyond the batch repeat its last
/// member, and write nothing.
class ThreadMatrices {
 public:
  static constexpr int kGroupSize = 64;

  /// A read whose loads are under way.
  template <class T>
  struct Fetched {
    ThreadLayout layout;
    const MatricesArgument<const T>& matrices;
    Words words;
  };

  explicit ThreadMatrices(U32 batch) : batch_(batch) {}

  U32 member() const { return smaller(global_index(), batch_ - 1); }
  Condition exists() const { return global_index() < batch_; }

  template <class T>
  Fetched<T> fetch(const ThreadLayout& layout, const MatricesArgument<const T>& matrices) const {
    if (layout.packing != ThreadLayout::Packing::Strided) {
      return {layout, matrices, fetch_packed(packed_as(layout, matrices))};
    }
    Words words;
    for (int i = 0; i < layout.size(); ++i) {
      append_words(words, matrices.at(member(), i / layout.columns, i % layout.columns).load());
    }
    return {layout, matrices, words};
  }

  template <class T>
  std::vector<Traced<T>> receive(const Fetched<T>& fetched) {
    const auto& [layout, matrices, words] = fetched;
    const bool strided = layout.packing == ThreadLayout::Packing::Strided;
    const auto stored =
        all_from_words<Traced<T>>(strided ? words : hand_out(packed_as(layout, matrices), words));
    std::vector<Traced<T>> entries(layout.size());
    for (int i = 0; i < layout.size(); ++i) {
      entries[i] = matrices.value_of(stored[layout.position_of(i)]);
    }
    return entries;
  }

  template <class T>
  std::vector<Traced<T>> read(const ThreadLayout& layout,
                              const MatricesArgument<const T>& matrices) {
    return receive(fetch(layout, matrices));
  }

  template <class T>
  void write(const ThreadLayout& layout, const MatricesArgument<T>& matrices,
             std::span<const Traced<T>> entries) {
    if (layout.packing == ThreadLayout::Packing::Strided) {
      when(exists(), [&] {
        for (int i = 0; i < layout.size(); ++i) {
          matrices.at(member(), i / layout.columns, i % layout.columns).store(0, entries[i]);
        }
      });
      return;
    }
    std::vector<Traced<T>> stored(layout.size());
    for (int i = 0; i < layout.size(); ++i) stored[layout.position_of(i)] = entries[i];
    write_packed(packed_as(layout, matrices), to_words<Traced<T>>(stored));
  }

 private:
  /// The group's matrices, in words.
  struct Packed {
    Pointer<std::uint32_t> start;
    int size;
    int run;
  };
  /// A run that this thread moves between memory and the staged pieces.
  struct Transfer {
    Condition exists;
    Pointer<std::uint32_t> address;
    U32 place;
  };

  template <class T>
  static Packed packed_as(const ThreadLayout& layout, const MatricesArgument<T>& matrices) {
    constexpr int kWords = sizeof(T) / sizeof(std::uint32_t);
    return {Pointer<std::uint32_t>(matrices.at(group_index() * kGroupSize, 0, 0).address()),
            layout.size() * kWords, layout.run * kWords};
  }

  std::vector<Transfer> transfers(const Packed& packed, int first) const;
  const SharedWords& free_stage();
  Words fetch_packed(const Packed& packed) const;
  Words hand_out(const Packed& packed, std::span<const U32> fetched);
  void write_packed(const Packed& packed, std::span<const U32> words);

  U32 batch_;
  std::optional<SharedWords> stage_;
};

}  // namespace rushlight::gpu
