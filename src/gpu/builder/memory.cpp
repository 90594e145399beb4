#include "gpu/builder/memory.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/fail.h"
#include "gpu/builder/trace.h"

namespace rushlight::gpu {
namespace {

using ir::Id;
using ir::Op;
using ir::Type;

constexpr int kWordBytes = 4;

/// The bytes that each access of a run moves.
int access_bytes(std::size_t run_bytes) {
  if (!std::has_single_bit(run_bytes)) {
    fail("a kernel moves a run of {} bytes; expected a power of two", run_bytes);
  }
  return static_cast<int>(std::min<std::size_t>(run_bytes, kVectorBytes));
}

Type type_of_size(int bytes) {
  if (bytes <= kWordBytes) return Type::Word;
  return bytes == 2 * kWordBytes ? Type::Word2 : Type::Word4;
}

void append_parts(Words& words, Id vector, int count) {
  for (int i = 0; i < count; ++i) {
    words.emplace_back(count == 1 ? vector : ir::emit(Op::Extract, Type::Word, {vector}, i));
  }
}

Id compose(std::span<const U32> words) {
  if (words.size() == 1) return words[0].id();
  ir::Operands parts = {};
  std::ranges::transform(words, parts.begin(), &U32::id);
  return ir::emit(Op::Compose, type_of_size(static_cast<int>(words.size()) * kWordBytes), parts);
}

std::uint32_t mask_of(int bytes) { return bytes == 1 ? 0xFF : 0xFFFF; }
U64 word_around(U64 address) { return address & ~std::uint64_t{kWordBytes - 1}; }
U32 bit_in_word(U64 address) { return low_word(address) % kWordBytes * 8; }

U32 load_narrow(U64 address, int bytes) {
  if (device_limits().narrow_storage) {
    return U32(ir::emit(Op::Load, Type::Word, {address.id()}, bytes));
  }
  const U32 word = load_words(word_around(address), kWordBytes, 1)[0];
  return (word >> bit_in_word(address)) & mask_of(bytes);
}

void store_narrow(U64 address, int bytes, U32 bits) {
  if (device_limits().narrow_storage) {
    ir::emit(Op::Store, Type::Void, {address.id(), bits.id()}, bytes);
    return;
  }
  // Other threads may be writing the rest of the word.
  const Id word = word_around(address).id();
  const U32 shift = bit_in_word(address);
  ir::emit(Op::AtomicAnd, Type::Void, {word, (~(mask_of(bytes) << shift)).id()}, kWordBytes);
  ir::emit(Op::AtomicOr, Type::Void, {word, (bits << shift).id()}, kWordBytes);
}

Words load_packed(U64 address, int bytes) {
  const int step = access_bytes(bytes);
  if (bytes < kWordBytes) return {load_narrow(address, bytes)};
  Words words;
  for (int done = 0; done < bytes; done += step) {
    const Id vector = ir::emit(Op::Load, type_of_size(step), {(address + done).id()}, step);
    append_parts(words, vector, step / kWordBytes);
  }
  return words;
}

void store_packed(U64 address, int bytes, std::span<const U32> words) {
  const int step = access_bytes(bytes);
  if (bytes < kWordBytes) {
    store_narrow(address, bytes, words[0]);
    return;
  }
  for (int done = 0; done < bytes; done += step) {
    const Id vector = compose(words.subspan(done / kWordBytes, step / kWordBytes));
    ir::emit(Op::Store, Type::Void, {(address + done).id(), vector}, step);
  }
}

struct SplitIndex {
  U32 varying;
  std::uint32_t constant = 0;
};

/// Finds the constant term of a sum, to a depth that bounds the search.
SplitIndex split_index(U32 index, int depth = 8) {
  const ir::Node node = ir::Trace::current().program()[index.id()];
  if (node.op == Op::Constant) return {0, static_cast<std::uint32_t>(node.immediate)};
  const bool scales = (node.op == Op::Multiply || node.op == Op::ShiftLeft) &&
                      ir::constant_bits(node.operands[1]).has_value();
  if (depth == 0 || (node.op != Op::Add && !scales)) return {index};

  const SplitIndex a = split_index(U32(node.operands[0]), depth - 1);
  const SplitIndex b = split_index(U32(node.operands[1]), depth - 1);
  if (!scales) return {a.varying + b.varying, a.constant + b.constant};
  const std::uint32_t factor = node.op == Op::Multiply ? b.constant : 1U << b.constant;
  return {a.varying * factor, a.constant * factor};
}

}  // namespace

Words load_words(U64 address, int element_bytes, int count) {
  Words packed = load_packed(address, element_bytes * count);
  if (element_bytes >= kWordBytes || count == 1) return packed;
  Words elements;
  for (int byte = 0; byte < element_bytes * count; byte += element_bytes) {
    const U32 word = packed[byte / kWordBytes];
    elements.push_back((word >> (byte % kWordBytes * 8)) & mask_of(element_bytes));
  }
  return elements;
}

void store_words(U64 address, int element_bytes, std::span<const U32> words) {
  const int bytes = std::min(element_bytes, kWordBytes) * static_cast<int>(words.size());
  if (element_bytes >= kWordBytes) {
    store_packed(address, bytes, words);
    return;
  }
  Words packed((bytes + kWordBytes - 1) / kWordBytes);
  for (int byte = 0; byte < bytes; byte += element_bytes) {
    U32& word = packed[byte / kWordBytes];
    word = word | (words[byte / element_bytes] & mask_of(element_bytes)) << (byte % kWordBytes * 8);
  }
  store_packed(address, bytes, packed);
}

U32 fetch_add(U64 address, U32 amount) {
  return U32(ir::emit(Op::AtomicAdd, Type::Word, {address.id(), amount.id()}, kWordBytes));
}

SharedWords::SharedWords(int size) {
  std::vector<int>& sizes = ir::Trace::current().program().shared_sizes;
  number_ = sizes.size();
  sizes.push_back(size);
}

// GLSL reaches shared words as parts of vectors. With the whole vectors of the constant term kept
// apart, the accesses of an unrolled loop still share one address register.
ir::Operands SharedWords::position(U32 index) {
  const auto [varying, constant] = split_index(index);
  const std::uint32_t rest = constant % (kVectorBytes / kWordBytes);
  return {(varying + rest).id(), U32(constant - rest).id()};
}

Words SharedWords::load(U32 index, int count) const {
  const int bytes = access_bytes(static_cast<std::size_t>(count) * kWordBytes);
  Words words;
  for (int done = 0; done < count; done += bytes / kWordBytes) {
    const ir::Operands place = position(index + done);
    append_parts(words, ir::emit(Op::LoadShared, type_of_size(bytes), place, number_),
                 bytes / kWordBytes);
  }
  return words;
}

void SharedWords::store(U32 index, std::span<const U32> words) const {
  const std::size_t step = access_bytes(words.size() * kWordBytes) / kWordBytes;
  for (std::uint32_t done = 0; done < words.size(); done += step) {
    ir::Operands operands = position(index + done);
    operands[2] = compose(words.subspan(done, step));
    ir::emit(Op::StoreShared, Type::Void, operands, number_);
  }
}

void SharedWords::add_atomically(U32 index, U32 amount) const {
  ir::Operands operands = position(index);
  operands[2] = amount.id();
  ir::emit(Op::AddShared, Type::Void, operands, number_);
}

Words lookup_words(std::span<const std::byte> table, int element_bytes, U32 index) {
  std::vector<std::uint32_t> content(table.size() / kWordBytes);
  std::memcpy(content.data(), table.data(), table.size());
  auto& tables = ir::Trace::current().program().tables;
  const auto number = static_cast<std::size_t>(std::ranges::find(tables, content) - tables.begin());
  if (number == tables.size()) tables.push_back(std::move(content));

  const int count = element_bytes / kWordBytes;
  Words words;
  for (int i = 0; i < count; ++i) {
    words.emplace_back(ir::emit(Op::Lookup, Type::Word, {(index * count + i).id()}, number));
  }
  return words;
}

}  // namespace rushlight::gpu
