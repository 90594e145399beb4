// A sparse matrix times a vector through cuSPARSE, in its algorithm that gives the same bits on
// every run. Its one such algorithm for dense matrices took up to 4 times as long as the shared
// kernel on an H100.

#include <cusparse.h>

#include <complex>
#include <memory>

#include "core/fail.h"
#include "core/plans/sparse.h"
#include "core/queued_work.h"
#include "core/tensors.h"
#include "gpu/cuda/backend.h"
#include "gpu/cuda/data_type.h"
#include "gpu/cuda/vendor_library.h"

namespace rushlight::gpu::cuda {
namespace {

struct Cusparse {
  VendorLibrary library{"cusparse", {.cuda12 = 12, .cuda13 = 12}};
  RUSHLIGHT_IMPORT(cusparseCreate);
  RUSHLIGHT_IMPORT(cusparseDestroy);
  RUSHLIGHT_IMPORT(cusparseSetStream);
  RUSHLIGHT_IMPORT(cusparseGetErrorString);
  RUSHLIGHT_IMPORT(cusparseCreateCsr);
  RUSHLIGHT_IMPORT(cusparseCreateDnVec);
  RUSHLIGHT_IMPORT(cusparseDestroySpMat);
  RUSHLIGHT_IMPORT(cusparseDestroyDnVec);
  RUSHLIGHT_IMPORT(cusparseSpMV_bufferSize);
  RUSHLIGHT_IMPORT(cusparseSpMV);
};

const Cusparse& cusparse() { return imported<Cusparse>(); }

void check(const char* call, cusparseStatus_t status) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  if (status == CUSPARSE_STATUS_ALLOC_FAILED) fail<OutOfMemoryError>("{} ran out of memory", call);
  fail<DeviceError>("{} failed: {}", call, cusparse().cusparseGetErrorString(status));
}

VendorHandle<cusparseContext> make_handle() {
  cusparseHandle_t raw = nullptr;
  check("cusparseCreate", cusparse().cusparseCreate(&raw));
  return {raw, [](cusparseHandle_t made) noexcept { cusparse().cusparseDestroy(made); }};
}

VendorHandle<cusparseSpMatDescr> describe_rows(const SparseProduct& product) {
  const CompressedMatrix& rows = product.rows;
  const auto index = rows.starts.dtype() == kLong ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I;
  cusparseSpMatDescr_t raw = nullptr;
  check("cusparseCreateCsr",
        cusparse().cusparseCreateCsr(&raw, product.out.size(0), product.dense.size(0),
                                     rows.values.numel(), rows.starts.data_ptr(),
                                     rows.indices.data_ptr(), rows.values.data_ptr(), index, index,
                                     CUSPARSE_INDEX_BASE_ZERO, data_type_of(rows.values.dtype())));
  return {raw, [](cusparseSpMatDescr_t made) noexcept { cusparse().cusparseDestroySpMat(made); }};
}

VendorHandle<cusparseDnVecDescr> describe_vector(const Tensor& column) {
  cusparseDnVecDescr_t raw = nullptr;
  check("cusparseCreateDnVec",
        cusparse().cusparseCreateDnVec(&raw, column.numel(), column.data_ptr(),
                                       data_type_of(column.dtype())));
  return {raw, [](cusparseDnVecDescr_t made) noexcept { cusparse().cusparseDestroyDnVec(made); }};
}

void multiply(cusparseHandle_t handle, const SparseProduct& product) {
  const Tensor& out = product.out;
  alignas(16) std::complex<double> one;
  alignas(16) const std::complex<double> zero;
  Scalar(1).store(&one, out.dtype());
  const auto rows = describe_rows(product);
  const auto x = describe_vector(product.dense);
  const auto y = describe_vector(out);
  const auto call = [&](auto routine, auto* last) {
    check("cusparseSpMV",
          routine(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, rows.get(), x.get(), &zero,
                  y.get(), data_type_of(out.dtype()), CUSPARSE_SPMV_CSR_ALG2, last));
  };
  std::size_t bytes = 0;
  call(cusparse().cusparseSpMV_bufferSize, &bytes);
  const Tensor workspace =
      allocate_tensor({static_cast<std::int64_t>(bytes) + 1}, kByte, out.device());
  call(cusparse().cusparseSpMV, workspace.data_ptr());
}

/// cuSPARSE trusts the indices, and reads them and the numbers in aligned runs.
bool suits_cusparse(const SparseProduct& product) {
  const CompressedMatrix& rows = product.rows;
  for (const Tensor* part : {&rows.starts, &rows.indices, &rows.values, &product.dense}) {
    if (reinterpret_cast<std::uintptr_t>(part->data_ptr()) % 16 != 0) return false;
  }
  return rows.is_canonical && product.out.size(1) == 1 && product.out.dtype() != kLong;
}

}  // namespace

void CudaBackend::sparse_product(const SparseProduct& product) {
  if (!suits_cusparse(product)) return GpuBackend::sparse_product(product);
  const VendorLease<cusparseContext> handle(
      cuda(), allocator(), sparse_handles_, make_handle, [&](cusparseHandle_t leased) {
        check("cusparseSetStream", cusparse().cusparseSetStream(leased, cuda().stream(stream())));
      });
  const QueuedWork queued(device(), "library");
  multiply(handle.get(), product);
}

}  // namespace rushlight::gpu::cuda
