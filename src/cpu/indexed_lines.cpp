#include "cpu/indexed_lines.h"

#include <array>
#include <complex>
#include <cstring>
#include <type_traits>

#include "core/dtypes.h"

namespace rushlight::cpu {
namespace {

using Axis = IndexedLine::Axis;

template <class T>
T load(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

/// Takes the line by value, so that no store can be thought to change it.
template <class Visit>
std::int64_t for_each_entry(const IndexedLine line, const Visit visit) {
  const auto owned = static_cast<std::uint64_t>(line.owned_end - line.owned_begin);
  for (std::int64_t i = 0; i < line.entries.count; ++i) {
    const std::int64_t given = line.index[i * line.index_step];
    auto position = static_cast<std::uint64_t>(given);
    if (position - line.owned_begin >= owned) [[unlikely]] {
      position += given < 0 ? line.wrap : 0;
      if (position >= static_cast<std::uint64_t>(line.size)) return i;
      if (position - line.owned_begin >= owned) continue;
    }
    visit(line.table + i * line.entries.table_step + position * line.stride,
          line.values + i * line.entries.value_step);
  }
  return line.entries.count;
}

/// An action has `one` for an element, and `contiguous` for a run without gaps on either side.
template <class Action>
std::int64_t line_loop(const IndexedLine& line) {
  const Axis run = line.run;
  if (run.count == 1) {
    return for_each_entry(line,
                          [](std::byte* table, std::byte* value) { Action::one(table, value); });
  }
  const bool contiguous =
      run.table_step == Action::kTableBytes && run.value_step == Action::kValueBytes;
  return for_each_entry(line, [=](std::byte* table, std::byte* values) {
    if (contiguous) return Action::contiguous(table, values, run.count);
    for (std::int64_t i = 0; i < run.count; ++i) {
      Action::one(table + i * run.table_step, values + i * run.value_step);
    }
  });
}

template <std::int64_t kBytes, bool kReads>
struct Move {
  static constexpr std::int64_t kTableBytes = kBytes;
  static constexpr std::int64_t kValueBytes = kBytes;

  static void one(std::byte* table, std::byte* value) { contiguous(table, value, 1); }
  static void contiguous(std::byte* table, std::byte* values, std::int64_t count) {
    std::memcpy(kReads ? values : table, kReads ? table : values, count * kBytes);
  }
};

template <bool kReads>
LineLoop find_move_loop(ScalarType dtype) {
  switch (element_size(dtype)) {
    case 1: return line_loop<Move<1, kReads>>;
    case 2: return line_loop<Move<2, kReads>>;
    case 4: return line_loop<Move<4, kReads>>;
    case 8: return line_loop<Move<8, kReads>>;
    default: return line_loop<Move<16, kReads>>;
  }
}

template <Combine kCombine, class T>
T combine(T a, T b) {
  if constexpr (kCombine == Combine::Sum) {
    return a + b;
  } else if constexpr (kCombine == Combine::Product) {
    // Narrow integers would be promoted to int, which may overflow.
    using Wide = std::conditional_t<sizeof(T) < sizeof(unsigned), unsigned, T>;
    return static_cast<Wide>(a) * b;
  } else {
    const T extreme = (kCombine == Combine::Max ? b > a : b < a) ? b : a;
    return b != b ? b : extreme;  // NOLINT(misc-redundant-expression): true for NaN.
  }
}

template <Combine kCombine, class T, class Value = T>
struct Update {
  static constexpr std::int64_t kTableBytes = sizeof(T);
  static constexpr std::int64_t kValueBytes = sizeof(Value);

  static void one(std::byte* table, std::byte* value) { block<1>(table, value); }

  static void contiguous(std::byte* table, std::byte* values, std::int64_t count) {
    constexpr std::int64_t kBlock = 16 / kTableBytes;
    std::int64_t i = 0;
    for (; i + kBlock <= count; i += kBlock) {
      block<kBlock>(table + i * kTableBytes, values + i * kValueBytes);
    }
    for (; i < count; ++i) one(table + i * kTableBytes, values + i * kValueBytes);
  }

  /// With a fixed length and all loads first, the compiler makes vector instructions of it.
  template <std::size_t kCount>
  static void block(std::byte* table, const std::byte* values) {
    auto totals = load<std::array<T, kCount>>(table);
    const auto terms = load<std::array<Value, kCount>>(values);
    for (std::size_t i = 0; i < kCount; ++i) totals[i] = combine<kCombine, T>(totals[i], terms[i]);
    std::memcpy(table, &totals, sizeof(totals));
  }
};

template <Combine kCombine>
LineLoop find_update_loop(ScalarType dtype) {
  constexpr bool kOrders = kCombine == Combine::Max || kCombine == Combine::Min;
  return visit_dtype(dtype, []<class T>(std::type_identity<T>) -> LineLoop {
    if constexpr (std::is_same_v<T, bool>) {
      return line_loop<Update<kCombine, std::uint8_t>>;
    } else if constexpr (std::is_integral_v<T> && !kOrders) {
      return line_loop<Update<kCombine, std::make_unsigned_t<T>>>;
    } else if constexpr (std::is_arithmetic_v<T> || (is_complex(dtype_of<T>) && !kOrders)) {
      return line_loop<Update<kCombine, T>>;
    } else {
      return nullptr;
    }
  });
}

LineLoop find_widening_sum_loop(ScalarType values) {
  if (values == kFloat) return line_loop<Update<Combine::Sum, double, float>>;
  return line_loop<Update<Combine::Sum, std::complex<double>, std::complex<float>>>;
}

}  // namespace

std::int64_t check_line(const IndexedLine& line) {
  return for_each_entry(line, [](std::byte* /*table*/, std::byte* /*value*/) {});
}

LineLoop find_gather_loop(ScalarType dtype) { return find_move_loop<true>(dtype); }

LineLoop find_scatter_loop(Combine combine, ScalarType table, ScalarType values) {
  if (table != values) return find_widening_sum_loop(values);
  switch (combine) {
    case Combine::Replace: return find_move_loop<false>(table);
    case Combine::Sum: return find_update_loop<Combine::Sum>(table);
    case Combine::Product: return find_update_loop<Combine::Product>(table);
    case Combine::Max: return find_update_loop<Combine::Max>(table);
    case Combine::Min: break;
  }
  return find_update_loop<Combine::Min>(table);
}

}  // namespace rushlight::cpu
