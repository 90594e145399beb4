#include "cpu/backend.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "core/caching_allocator.h"
#include "core/fail.h"
#include "core/fork.h"
#include "core/machine.h"
#include "core/plan_cache.h"
#include "core/recorded_work.h"
#include "cpu/instruction_set.h"
#include "cpu/openblas_kernels.h"

namespace rushlight::cpu {
namespace {

/// Segments straight from the kernel, in huge pages where it allows: they need far fewer faults.
class PageSource final : public InheritableSource {
 public:
  std::byte* acquire(std::size_t bytes) override {
    constexpr std::size_t kHugePage = std::size_t{2} << 20;
    const std::size_t size = mapped_bytes(bytes);
    if (size < bytes || size + kHugePage < size) return nullptr;
    // Only an aligned range gets huge pages, so more is mapped and the ends are given back.
    void* mapped =
        mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    const std::size_t lead = -reinterpret_cast<std::uintptr_t>(mapped) % kHugePage;
    std::byte* segment = static_cast<std::byte*>(mapped) + lead;
    if (lead > 0) munmap(mapped, lead);
    munmap(segment + size, kHugePage - lead);
#ifdef MADV_HUGEPAGE
    madvise(segment, size, MADV_HUGEPAGE);
#endif
    return segment;
  }

  void release(std::byte* segment, std::size_t bytes) noexcept override {
    munmap(segment, mapped_bytes(bytes));
  }

 private:
  /// Whole pages, with one to spare, since some kernels of OpenBLAS read just beyond a vector.
  static std::size_t mapped_bytes(std::size_t bytes) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    return (bytes + page - 1) / page * page + page;
  }
};

class CpuBackend final : public Backend {
 public:
  CpuBackend()
      : Backend(Device(kCPU)),
        properties_{.name = processor_name(),
                    .details = std::string(to_string(instruction_set())),
                    .total_memory = usable_memory()},
        allocator_(pages_, properties_.total_memory / 8) {}

  const DeviceProperties& properties() const override { return properties_; }
  CachingAllocator& allocator() override { return allocator_; }
  PlanCache& plans() override { return plans_; }
  std::int64_t live_handles() const override { return 0; }

  void upload(std::byte* destination, const std::byte* host, std::size_t bytes) override {
    std::memcpy(destination, host, bytes);
  }
  void download(std::byte* host, const std::byte* source, std::size_t bytes) override {
    std::memcpy(host, source, bytes);
  }
  void synchronize() override {}

  std::unique_ptr<RecordedWork> record(FunctionRef<void()> /*work*/) override {
    throw NotRecordable();
  }

 private:
  DeviceProperties properties_;
  PageSource pages_;
  CachingAllocator allocator_;
  PlanCache plans_;
};

/// Here, because a static link takes no file that nothing calls.
[[gnu::constructor]] void prepare_blas() { correct_openblas_kernels(); }

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace rushlight::cpu
