#include "gpu/builder/spelling.h"

namespace rushlight::gpu::ir {
namespace {

// NVRTC takes a vector store written in C apart into words, so those are written in PTX.
constexpr std::string_view kCudaPrelude = R"(typedef unsigned int uint;
typedef long long int64_t;
typedef unsigned long long uint64_t;
typedef unsigned char Bytes1;
typedef unsigned short Bytes2;
typedef uint Bytes4;
typedef uint2 uvec2, Bytes8;
typedef uint4 uvec4, Bytes16;
#define STORE(space, address, kind) \
  static __device__ void store_##space(address to, uvec2 v) { \
    asm volatile("st." #space ".v2.b32 [%0], {%1, %2};" \
                 :: kind(to), "r"(v.x), "r"(v.y) : "memory"); \
  } \
  static __device__ void store_##space(address to, uvec4 v) { \
    asm volatile("st." #space ".v4.b32 [%0], {%1, %2, %3, %4};" \
                 :: kind(to), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w) : "memory"); \
  }
STORE(global, uint64_t, "l")
STORE(shared, uint, "r")
static __device__ void follow_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;\n griddepcontrol.wait;" ::: "memory");
#endif
}
static __device__ float from_float16(Bytes2 bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
static __device__ float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
static __device__ uint to_float16(float x) {
  Bytes2 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
)";

constexpr std::string_view kWarpMatrixPrelude = R"(#define HALVES(kind, type) \
  static __device__ uint pack_halves##kind(float first, float second) { \
    uint bits; \
    asm("cvt.rn." type "x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(second), "f"(first)); \
    return bits; \
  } \
  static __device__ uvec4 add_product##kind(uvec4 a, uint b0, uint b1, uvec4 c) { \
    float x = __uint_as_float(c.x), y = __uint_as_float(c.y); \
    float z = __uint_as_float(c.z), w = __uint_as_float(c.w); \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 " \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+f"(x), "+f"(y), "+f"(z), "+f"(w) \
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1)); \
    return {__float_as_uint(x), __float_as_uint(y), __float_as_uint(z), __float_as_uint(w)}; \
  }
HALVES(0, "f16")
HALVES(1, "bf16")
#define SQUARES(transposed, modifier) \
  static __device__ uvec4 load_squares_##transposed(uint from) { \
    uvec4 v; \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(from) : "memory"); \
    return v; \
  }
SQUARES(false, "")
SQUARES(true, ".trans")
static __device__ void start_copy(uint to, uint64_t from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(to), "l"(from) : "memory");
}
static __device__ void finish_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}
)";

constexpr std::string_view kGlslPrelude = R"(uint multiply_high(uint a, uint b) {
  uint high, low;
  umulExtended(a, b, high, low);
  return high;
}
)";

/// What is the same in both dialects, or nothing.
std::string_view common_pattern(const Node& node, Type from) {
  const bool logical = node.type == Type::Bool;
  const bool wide = from == Type::Long;
  switch (node.op) {
    case Op::Add: return "$0 + $1";
    case Op::Subtract: return "$0 - $1";
    case Op::Multiply: return "$0 * $1";
    case Op::Divide: return "$0 / $1";
    case Op::Remainder: return "$0 % $1";
    case Op::Negate: return "-$0";
    case Op::And: return logical ? "$0 && $1" : "$0 & $1";
    case Op::Or: return logical ? "$0 || $1" : "$0 | $1";
    case Op::Xor: return logical ? "$0 != $1" : "$0 ^ $1";
    case Op::Not: return logical ? "!$0" : "~$0";
    case Op::ShiftLeft: return "$0 << $1";
    case Op::ShiftRight: return "$0 >> $1";
    case Op::ShiftRightSigned: return wide ? "$T(int64_t($0) >> $1)" : "$T(int($0) >> $1)";
    case Op::Equal: return "$0 == $1";
    case Op::NotEqual: return "$0 != $1";
    case Op::Less: return "$0 < $1";
    case Op::LessEqual: return "$0 <= $1";
    case Op::LessSigned: return wide ? "int64_t($0) < int64_t($1)" : "int($0) < int($1)";
    case Op::Select: return "$0 ? $1 : $2";
    case Op::MultiplyAdd: return "fma($0, $1, $2)";
    case Op::SquareRoot: return "sqrt($0)";
    case Op::Convert: return "$T($0)";
    case Op::ConvertSigned:
      return (is_integer(from) ? wide : node.type == Type::Long) ? "$T(int64_t($0))"
                                                                 : "$T(int($0))";
    case Op::Lookup: return "table$I[$0]";
    case Op::Variable:
    case Op::Read: return "$0";
    case Op::Write: return "$0 = $1;";
    case Op::If: return "if ($0) {";
    case Op::Else: return "} else {";
    case Op::Loop: return "for (;;) {";
    case Op::Break: return "break;";
    case Op::End: return "}";
    case Op::Return: return "return;";
    default: return {};
  }
}

