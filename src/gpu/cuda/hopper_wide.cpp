// Hopper's tensor cores multiply float64 as fast as its other units do float32, and round as those
// do. Slices come into a ring of stages an element at a time, so any strides will do.

#include "core/fail.h"
#include "gpu/cuda/hopper_kernels.h"

namespace rushlight::gpu::cuda {
namespace {

constexpr int kStages = 3;
constexpr int kDepth = 16;
/// The lines that a warp reads at once then lie in different banks.
constexpr int kPitch = kDepth + 4;
constexpr int kColumns = 128;

constexpr const char* kSource = R"(
typedef unsigned int uint;

struct __align__(sizeof(Real) * kParts) Element {
  Real parts[kParts];
};
struct Matrix {
  Element* data;
  long long row_stride, column_stride, conj;
};
struct Arguments {
  Matrix out, a, b, bias;
  double alpha[2], beta[2];
  const int* wanted;
  int rows, columns, inner;
};

constexpr int kThreads = 256;
// A warp has half of a tile's rows and a quarter of its columns, in blocks of 16 by 8.
constexpr int kDown = kRows / 2 / 16, kAcross = kColumns / 4 / 8;
typedef double Sums[kDown][kAcross][kParts][4];
typedef Element Stage[kRows + kColumns][kPitch];

extern __shared__ Stage ring[];

// Neighbouring threads copy neighbours in memory. What lies outside the matrix becomes zero.
template <int kLines>
class Side {
 public:
  __device__ Side(const Matrix& m, int first_line, int line_count, int first_slot) {
    const bool along = m.column_stride <= m.row_stride;
    line_ = along ? threadIdx.x / kDepth : threadIdx.x % kLines;
    term_ = along ? threadIdx.x % kDepth : threadIdx.x / kLines;
    line_step_ = along ? kThreads / kDepth : 0;
    term_step_ = along ? 0 : kThreads / kLines;
    lines_left_ = line_count - first_line;
    slot_ = (first_slot + line_) * kPitch + term_;
    from_ = m.data + (first_line + line_) * m.row_stride + term_ * m.column_stride;
    step_ = line_step_ * m.row_stride + term_step_ * m.column_stride;
  }

  __device__ void fetch(const Matrix& m, int slice, int inner) const {
    const Element* from = from_ + slice * kDepth * m.column_stride;
    uint to = __cvta_generic_to_shared(&ring[slice % kStages][0][0] + slot_);
#pragma unroll
    for (int i = 0; i < kLines * kDepth / kThreads; ++i) {
      const bool inside =
          line_ + i * line_step_ < lines_left_ && slice * kDepth + term_ + i * term_step_ < inner;
      asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
                   ::"r"(to), "l"(inside ? from : m.data), "n"(sizeof(Element)),
                     "r"(inside ? uint(sizeof(Element)) : 0) : "memory");
      from += step_;
      to += (line_step_ * kPitch + term_step_) * sizeof(Element);
    }
  }

 private:
  const Element* from_;
  long long step_;
  int line_, term_, line_step_, term_step_, lines_left_, slot_;
};

struct Entry {
  Entry() = default;
  __device__ Entry(Element element, bool conj) : re(element.parts[0]) {
    im = kParts == 1 ? 0 : conj ? -element.parts[kParts - 1] : element.parts[kParts - 1];
  }
  double re, im;
};

__device__ void add_product(double (&sums)[4], double upper, double lower, double right) {
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(upper), "d"(lower), "d"(right));
}

__device__ int own_row() { return threadIdx.x / 128 * (kRows / 2) + threadIdx.x % 32 / 4; }
__device__ int first_column() { return threadIdx.x / 32 % 4 * (kColumns / 4); }

