// Turns a program into CUDA C or GLSL, one statement for each operation.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <utility>

#include "core/fail.h"
#include "gpu/builder/spelling.h"
#include "gpu/builder/trace.h"

namespace rushlight::gpu::ir {
namespace {

/// The nodes that an effect depends on. A write is one only if its variable is read.
std::vector<bool> find_live(const Program& program) {
  std::vector<bool> live(program.nodes.size());
  const auto at = [&](Id id) { return live[static_cast<std::size_t>(id)]; };
  for (bool changed = true; std::exchange(changed, false);) {
    for (std::size_t i = live.size() - 1; i > 0; --i) {
      const Node& node = program.nodes[i];
      if (node.op == Op::Write ? at(node.operands[0]) : has_effect(node.op)) live[i] = true;
      if (!live[i]) continue;
      for (const Id operand : node.operands) {
        changed |= !at(operand);
        at(operand) = true;
      }
    }
  }
  return live;
}

/// Whether the kernels before this one must be done by then. A branch may hold an access, and a
/// kernel that ended early would let the next one pass them.
bool needs_earlier_kernels(const Node& node) {
  return node.op == Op::Load || (has_effect(node.op) && node.op != Op::Write);
}

int words_in(Type type) {
  if (type == Type::Word) return 1;
  return type == Type::Word4 ? 4 : 2;
}

Type type_with_words(int words) {
  if (words == 1) return Type::Word;
  return words == 2 ? Type::Word2 : Type::Word4;
}

class Printer {
 public:
  Printer(const Program& program, const Limits& limits)
      : program_(program), limits_(limits), cuda_(limits.dialect == Dialect::Cuda) {}

  GeneratedKernel print() {
    const std::vector<bool> live = find_live(program_);
    std::vector<Id> kept;
    for (std::size_t i = 1; i < live.size(); ++i) {
      if (live[i]) kept.push_back(static_cast<Id>(i));
    }
    for (const Id id : kept) survey(program_[id]);
    const auto first_access =
        std::ranges::find_if(kept, [&](Id id) { return needs_earlier_kernels(program_[id]); });
    for (const Id id : std::span(kept.begin(), first_access)) print_statement(id);
    if (may_start_early()) body_ += text("  {}\n", kFollowEarlierKernels);
    for (const Id id : std::span(first_access, kept.end())) print_statement(id);

    const std::string members = lay_out_arguments();
    std::string source = cuda_ ? cuda_header(members) : glsl_header(members);
    return {{source + body_ + "}\n", program_.group_size}, std::move(offsets_)};
  }

 private:
  std::string_view name_of(Type type) const { return type_name(type, limits_); }

  /// A kernel with tiles in shared memory runs long, and must find the multiprocessors empty for
  /// its few groups to be spread evenly.
  bool may_start_early() const {
    constexpr int kMostSharedWords = 2048;
    const std::vector<int>& sizes = program_.shared_sizes;
    return cuda_ && std::reduce(sizes.begin(), sizes.end()) <= kMostSharedWords;
  }

  /// Notes what the node needs declared.
  void survey(const Node& node) {
    if (node.type == Type::Double && !limits_.float64) {
      fail<NotImplementedError>("this needs float64 arithmetic, which the device does not have");
    }
    ops_.insert(node.op);
    if (node.op == Op::Lookup) tables_.insert(node.immediate);
    if (node.op == Op::Load || node.op == Op::Store || node.op == Op::AtomicOr ||
        node.op == Op::AtomicAdd) {
      access_sizes_.insert(node.immediate);
    }
    if (node.op == Op::LoadShared || node.op == Op::StoreShared || node.op == Op::AddShared) {
      int& widest = shared_widths_[node.immediate];
      widest = std::max(widest, words_in(moved_type(node)));
    }
    if (node.op == Op::LoadFragment || node.op == Op::StoreFragment ||
        node.op == Op::LoadWarpMatrices || is_copy(node)) {
      shared_widths_[node.immediate] = words_in(Type::Word4);
    }
    if (is_fragment(node.type)) fragment_types_.insert(node.type);
    uses_warp_matrices_ |= node.op == Op::PackHalves || node.op == Op::MultiplyWarpMatrices ||
                           node.op == Op::LoadWarpMatrices || is_copy(node);
  }