std::string_view component(const Node& node) {
  constexpr std::array<std::string_view, 4> kComponents = {"$0.x", "$0.y", "$0.z", "$0.w"};
  return kComponents[node.immediate];
}

std::string_view cuda_pattern(const Node& node, Type from) {
  switch (node.op) {
    case Op::ThreadIndex: return "threadIdx.x";
    case Op::GroupIndex:
      return std::array{"blockIdx.x", "blockIdx.y", "blockIdx.z"}[node.immediate];
    case Op::MultiplyHigh: return "__umulhi($0, $1)";
    case Op::LeadingZeros: return "__clz($0)";
    case Op::CountOnes: return "__popc($0)";
    case Op::ReciprocalSquareRoot: return from == Type::Float ? "rsqrtf($0)" : "rsqrt($0)";
    case Op::Magnitude: return "fabs($0)";
    case Op::RoundToEven: return "rint($0)";
    case Op::Smaller: return "fmin($0, $1)";
    case Op::Larger: return "fmax($0, $1)";
    case Op::PowerOfTwo: return "fast_exp2($0)";
    case Op::FromFloat16: return "from_float16($0)";
    case Op::ToFloat16: return "to_float16($0)";
    case Op::BitCast:
      if (node.type == Type::Float) return "__uint_as_float($0)";
      if (node.type == Type::Double) return "__longlong_as_double($0)";
      return from == Type::Float ? "__float_as_uint($0)" : "__double_as_longlong($0)";
    case Op::Compose:
      if (node.type == Type::Long) return "$T($1) << 32 | $0";
      return node.type == Type::Word2 ? "{$0, $1}" : "{$0, $1, $2, $3}";
    case Op::Extract: return from == Type::Long ? "uint($0 >> 32 * $I)" : component(node);
    case Op::PackHalves: return "pack_halves$I($0, $1)";
    case Op::MultiplyWarpMatrices: return "add_product$I($0, $1, $2, $3)";
    case Op::LoadWarpMatrices:
      return "load_squares_$2(__cvta_generic_to_shared(&shared$I[int($0) + int($1)]))";
    case Op::Load: return "*(const Bytes$I*)__cvta_global_to_generic($0)";
    case Op::Store:
      if (node.immediate > 4) return "store_global($0, $1);";
      return "*(Bytes$I*)__cvta_global_to_generic($0) = $1;";
    case Op::AtomicAdd: return "atomicAdd((uint*)__cvta_global_to_generic($0), $1)";
    case Op::Shuffle: return "__shfl_sync(~0u, $0, $1)";
    case Op::SubgroupBarrier: return "__syncwarp();";
    // With an immediate, it also waits for the copies of warp_matrix.h.
    case Op::Barrier: return node.immediate == 0 ? "__syncthreads();" : "finish_copies();";
    default: return common_pattern(node, from);
  }
}

