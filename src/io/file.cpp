#include "io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <system_error>

#include "core/fail.h"

namespace rushlight::io {
namespace {

[[noreturn]] void fail_to(const char* action, const std::string& path, int error = errno) {
  const std::string reason = std::generic_category().message(error);
  throw FileError(format_error("cannot {} '{}': {}", fmt::make_format_args(action, path, reason)),
                  error);
}

/// The system would stop at a null character and open another file.
void check_path(const std::string& path) {
  if (path.find('\0') != std::string::npos) {
    fail<ValueError>("the path is {:?}; expected no null character", path);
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

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  check_path(path_);
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  descriptor_ = Descriptor(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status = {};
  if (descriptor_.get() < 0 || ::fstat(descriptor_.get(), &status) != 0) fail_to("open", path_);
  check_regular(status, "read", path_);
  remaining_ = status.st_size;
}

void InputFile::expect(std::int64_t bytes, const char* what) const {
  if (bytes > remaining_) {
    fail<ValueError>("'{}' is truncated: {} bytes are left; expected {} for {}", path_, remaining_,
                     bytes, what);
  }
}

void InputFile::read(void* destination, std::int64_t bytes, const char* what) {
  auto* next = static_cast<char*>(destination);
  while (bytes > 0) {
    expect(bytes, what);
    const ssize_t count = ::read(descriptor_.get(), next, bytes);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("read", path_);
    // An early end means that the file has shrunk since it was opened.
    remaining_ = count == 0 ? 0 : remaining_ - count;
    next += count;
    bytes -= count;
  }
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

AtomicOutputFile::~AtomicOutputFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicOutputFile::write(const void* source, std::int64_t bytes) {
  const auto* next = static_cast<const char*>(source);
  while (bytes > 0) {
    const ssize_t count = ::write(descriptor_.get(), next, bytes);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("write", path_);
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

}  // namespace rushlight::io