  /// A store to shared memory that has an address for its value.
  bool is_copy(const Node& node) const {
    return node.op == Op::StoreShared && moved_type(node) == Type::Long;
  }

  Type moved_type(const Node& access) const {
    return access.op == Op::LoadShared ? access.type : program_[access.operands[2]].type;
  }

  void print_statement(Id id) {
    const Node& node = program_[id];
    if (is_leaf(node.op)) return;
    if (node.op == Op::Else || node.op == Op::End) --depth_;
    body_.append(2 * depth_, ' ');
    if (node.op == Op::LoadFragment) {
      body_ += text("{} {}; {}", name_of(node.type), operand(id), fragment_access(node, id));
    } else if (node.type == Type::Void) {
      body_ += expression(node);
    } else {
      // Without `precise` a driver may fuse and reorder real arithmetic.
      const bool precise = !cuda_ && is_real(node.type);
      body_ += text("{}{} {} = {};", precise ? "precise " : "", name_of(node.type), operand(id),
                    expression(node));
    }
    body_ += '\n';
    if (node.op == Op::If || node.op == Op::Else || node.op == Op::Loop) ++depth_;
  }

  std::string operand(Id id) {
    const Node& node = program_[id];
    return is_leaf(node.op) ? expression(node) : text("v{}", static_cast<std::uint32_t>(id));
  }

  std::string expression(const Node& node) {
    switch (node.op) {
      case Op::Constant: return literal(node.type, node.immediate);
      case Op::ThreadIndex: return thread_index(node);
      case Op::Argument: return argument(node.type, static_cast<std::int32_t>(node.immediate));
      case Op::LoadShared:
      case Op::StoreShared:
      case Op::AddShared: return shared_access(node);
      case Op::StoreFragment: return fragment_access(node, node.operands[3]);
      // NVIDIA's Vulkan driver drops the rounding of a float16 that it sees converted back.
      case Op::ToFloat16: return cuda_ ? spelled(node) : spelled(node) + disguise();
      default: return spelled(node);
    }
  }

  std::string spelled(const Node& node) {
    return fill_in(pattern(node, program_[node.operands[0]].type, limits_), node);
  }

  bool uses_subgroups() const {
    return ops_.contains(Op::Shuffle) || ops_.contains(Op::SubgroupBarrier) ||
           !fragment_types_.empty();
  }

  /// Vulkan does not say which invocations share a subgroup, so teams are numbered by subgroup.
  std::string thread_index(const Node& node) {
    if (cuda_ || !uses_subgroups()) return spelled(node);
    return text("(gl_SubgroupID * {}u + gl_SubgroupInvocationID)", limits_.subgroup_size);
  }

  /// After a word, it changes nothing but hides the word from the driver's compiler.
  std::string disguise() {
    return " | " + argument(Type::Word, hidden_offset(offsetof(HiddenArguments, zero)));
  }

  std::string fill_in(std::string_view form, const Node& node) {
    std::string filled;
    for (std::size_t i = 0; i < form.size(); ++i) {
      if (form[i] != '$') {
        filled += form[i];
      } else if (form[++i] == 'T') {
        filled += name_of(node.type);
      } else {
        filled +=
            form[i] == 'I' ? std::to_string(node.immediate) : operand(node.operands[form[i] - '0']);
      }
    }
    return filled;
  }

  std::string literal(Type type, std::uint64_t bits) {
    const auto low = static_cast<std::uint32_t>(bits);
    if (type == Type::Bool) return bits != 0 ? "true" : "false";
    if (type == Type::Word) return text("{}u", low);
    if (is_fragment(type)) return text("{}(0)", name_of(type));
    if (type == Type::Long) {
      if (limits_.int64) return text("{}{}", bits, cuda_ ? "ull" : "ul");
      return text("uvec2({}u, {}u)", low, bits >> 32U);
    }
    if (cuda_) {
      return type == Type::Float ? text("__uint_as_float({:#x}u)", low)
                                 : text("__longlong_as_double({:#x}ull)", bits);
    }
    // lavapipe takes x + 0 for x and x * 0 for 0 whatever it is told, so zeros are disguised.
    const bool zero = type == Type::Float ? low << 1U == 0 : bits << 1U == 0;
    const std::string suffix = zero ? disguise() : "";
    return type == Type::Float
               ? text("uintBitsToFloat({:#x}u{})", low, suffix)
               : text("packDouble2x32(uvec2({:#x}u, {:#x}u){})", low, bits >> 32U, suffix);
  }

