// Sparse LU with partial pivoting, by SuperLU's simple driver.

#include "core/fail.h"
#include "core/plans/sparse.h"

#ifndef RUSHLIGHT_HAS_SUPERLU

bool rushlight::host::solve_sparse(const SparseSystem& /*system*/) {
  fail<NotImplementedError>(
      "rushlight was built without SuperLU; install it (libsuperlu-dev) and build again");
}

#else

#include <dlfcn.h>
#include <slu_ddefs.h>
#include <slu_zdefs.h>

#include <limits>
#include <string>
#include <vector>

#include "core/fork_delay.h"
#include "core/out_of_memory.h"
#include "cpu/blas.h"

namespace rushlight::host {
namespace {

// SuperLU counts the bytes of its workspace, some 20 numbers for each unknown, and its first guess
// at the factors, 30 times the entries, in `int`.
constexpr std::int64_t kMostUnknowns = 6'000'000;
constexpr std::int64_t kMostEntries = std::numeric_limits<int>::max() / 30;

/// SuperLU's functions. The library is opened at first use, and never closed.
struct SuperLu {
  static void* open() {
    const std::string name = text("libsuperlu.so.{}", SUPERLU_MAJOR_VERSION);
    void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) fail<NotImplementedError>("{}; install SuperLU", dlerror());
    return handle;
  }

  template <class Function>
  Function* find(const char* symbol) const {
    void* address = dlsym(library, symbol);
    if (address == nullptr) fail<NotImplementedError>("SuperLU has no function {}", symbol);
    return reinterpret_cast<Function*>(address);
  }

  using Destroy = void(SuperMatrix*);
  using Count = void(SuperLUStat_t*);

  void* library = open();
  decltype(&dgssv) solve_real = find<decltype(dgssv)>("dgssv");
  decltype(&zgssv) solve_complex = find<decltype(zgssv)>("zgssv");
  decltype(&set_default_options) set_defaults =
      find<decltype(set_default_options)>("set_default_options");
  Destroy* destroy_lower = find<Destroy>("Destroy_SuperNode_Matrix");
  Destroy* destroy_upper = find<Destroy>("Destroy_CompCol_Matrix");
  Count* start_statistics = find<Count>("StatInit");
  Count* free_statistics = find<Count>("StatFree");
};

const SuperLu& superlu() {
  return made_once([] { return SuperLu(); });
}

/// Owns what SuperLU allocates in one call.
struct Allocations {
  Allocations() { superlu().start_statistics(&statistics); }
  Allocations(const Allocations&) = delete;
  Allocations& operator=(const Allocations&) = delete;
  ~Allocations() {
    if (lower.Store != nullptr) superlu().destroy_lower(&lower);
    if (upper.Store != nullptr) superlu().destroy_upper(&upper);
    superlu().free_statistics(&statistics);
  }

  SuperMatrix lower = {};
  SuperMatrix upper = {};
  SuperLUStat_t statistics = {};
};

/// `int_t` is `int` unless SuperLU 6 or later was built for larger matrices.
std::vector<int_t> narrowed(const Tensor& indices) {
  const auto* first = indices.data_ptr<std::int64_t>();
  return {first, first + indices.numel()};
}

void check_size(const SparseSystem& system) {
  const std::int64_t entries = system.columns.values.numel();
  if (system.sides.size(1) > kMostUnknowns || entries > kMostEntries ||
      system.sides.numel() > std::numeric_limits<int>::max()) {
    fail<ShapeError>(
        "the system has {} unknowns, {} entries and {} right sides; expected at most {} unknowns, "
        "{} entries and 2^31 numbers on the right",
        system.sides.size(1), entries, system.sides.size(0), kMostUnknowns, kMostEntries);
  }
}

/// SuperLU reports a lack of memory for the factors, but ends the process if there is none for its
/// workspaces. So more than those take is asked for first.
std::int64_t workspace_bytes(const SparseSystem& system) {
  return 1024 * system.sides.size(1) + 2 * system.columns.values.nbytes() + system.sides.nbytes();
}

}  // namespace

bool solve_sparse(const SparseSystem& system) {
  check_size(system);
  const auto n = static_cast<int>(system.sides.size(1));
  std::vector<int_t> starts = narrowed(system.columns.starts);
  std::vector<int_t> rows = narrowed(system.columns.indices);
  const Dtype_t type = system.sides.is_complex() ? SLU_Z : SLU_D;
  NCformat entries = {starts.back(), system.columns.values.data_ptr(), rows.data(), starts.data()};
  DNformat sides = {n, system.sides.data_ptr()};
  SuperMatrix a = {SLU_NC, type, SLU_GE, n, n, &entries};
  SuperMatrix b = {SLU_DN, type, SLU_GE, n, static_cast<int>(system.sides.size(0)), &sides};

  superlu_options_t options;
  superlu().set_defaults(&options);
  std::vector<int> column_order(n);
  std::vector<int> row_order(n);
  check_room(workspace_bytes(system), "SuperLU's workspace");
  int_t info = 0;
  cpu::for_blas_ranges(1, static_cast<double>(rows.size()), [&](std::int64_t, std::int64_t) {
    Allocations own;
    (type == SLU_Z ? superlu().solve_complex : superlu().solve_real)(
        &options, &a, column_order.data(), row_order.data(), &own.lower, &own.upper, &b,
        &own.statistics, &info);
  });
  // Up to n it is the position of a zero pivot, and beyond a count of bytes that may have wrapped.
  if (info < 0 || info > n) fail<OutOfMemoryError>("there is no memory for the sparse factors");
  return info == 0;
}

}  // namespace rushlight::host

#endif