__device__ __forceinline__ void add_terms(const Arguments& p, Sums& sums, const Stage& stage,
                                          int first) {
  const int term = first + threadIdx.x % 4;
  Entry a[kDown][2], b[kAcross];
#pragma unroll
  for (int i = 0; i < 2 * kDown; ++i) a[i / 2][i % 2] = {stage[own_row() + 8 * i][term], p.a.conj != 0};
#pragma unroll
  for (int j = 0; j < kAcross; ++j) {
    b[j] = {stage[kRows + first_column() + 8 * j + threadIdx.x % 32 / 4][term], p.b.conj != 0};
  }
#pragma unroll
  for (int pass = 0; pass < kParts * kParts; ++pass) {
#pragma unroll
    for (int i = 0; i < kDown * kAcross; ++i) {
      const Entry(&x)[2] = a[i / kAcross];
      const Entry& y = b[i % kAcross];
      auto& block = sums[i / kAcross][i % kAcross];
      if (pass == 0) add_product(block[0], x[0].re, x[1].re, y.re);
      if (pass == 1) add_product(block[kParts - 1], x[0].re, x[1].re, y.im);
      if (pass == 2) add_product(block[0], x[0].im, x[1].im, -y.im);
      if (pass == 3) add_product(block[kParts - 1], x[0].im, x[1].im, y.re);
    }
  }
}

__device__ void add_scaled(Entry& sum, const double (&factor)[2], Entry x) {
  sum.re = fma(factor[0], x.re, sum.re);
  if (kParts == 1) return;
  sum.im = fma(factor[0], x.im, sum.im);
  if (factor[1] == 0) return;  // Or it would turn an infinity into NaN.
  sum.re = fma(-factor[1], x.im, sum.re);
  sum.im = fma(factor[1], x.re, sum.im);
}

__device__ void store(const Arguments& p, int row, int column, double re, double im) {
  if (row >= p.rows || column >= p.columns) return;
  Entry sum, result = {};
  sum.re = re;
  sum.im = im;
  add_scaled(result, p.alpha, sum);
  if (p.bias.data != nullptr) {
    const Element bias = p.bias.data[row * p.bias.row_stride + column * p.bias.column_stride];
    add_scaled(result, p.beta, {bias, p.bias.conj != 0});
  }
  Element element;
  element.parts[kParts - 1] = result.im;
  element.parts[0] = result.re;
  p.out.data[row * p.out.row_stride + column] = element;
}

__device__ __forceinline__ void multiply(const Arguments& p, int row, int column) {
  const Side<kRows> a(p.a, row, p.rows, 0);
  const Side<kColumns> b(p.b, column, p.columns, kRows);
  const int slices = (p.inner + kDepth - 1) / kDepth;
  const auto fetch = [&](int slice) {
    if (slice < slices) {
      a.fetch(p.a, slice, p.inner);
      b.fetch(p.b, slice, p.inner);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
  };

  Sums sums = {};
  for (int slice = 0; slice < kStages - 1; ++slice) fetch(slice);
  for (int slice = 0; slice < slices; ++slice) {
    asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
    __syncthreads();
#pragma unroll
    for (int term = 0; term < kDepth; term += 4) {
      add_terms(p, sums, ring[slice % kStages], term);
      // The warps that share a tensor core fetch at different times, so that it stays busy.
      if (term % 8 == 0 && term / 8 == threadIdx.x / 128) fetch(slice + kStages - 1);
    }
  }
  __syncthreads();

#pragma unroll
  for (int i = 0; i < kDown * kAcross * 4; ++i) {
    const int down = i / 4 / kAcross, across = i / 4 % kAcross;
    store(p, row + own_row() + 16 * down + i % 4 / 2 * 8,
          column + first_column() + 8 * across + threadIdx.x % 4 * 2 + i % 2,
          sums[down][across][0][i % 4], sums[down][across][kParts - 1][i % 4]);
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, 1)
kernel_main(const __grid_constant__ Arguments p) {
  if (*p.wanted == 0) return;
  const int down = (p.rows + kRows - 1) / kRows, across = (p.columns + kColumns - 1) / kColumns;
  for (int tile = blockIdx.x; tile < down * across; tile += gridDim.x) {
    multiply(p, tile / across * kRows, tile % across * kColumns);
  }
}
)";

}  // namespace

HopperSource wide_product_source(ScalarType dtype) {
  const int parts = is_complex(dtype) ? 2 : 1;
  const int rows = kColumns / parts;
  return {
      .text = text("typedef {} Real;\nconstexpr int kParts = {}, kRows = {}, kColumns = {}, "
                   "kDepth = {}, kPitch = {}, kStages = {};{}",
                   to_real(dtype) == kFloat ? "float" : "double", parts, rows, kColumns, kDepth,
                   kPitch, kStages, kSource),
      .group_size = 256,
      .shared_bytes = kStages * (rows + kColumns) * kPitch * static_cast<int>(element_size(dtype))};
}

}  // namespace rushlight::gpu::cuda