  std::string argument(Type type, std::int32_t offset) {
    const auto entry = arguments_.try_emplace({type, offset}, arguments_.size()).first;
    // lavapipe 22.3 reads the first word twice when it loads a whole pair from a spilled block.
    if (type == Type::Long && !limits_.int64) {
      return text("uvec2(arguments.a{0}.x, arguments.a{0}.y)", entry->second);
    }
    return text("arguments.a{}", entry->second);
  }

  /// GLSL cannot reinterpret shared memory, so an array there is made of its widest access, and a
  /// narrower one takes components.
  std::string shared_access(const Node& node) {
    const bool loads = node.op == Op::LoadShared;
    const std::string_view type = name_of(moved_type(node));
    const std::string index = operand(node.operands[0]);
    const auto offset = static_cast<std::int32_t>(program_[node.operands[1]].immediate);
    const std::string value = loads ? "" : operand(node.operands[2]);
    const auto access = [&](const std::string& place, std::string_view part = "") {
      if (node.op == Op::AddShared)
        return text("atomicAdd({}{}, {});", cuda_ ? "&" : "", place, value);
      return loads ? place : text("{} = {}{};", place, value, part);
    };
    const int words = words_in(moved_type(node));
    if (cuda_) {
      const std::string address = text("&shared{}[int({}) + {}]", node.immediate, index, offset);
      if (loads || words == 1) return access(text("*({}*){}", type, address));
      return text("{}(__cvta_generic_to_shared({}), {});",
                  is_copy(node) ? "start_copy" : "store_shared", address, value);
    }

    const int width = shared_widths_[node.immediate];
    const std::string vector = text("shared{}[(int({}) >> {}) + {}]", node.immediate, index,
                                    std::countr_zero(static_cast<unsigned>(width)), offset / width);
    if (words == width) return access(vector);
    if (words == 1) return access(text("{}[{} & {}u]", vector, index, width - 1));
    const std::string first = access(text("{}[{} & 2u]", vector, index), ".x");
    const std::string second = access(text("{}[{} & 2u | 1u]", vector, index), ".y");
    return loads ? text("uvec2({}, {})", first, second) : text("{} {}", first, second);
  }

  /// It counts in the array's vectors.
  std::string fragment_access(const Node& node, Id fragment) {
    const bool by_columns = node.type == Type::RightHalves || node.type == Type::RightBytes;
    return text("coopMat{}NV({}, shared{}, ({} >> 2) + ({} >> 2), {} >> 2, {});",
                node.op == Op::LoadFragment ? "Load" : "Store", operand(fragment), node.immediate,
                operand(node.operands[0]), operand(node.operands[1]), operand(node.operands[2]),
                by_columns ? "true" : "false");
  }

  /// The members of the argument block. Those of 64 bits come first, so none needs padding.
  std::string lay_out_arguments() {
    std::string members;
    for (const auto& [place, number] : arguments_) {
      const auto [type, offset] = place;
      members += text("  {} a{};\n", name_of(type), number);
      for (int word = 0; word < words_in(type); ++word) offsets_.push_back(offset + 4 * word);
    }
    if (offsets_.size() % 2 != 0)
      offsets_.push_back(hidden_offset(offsetof(HiddenArguments, zero)));
    return members;
  }

  bool arguments_spill() const {
    return std::cmp_greater(offsets_.size() * sizeof(std::uint32_t), limits_.max_argument_bytes);
  }

  std::string tables() const {
    std::string lines;
    for (const std::uint64_t number : tables_) {
      lines += text("{}const uint table{}[] = {{", cuda_ ? "__device__ " : "", number);
      for (const std::uint32_t word : program_.tables[number]) lines += text("{:#x}u, ", word);
      lines += "};\n";
    }
    return lines;
  }

