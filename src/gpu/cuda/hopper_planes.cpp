// One warp has the copy engine bring slices into a ring of stages, and two warpgroups multiply 64
// rows of each. See "Asynchronous warpgroup level matrix multiply-accumulate" in the PTX manual.

#include "core/fail.h"
#include "gpu/cuda/hopper_kernels.h"
#include "gpu/kernels/residue_product.h"

namespace rushlight::gpu::cuda {
namespace {

constexpr int kStages = 4;
constexpr int kSumsPerThread = 128;
constexpr int kSwizzleSpan = 1024;

static_assert(kResidueRows == 128 && kResidueColumns == 256 && kResidueSlice == 128);

constexpr const char* kSource = R"(
typedef unsigned int uint;
typedef unsigned long long ulong;

struct Arguments {
  const char* a;
  const char* b;
  char* out;
  const int* refused;
  int row_tiles, column_tiles, slices, planes;
  int moduli[36];
};

constexpr int kRows = 128, kColumns = 256, kSlice = 128, kStageBytes = (kRows + kColumns) * kSlice;
constexpr int kMultiplyingWarps = 8;

__shared__ ulong filled[kStages], emptied[kStages];
extern __shared__ char ring[];

__device__ uint address_of(const void* shared) { return __cvta_generic_to_shared(shared); }
__device__ uint stage_of(uint step) {
  return (address_of(ring) + kSwizzleSpan - 1 & -kSwizzleSpan) + step % kStages * kStageBytes;
}

__device__ void expect_arrivals(ulong& barrier, uint count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address_of(&barrier)), "r"(count));
}
__device__ void arrive(ulong& barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address_of(&barrier)) : "memory");
}
__device__ void wait(ulong& barrier, uint phase) {
  asm volatile(
      "{ .reg .pred done; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
      "@!done bra AGAIN; }" ::"r"(address_of(&barrier)), "r"(phase % 2) : "memory");
}
__device__ void copy(uint to, const char* from, uint bytes, ulong& barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      ::"r"(to), "l"(from), "r"(bytes), "r"(address_of(&barrier)) : "memory");
}

// Tiles go down bands of rows, so that those in progress share their lines in the cache.
struct Tile {
  __device__ Tile(const Arguments& p, int number) {
    constexpr int kBand = 16;
    plane = number / (p.row_tiles * p.column_tiles);
    number %= p.row_tiles * p.column_tiles;
    const int first = number / (kBand * p.column_tiles) * kBand;
    const int height = min(kBand, p.row_tiles - first);
    number -= first * p.column_tiles;
    row = first + number % height;
    column = number / height;
  }
  int plane, row, column;
};

__device__ void fetch(const Arguments& p, Tile tile, uint& step) {
  for (int slice = 0; slice < p.slices; ++slice, ++step) {
    ulong& barrier = filled[step % kStages];
    wait(emptied[step % kStages], step / kStages + 1);
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 ::"r"(address_of(&barrier)), "r"(kStageBytes) : "memory");
    const ulong block = tile.plane * p.slices + slice;
    copy(stage_of(step), p.a + (block * p.row_tiles + tile.row) * kRows * kSlice, kRows * kSlice,
         barrier);
    copy(stage_of(step) + kRows * kSlice,
         p.b + (block * p.column_tiles + tile.column) * kColumns * kSlice, kColumns * kSlice,
         barrier);
  }
}

// Lines of 128 bytes, swizzled, with 1024 bytes from each eight to the next.
__device__ ulong descriptor(uint address) {
  return (address & 0x3FFFF) >> 4 | 1ULL << 16 | 64ULL << 32 | 1ULL << 62;
}

__device__ void release(uint step) {
  if (threadIdx.x % 32 == 0) arrive(emptied[step % kStages]);
}