std::string_view glsl_pattern(const Node& node, Type from, bool int64) {
  switch (node.op) {
    case Op::ThreadIndex: return "gl_LocalInvocationID.x";
    case Op::GroupIndex: return "gl_WorkGroupID[$I]";
    case Op::MultiplyHigh: return "multiply_high($0, $1)";
    case Op::LeadingZeros: return "uint(31 - findMSB($0))";
    case Op::CountOnes: return "uint(bitCount($0))";
    case Op::ReciprocalSquareRoot: return "inversesqrt($0)";
    case Op::Magnitude: return "abs($0)";
    case Op::RoundToEven: return "roundEven($0)";
    case Op::Smaller: return "min($0, $1)";
    case Op::Larger: return "max($0, $1)";
    case Op::PowerOfTwo: return "exp2($0)";
    case Op::FromFloat16: return "unpackHalf2x16($0).x";
    case Op::ToFloat16: return "packHalf2x16(vec2($0, 0))";
    case Op::BitCast:
      if (node.type == Type::Float) return "uintBitsToFloat($0)";
      if (node.type == Type::Word) return "floatBitsToUint($0)";
      if (node.type == Type::Double) return int64 ? "uint64BitsToDouble($0)" : "packDouble2x32($0)";
      return int64 ? "doubleBitsToUint64($0)" : "unpackDouble2x32($0)";
    case Op::Compose:
      if (node.type == Type::Long && int64) return "packUint2x32(uvec2($0, $1))";
      return node.type == Type::Word4 ? "$T($0, $1, $2, $3)" : "$T($0, $1)";
    case Op::Extract:
      return from == Type::Long && int64 ? "unpackUint2x32($0)[$I]" : component(node);
    case Op::MultiplyFragments: return "coopMatMulAddNV($0, $1, $2)";
    case Op::Load: return "$T(Bytes$I($0).bits)";
    case Op::Store:
      if (node.immediate == 1) return "Bytes1($0).bits = uint8_t($1);";
      return node.immediate == 2 ? "Bytes2($0).bits = uint16_t($1);" : "Bytes$I($0).bits = $1;";
    case Op::AtomicAnd: return "atomicAnd(Bytes4($0).bits, $1);";
    case Op::AtomicOr: return "atomicOr(Bytes4($0).bits, $1);";
    case Op::AtomicAdd: return "atomicAdd(Bytes4($0).bits, $1)";
    case Op::Shuffle: return "subgroupShuffle($0, $1)";
    case Op::SubgroupBarrier: return "subgroupBarrier();";
    case Op::Barrier: return "barrier();";
    default: return common_pattern(node, from);
  }
}

}  // namespace

std::string_view prelude(Dialect dialect) {
  return dialect == Dialect::Cuda ? kCudaPrelude : kGlslPrelude;
}

std::string_view warp_matrix_prelude() { return kWarpMatrixPrelude; }

std::string_view type_name(Type type, const Limits& limits) {
  switch (type) {
    case Type::Bool: return "bool";
    case Type::Word: return "uint";
    case Type::Long: return limits.int64 ? "uint64_t" : "uvec2";
    case Type::Float: return "float";
    case Type::Double: return "double";
    case Type::Word2: return "uvec2";
    case Type::Word4: return "uvec4";
    case Type::LeftHalves:
    case Type::RightHalves: return "fcoopmatNV<16, gl_ScopeSubgroup, 16, 16>";
    case Type::FloatSums: return "fcoopmatNV<32, gl_ScopeSubgroup, 16, 16>";
    case Type::LeftBytes: return "icoopmatNV<8, gl_ScopeSubgroup, 16, 32>";
    case Type::RightBytes: return "icoopmatNV<8, gl_ScopeSubgroup, 32, 16>";
    case Type::IntegerSums: return "icoopmatNV<32, gl_ScopeSubgroup, 16, 16>";
    case Type::Void: break;
  }
  return "void";
}

std::string_view pattern(const Node& node, Type first_operand, const Limits& limits) {
  return limits.dialect == Dialect::Cuda ? cuda_pattern(node, first_operand)
                                         : glsl_pattern(node, first_operand, limits.int64);
}

}  // namespace rushlight::gpu::ir
