#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <system_error>

#include "core/escaping.h"
#include "core/fail.h"
#include "core/file_size_limit.h"
#include "core/shapes.h"
#include "core/tensors.h"
#include "rushlight/creation.h"
#include "rushlight/file_access.h"

namespace rushlight::detail {
namespace {

/// Smaller files are read at once, and so do not mind being overwritten.
constexpr std::int64_t kLargeFileBytes = 16 << 20;
/// A smaller tensor, such as a count of steps, is not worth keeping a whole file mapped for.
constexpr std::int64_t kLeastLentBytes = 4096;

[[noreturn]] void fail_to(const char* action, const std::string& path, int error = errno) {
  const std::string reason = std::generic_category().message(error);
  throw FileError(format_error("cannot {} '{}': {}", fmt::make_format_args(action, path, reason)),
                  error);
}

/// The system would stop at a null character and open another file.
void check_path(const std::string& path) {
  if (path.find('\0') != std::string::npos) {
    fail<ValueError>("the path is {}; expected no null character", quote(path));
  }
}

void check_regular(const struct stat& status, const char* action, const std::string& path) {
  if (S_ISDIR(status.st_mode)) fail_to(action, path, EISDIR);
  if (!S_ISREG(status.st_mode))
    fail<ValueError>("'{}' is a pipe or a device; expected a regular file", path);
}

std::string follow_links(const std::string& path) {
  char resolved[PATH_MAX];
  return ::realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

/// A name in the folder of `path`, since renaming is atomic only within a file system.
std::string temporary_beside(const std::string& path) {
  static std::atomic<unsigned> count = 0;
  return text("{}.rushlight-{}-{}.tmp", path.substr(0, path.rfind('/') + 1), ::getpid(), count++);
}

/// Undefined if the file system cannot map files.
Tensor map_copy_on_write(const Descriptor& file, std::int64_t size) {
  void* address =
      ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
  if (address == MAP_FAILED) return {};
  const auto unmap = [size](void* start) { ::munmap(start, size); };
  try {
    return from_blob(address, {size}, unmap, kByte);
  } catch (...) {
    unmap(address);
    throw;
  }
}

DimVector column_major_strides(IntArrayRef sizes) {
  DimVector order;
  for (std::int64_t dim = 0; dim < std::ssize(sizes); ++dim) order.push_back(dim);
  return dense_strides(sizes, order);
}

/// Kernels take a bool to be 0 or 1. Valid bytes are not written, so mapped pages stay shared.
void mend_bools(const Tensor& bools) {
  auto* first = static_cast<std::uint8_t*>(bools.data_ptr());
  std::replace_if(first, first + bools.numel(), [](std::uint8_t value) { return value > 1; }, 1);
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

InputFile::InputFile(std::string path, std::optional<bool> mmap) : name_(std::move(path)) {
  check_path(name_);
  const auto file = std::make_shared<Descriptor>();
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  *file = Descriptor(::open(name_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (file->get() < 0 || ::fstat(file->get(), &status) != 0) fail_to("open", name_);
  check_regular(status, "read", name_);
  size_ = status.st_size;
  if (mmap.value_or(size_ >= kLargeFileBytes)) memory_ = map_copy_on_write(*file, size_);
  read_ = [file, name = name_](std::int64_t offset, void* into, std::int64_t bytes) {
    while (true) {
      const std::int64_t count = ::pread(file->get(), into, bytes, offset);
      if (count >= 0) return count;
      if (errno != EINTR) fail_to("read", name);
    }
  };
}

InputFile::InputFile(std::string name, std::int64_t size, Read read)
    : name_(std::move(name)), size_(size), read_(std::move(read)) {}

InputFile::InputFile(std::string name, const Tensor& content)
    : name_(std::move(name)), size_(content.numel()), memory_(content) {
  read_ = [content](std::int64_t offset, void* into, std::int64_t bytes) {
    std::memcpy(into, content.data_ptr<std::uint8_t>() + offset, bytes);
    return bytes;
  };
}

void InputFile::expect(std::int64_t offset, std::int64_t bytes, const std::string& what) const {
  if (offset < 0 || bytes < 0 || bytes > size_ - offset) {
    fail<ValueError>("'{}' is truncated: {} bytes are left; expected {} for {}", name_,
                     offset < 0 || offset > size_ ? 0 : size_ - offset,
                     static_cast<std::uint64_t>(bytes), what);
  }
}

void InputFile::read(std::int64_t offset, void* into, std::int64_t bytes,
                     const std::string& what) const {
  expect(offset, bytes, what);
  for (std::int64_t done = 0; done < bytes;) {
    const std::int64_t count = read_(offset + done, static_cast<char*>(into) + done, bytes - done);
    if (count <= 0) fail<ValueError>("'{}' was truncated while {} was read", name_, what);
    done += count;
  }
}

std::string InputFile::read_text(std::int64_t offset, std::int64_t bytes,
                                 const std::string& what) const {
  expect(offset, bytes, what);
  std::string result(bytes, '\0');
  read(offset, result.data(), bytes, what);
  return result;
}

bool InputFile::lends(std::int64_t offset, std::int64_t bytes, ScalarType dtype) const {
  if (!memory_.defined() || bytes < kLeastLentBytes) return false;
  return (reinterpret_cast<std::uintptr_t>(memory_.data_ptr()) + offset) % element_size(dtype) == 0;
}

std::int64_t InputFile::bytes_of(IntArrayRef sizes, ScalarType dtype,
                                 const std::string& what) const {
  try {
    checked_numel(sizes);
    return checked_storage_bytes(sizes, contiguous_strides(sizes), 0, dtype);
  } catch (const ShapeError& error) {
    throw ValueError(text("{} (for {} of '{}')", error.what(), what, name_));
  }
}

Tensor InputFile::tensor_at(std::int64_t offset, IntArrayRef sizes, ScalarType dtype,
                            const std::string& what, bool column_major) const {
  const std::int64_t bytes = bytes_of(sizes, dtype, what);
  // Before allocating, since a damaged header may claim any size.
  expect(offset, bytes, what);
  const DimVector strides = column_major ? column_major_strides(sizes) : contiguous_strides(sizes);
  Tensor tensor;
  if (lends(offset, bytes, dtype)) {
    // A storage of its own, so that saving or copying it does not take the whole file along.
    tensor = from_blob(
        memory_.data_ptr<std::uint8_t>() + offset, sizes, strides, [owner = memory_](void*) {},
        dtype);
  } else {
    tensor = allocate_tensor(sizes, strides, dtype, kCPU);
    read(offset, tensor.data_ptr(), bytes, what);
  }
  if (dtype == kBool) mend_bools(tensor);
  return tensor;
}

AtomicOutputFile::AtomicOutputFile(std::string path) : path_(std::move(path)) {
  check_path(path_);
  destination_ = follow_links(path_);
  struct stat old = {};
  const bool replaces = ::stat(destination_.c_str(), &old) == 0;
  if (replaces) {
    check_regular(old, "write", path_);
    if (::access(destination_.c_str(), W_OK) != 0) fail_to("write", path_);
  }
  const mode_t mode = replaces ? old.st_mode & 0777 : 0666;
  do {
    temporary_ = temporary_beside(destination_);
    descriptor_ =
        Descriptor(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  } while (descriptor_.get() < 0 && errno == EEXIST);
  if (descriptor_.get() < 0) fail_to("write", path_);
  // The umask applies to new files only. Where modes cannot be set, the narrower one stays.
  if (replaces) ::fchmod(descriptor_.get(), mode);
}

void AtomicOutputFile::discard() noexcept {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
  temporary_.clear();
  descriptor_ = Descriptor();
}

void AtomicOutputFile::write(const void* source, std::int64_t bytes) {
  if (!is_allowed_file_size(position_ + bytes)) fail_to("write", path_, EFBIG);
  const auto* next = static_cast<const char*>(source);
  while (bytes > 0) {
    const ssize_t count = ::pwrite(descriptor_.get(), next, bytes, position_);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("write", path_);
    position_ += count;
    next += count;
    bytes -= count;
  }
}

void AtomicOutputFile::commit() {
  if (::fsync(descriptor_.get()) != 0 || ::rename(temporary_.c_str(), destination_.c_str()) != 0) {
    fail_to("write", path_);
  }
  temporary_.clear();
}

}  // namespace rushlight::detail