__device__ __forceinline__ void multiply(const Arguments& p, int (&sums)[128], uint& step) {
  for (int slice = 0; slice < p.slices; ++slice, ++step) {
    const ulong a = descriptor(stage_of(step) + threadIdx.x / 128 * 64 * kSlice);
    const ulong b = descriptor(stage_of(step) + kRows * kSlice);
    wait(filled[step % kStages], step / kStages);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int i = 0; i < kSlice / 32; ++i) {
      asm volatile(
          "{ .reg .pred adds; setp.ne.b32 adds, %130, 0;"
          "wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {" SUM_NAMES "}, %128, %129, adds; }"
          : SUM_OPERANDS : "l"(a + 2 * i), "l"(b + 2 * i), "r"(i > 0 ? 1 : slice));
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
    if (slice > 0) release(step - 1);
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" : SUM_OPERANDS :: "memory");
  release(step - 1);
}

// A thread has two neighbouring columns of each eight, in two rows that are eight apart.
__device__ __forceinline__ void store(const Arguments& p, const int (&sums)[128], Tile tile) {
  const int modulus = p.moduli[tile.plane];
  const int reciprocal = (0xFFFFFFFFU - modulus / 2) / modulus + 1;
  const auto pair = [&](int i) {
    const auto residue = [&](int sum) {
      return sum - int((long long)sum * reciprocal + 0x80000000LL >> 32) * modulus;
    };
    return __byte_perm(residue(sums[i]), residue(sums[i + 1]), 0x40);
  };
  const auto word = [&](int i) { return __byte_perm(pair(i), pair(i + 4), 0x5410); };
  const ulong pitch = p.column_tiles * kColumns;
  const int row = (tile.plane * p.row_tiles + tile.row) * kRows + threadIdx.x / 32 * 16 +
                  threadIdx.x % 32 / 4;
  char* start = p.out + row * pitch + tile.column * kColumns + threadIdx.x % 4 * 16;
#pragma unroll
  for (int vector = 0; vector < 8; ++vector) {
    const int i = vector / 2 * 32 + vector % 2 * 2;
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};"
                 ::"l"(start + vector % 2 * 8 * pitch + vector / 2 * 64), "r"(word(i)),
                   "r"(word(i + 8)), "r"(word(i + 16)), "r"(word(i + 24)));
  }
}

extern "C" __global__ void __launch_bounds__(32 * kMultiplyingWarps + 32, 1)
kernel_main(const __grid_constant__ Arguments p) {
  if (*p.refused != 0) return;
  if (threadIdx.x < kStages) {
    expect_arrivals(filled[threadIdx.x], 1);
    expect_arrivals(emptied[threadIdx.x], kMultiplyingWarps);
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();

  const int tiles = p.planes * p.row_tiles * p.column_tiles;
  uint step = 0;
  if (__shfl_sync(~0U, threadIdx.x / 32, 0) < kMultiplyingWarps) {
    int sums[128] = {};
    for (int i = blockIdx.x; i < tiles; i += gridDim.x) {
      multiply(p, sums, step);
      store(p, sums, Tile(p, i));
    }
  } else if (threadIdx.x % 32 == 0) {
    for (int i = blockIdx.x; i < tiles; i += gridDim.x) fetch(p, Tile(p, i), step);
  }
}
)";

}  // namespace

HopperSource plane_product_source() {
  std::string names;
  std::string operands;
  for (int i = 0; i < kSumsPerThread; ++i) {
    names += text("{}%{}", i == 0 ? "" : ", ", i);
    operands += text("{}\"+r\"(sums[{}])", i == 0 ? "" : ", ", i);
  }
  return {
      .text = text("#define SUM_NAMES \"{}\"\n#define SUM_OPERANDS {}\n"
                   "constexpr int kStages = {}, kSwizzleSpan = {};{}",
                   names, operands, kStages, kSwizzleSpan, kSource),
      .group_size = 288,
      .shared_bytes = kStages * (kResidueRows + kResidueColumns) * kResidueSlice + kSwizzleSpan};
}

}  // namespace rushlight::gpu::cuda
