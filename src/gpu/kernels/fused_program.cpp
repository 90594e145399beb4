#include "gpu/kernels/fused_program.h"

#include <algorithm>
#include <type_traits>

namespace rushlight::gpu {
namespace {

template <class T>
void append_bytes(std::string& key, const T& value) {
  static_assert(std::has_unique_object_representations_v<T>, "a key may hold no padding");
  key.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

template <class T>
void append_bytes(std::string& key, const std::vector<T>& values) {
  append_bytes(key, values.size());
  for (const T& value : values) append_bytes(key, value);
}

}  // namespace

FusedArguments::FusedArguments(std::size_t operands, std::span<const Constant> constants)
    : first_constant_(sizeof(Sizes) + operands * sizeof(Operand)),
      block_(first_constant_ + constants.size_bytes()) {
  std::ranges::copy(std::as_bytes(constants), block_.data() + first_constant_);
}

Words FusedArguments::constant(std::size_t index, int count) const {
  const std::byte* first = &block_[first_constant_ + index * sizeof(Constant)];
  Words words;
  for (int i = 0; i < count; ++i) {
    words.push_back(argument_words(first + i * sizeof(std::uint32_t), sizeof(std::uint32_t))[0]);
  }
  return words;
}

std::string FusedProgram::key() const {
  std::string key;
  append_bytes(key, layout);
  append_bytes(key, operands);
  append_bytes(key, graph.nodes);
  append_bytes(key, graph.reductions);
  append_bytes(key, graph.stores);
  return key;
}

void FusedProgram::trace(const FusedArguments& arguments) const {
  (graph.reductions.empty() ? trace_fused_maps : trace_fused_rows)(*this, arguments);
}

}  // namespace rushlight::gpu
