// An operator new that counts the library's blocks, and may refuse them.

#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <new>
#include <string_view>
#include <unordered_map>

#include "faults/injection.h"

namespace rushlight::faults {
namespace {

struct Code {
  bool holds(const void* address) const { return reinterpret_cast<Place>(address) - start < bytes; }

  Place start = 0;
  Place bytes = 0;
};

constinit Code program;
/// These allocate for whoever calls them.
constinit Code standard_library;
constinit Code formatting_library;

[[maybe_unused]] const int kCodeIsFound = dl_iterate_phdr(
    [](dl_phdr_info* file, std::size_t /*size*/, void* /*data*/) {
      const std::string_view name = file->dlpi_name;
      Code* code = program.bytes == 0                    ? &program
                   : name.find("libstdc++") != name.npos ? &standard_library
                   : name.find("libfmt") != name.npos    ? &formatting_library
                                                         : nullptr;
      for (int i = 0; code != nullptr && i < file->dlpi_phnum; ++i) {
        const auto& part = file->dlpi_phdr[i];
        if (part.p_type == PT_LOAD && (part.p_flags & PF_X) != 0)
          *code = {file->dlpi_addr + part.p_vaddr, part.p_memsz};
      }
      return 0;
    },
    nullptr);

bool is_go_between(const void* address) {
  return standard_library.holds(address) || formatting_library.holds(address);
}

/// Where this program asked for the block, or null if a driver did, which could not bear a refusal.
const void* origin_of(const void* caller) {
  if (is_go_between(caller)) {
    std::array<void*, 12> frames = {};
    backtrace(frames.data(), frames.size() - 1);
    const auto first = std::find(frames.begin(), frames.end() - 1, caller);
    caller = *std::find_if_not(first, frames.end() - 1, is_go_between);
  }
  return program.holds(caller) ? caller : nullptr;
}

constinit std::mutex mutex;
/// Never destroyed. The caller holds the lock.
std::unordered_map<std::uintptr_t, std::size_t>& live_blocks() {
  static auto& blocks = *new std::unordered_map<std::uintptr_t, std::size_t>;
  return blocks;
}
/// LeakSanitizer would take a plain address for an owner.
std::uintptr_t key_of(const void* block) { return ~reinterpret_cast<std::uintptr_t>(block); }
constinit thread_local bool is_keeping_books = false;

void enter_in_books(void* block, std::size_t bytes) {
  const std::lock_guard lock(mutex);
  is_keeping_books = true;
  live_blocks().emplace(key_of(block), bytes);
  is_keeping_books = false;
  ++holdings.heap_blocks;
  holdings.heap_bytes += static_cast<std::int64_t>(bytes);
}

void* take(std::size_t bytes, std::align_val_t alignment, const void* caller) noexcept {
  const void* origin = exemptions > 0 || is_keeping_books ? nullptr : origin_of(caller);
  if (origin != nullptr && is_refused(kHeap, origin)) return nullptr;
  void* block = nullptr;
  if (posix_memalign(&block, std::max(static_cast<std::size_t>(alignment), sizeof(void*)), bytes) !=
      0)
    return nullptr;
  if (origin != nullptr) enter_in_books(block, bytes);
  return block;
}

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

void give_back(void* block) noexcept {
  if (!is_keeping_books) {
    const std::lock_guard lock(mutex);
    is_keeping_books = true;
    if (const auto entry = live_blocks().extract(key_of(block))) {
      --holdings.heap_blocks;
      holdings.heap_bytes -= static_cast<std::int64_t>(entry.mapped());
    }
    is_keeping_books = false;
  }
  std::free(block);
}

constexpr std::align_val_t kPlain{__STDCPP_DEFAULT_NEW_ALIGNMENT__};

}  // namespace
}  // namespace rushlight::faults

using namespace rushlight::faults;

// Every form, since a sanitizer has its own of each, which must not meet ours.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define REPLACE(NEW, DELETE)                                                                      \
  void* operator NEW(std::size_t bytes) {                                                         \
    return or_throw(take(bytes, kPlain, __builtin_return_address(0)));                            \
  }                                                                                               \
  void* operator NEW(std::size_t bytes, std::align_val_t to) {                                    \
    return or_throw(take(bytes, to, __builtin_return_address(0)));                                \
  }                                                                                               \
  void* operator NEW(std::size_t bytes, const std::nothrow_t&) noexcept {                         \
    return take(bytes, kPlain, __builtin_return_address(0));                                      \
  }                                                                                               \
  void* operator NEW(std::size_t bytes, std::align_val_t to, const std::nothrow_t&) noexcept {    \
    return take(bytes, to, __builtin_return_address(0));                                          \
  }                                                                                               \
  void operator DELETE(void* block) noexcept { give_back(block); }                                \
  void operator DELETE(void* block, std::size_t) noexcept { give_back(block); }                   \
  void operator DELETE(void* block, std::align_val_t) noexcept { give_back(block); }              \
  void operator DELETE(void* block, std::size_t, std::align_val_t) noexcept { give_back(block); } \
  void operator DELETE(void* block, const std::nothrow_t&) noexcept { give_back(block); }         \
  void operator DELETE(void* block, std::align_val_t, const std::nothrow_t&) noexcept {           \
    give_back(block);                                                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

REPLACE(new, delete)
REPLACE(new[], delete[])
