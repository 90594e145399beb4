// The linker leads the library's calls of `f` to `__wrap_f`, and those of `__real_f` to `f`.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <thread>

#include "core/caching_allocator.h"
#include "faults/injection.h"

using namespace rushlight;
using namespace rushlight::faults;

namespace {

bool sets_errno(int error, Requests kind, const void* origin) {
  if (!is_refused(kind, origin)) return false;
  errno = error;
  return true;
}

Requests kind_of(int flags) { return (flags & O_ACCMODE) == O_RDONLY ? kFileRead : kFileWrite; }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
#define REFUSED(error, kind) sets_errno(error, kind, __builtin_return_address(0))
#define FILE_CALL(error, kind, Result, name, parameters, arguments) \
  Result __real_##name parameters;                                  \
  Result __wrap_##name parameters { return REFUSED(error, kind) ? -1 : __real_##name arguments; }

extern "C" {

FILE_CALL(EMFILE, kind_of(flags), int, open, (const char* path, int flags, mode_t mode),
          (path, flags, mode))
FILE_CALL(EMFILE, kind_of(flags), int, openat, (int at, const char* path, int flags, mode_t mode),
          (at, path, flags, mode))
FILE_CALL(EIO, kFileRead, ssize_t, pread, (int file, void* data, size_t bytes, off_t at),
          (file, data, bytes, at))
FILE_CALL(EROFS, kFileWrite, int, mkdir, (const char* path, mode_t mode), (path, mode))
FILE_CALL(ENOSPC, kFileWrite, int, fsync, (int file), (file))
FILE_CALL(ENOSPC, kFileWrite, int, rename, (const char* from, const char* to), (from, to))
FILE_CALL(ENOSPC, kFileWrite, int, renameat, (int at, const char* from, int in, const char* to),
          (at, from, in, to))

decltype(pwrite) __real_pwrite;
/// A disk that fills up takes a part first.
ssize_t __wrap_pwrite(int file, const void* data, size_t bytes, off_t at) {
  if (REFUSED(ENOSPC, kFileWrite)) return -1;
  constexpr size_t kPart = 4096;
  return __real_pwrite(file, data, bytes > kPart ? bytes / 2 : bytes, at);
}

decltype(write) __real_write;
ssize_t __wrap_write(int file, const void* data, size_t bytes) {
  return __real_write(file, data, REFUSED(ENOSPC, kFileWrite) ? bytes / 2 : bytes);
}

decltype(aligned_alloc) __real_aligned_alloc;
void* __wrap_aligned_alloc(size_t alignment, size_t bytes) {
  return REFUSED(ENOMEM, kHeap) ? nullptr : __real_aligned_alloc(alignment, bytes);
}

decltype(mmap) __real_mmap;
void* __wrap_mmap(void* at, size_t bytes, int access, int flags, int file, off_t offset) {
  if (REFUSED(ENOMEM, kSegment)) return MAP_FAILED;
  void* pages = __real_mmap(at, bytes, access, flags, file, offset);
  if (pages != MAP_FAILED) holdings.mapped_bytes += static_cast<std::int64_t>(bytes);
  return pages;
}

decltype(munmap) __real_munmap;
int __wrap_munmap(void* pages, size_t bytes) {
  holdings.mapped_bytes -= static_cast<std::int64_t>(bytes);
  return __real_munmap(pages, bytes);
}

}  // extern "C"

#define ALLOCATE "_ZN9rushlight16CachingAllocator8allocateEmh"
using Allocate = CachingAllocator::Allocation(CachingAllocator*, std::size_t, StreamId);
Allocate real_allocate asm("__real_" ALLOCATE);
Allocate wrap_allocate asm("__wrap_" ALLOCATE);

CachingAllocator::Allocation wrap_allocate(CachingAllocator* self, std::size_t bytes,
                                           StreamId stream) {
  return REFUSED(ENOMEM, kBlock) ? CachingAllocator::Allocation()
                                 : real_allocate(self, bytes, stream);
}

#define START \
  "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE"
/// The second argument is an owner that is passed by value, and so as an address.
using Start = void(std::thread*, void*, void (*)());
Start real_start asm("__real_" START);
Start wrap_start asm("__wrap_" START);

void wrap_start(std::thread* self, void* state, void (*dependency)()) {
  if (REFUSED(EAGAIN, kThread)) throw std::system_error(EAGAIN, std::generic_category());
  real_start(self, state, dependency);
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