  std::string shared_arrays() const {
    std::string lines;
    int bytes = 0;
    for (const auto& [number, width] : shared_widths_) {
      const int vectors = (program_.shared_sizes[number] + width - 1) / width;
      lines += cuda_ ? text("__shared__ __align__({}) uint shared{}[{}];\n", 4 * width, number,
                            vectors * width)
                     : text("shared {} shared{}[{}];\n", name_of(type_with_words(width)), number,
                            vectors);
      bytes += 4 * width * vectors;
    }
    if (bytes > limits_.max_shared_bytes) {
      fail("a kernel needs {} bytes of shared memory; the device has {}", bytes,
           limits_.max_shared_bytes);
    }
    return lines;
  }

  std::string cuda_header(const std::string& members) const {
    return text(
        "{}{}struct Arguments {{\n{}}};\n{}{}"
        "extern \"C\" __global__ void __launch_bounds__({}) kernel_main(const Arguments{} "
        "arguments) {{\n",
        prelude(Dialect::Cuda), uses_warp_matrices_ ? warp_matrix_prelude() : "", members, tables(),
        shared_arrays(), program_.group_size, arguments_spill() ? "&" : "");
  }

  std::string glsl_extensions() const {
    const bool fragments = !fragment_types_.empty();
    const std::pair<bool, std::string_view> extensions[] = {
        {true, "EXT_buffer_reference"},
        {!limits_.int64, "EXT_buffer_reference_uvec2"},
        {limits_.int64, "EXT_shader_explicit_arithmetic_types_int64"},
        {access_sizes_.contains(1), "EXT_shader_8bit_storage"},
        {access_sizes_.contains(2), "EXT_shader_16bit_storage"},
        {uses_subgroups(), "KHR_shader_subgroup_basic"},
        {ops_.contains(Op::Shuffle), "KHR_shader_subgroup_shuffle"},
        {fragments, "KHR_memory_scope_semantics"},
        {fragments, "NV_cooperative_matrix"},
        {fragment_types_.contains(Type::FloatSums), "EXT_shader_explicit_arithmetic_types_float16"},
        {fragment_types_.contains(Type::IntegerSums), "EXT_shader_explicit_arithmetic_types_int8"},
        {fragment_types_.contains(Type::IntegerSums), "NV_integer_cooperative_matrix"},
    };
    std::string lines = fragments ? "#pragma use_vulkan_memory_model\n" : "";
    for (const auto& [needed, name] : extensions) {
      if (needed) lines += text("#extension GL_{} : require\n", name);
    }
    return lines;
  }

  std::string glsl_references() const {
    constexpr std::array kTypes = {"uint8_t", "uint16_t", "uint", "uvec2", "uvec4"};
    std::string lines;
    for (const std::uint64_t bytes : access_sizes_) {
      lines += text(
          "layout(buffer_reference, std430, buffer_reference_align = {0}) buffer Bytes{0} "
          "{{ {1} bits; }};\n",
          bytes, kTypes[std::countr_zero(bytes)]);
    }
    return lines;
  }

  std::string glsl_header(const std::string& members) const {
    const std::string block =
        arguments_spill()
            ? text(
                  "layout(buffer_reference, std430) readonly buffer Arguments {{\n{}}};\n"
                  "layout(push_constant) uniform Spilled {{ Arguments arguments; }};\n",
                  members)
            : text("layout(push_constant) uniform Arguments {{\n{}}} arguments;\n", members);
    return text("#version 450\n{}layout(local_size_x = {}) in;\n{}{}{}{}{}void main() {{\n",
                glsl_extensions(), program_.group_size, glsl_references(), block, tables(),
                shared_arrays(), prelude(Dialect::Glsl));
  }

  const Program& program_;
  const Limits& limits_;
  bool cuda_;

  std::set<Op> ops_;
  bool uses_warp_matrices_ = false;
  std::set<Type> fragment_types_;
  std::set<std::uint64_t> tables_;
  std::set<std::uint64_t> access_sizes_;
  /// The words in the widest access to each shared array.
  std::map<std::uint64_t, int> shared_widths_;
  /// The number in the name of the argument with each type and offset, the widest first.
  std::map<std::pair<Type, std::int32_t>, std::size_t, std::greater<>> arguments_;
  std::vector<std::int32_t> offsets_;

  std::string body_;
  std::size_t depth_ = 1;
};

}  // namespace

GeneratedKernel print(const Program& program, const Limits& limits) {
  return Printer(program, limits).print();
}

}  // namespace rushlight::gpu::ir
