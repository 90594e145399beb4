#pragma once

// Files whose every failure is a `FileError` that names them.

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

namespace rushlight::io {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

/// A regular file, read from its start.
class InputFile {
 public:
  explicit InputFile(std::string path);

  const std::string& path() const { return path_; }
  /// Throws a `ValueError` that names `what` unless this many bytes are left.
  void expect(std::int64_t bytes, const char* what) const;
  void read(void* destination, std::int64_t bytes, const char* what);

 private:
  std::string path_;
  Descriptor descriptor_;
  std::int64_t remaining_ = 0;
};

/// Written beside its destination, which it replaces only on `commit`.
class AtomicOutputFile {
 public:
  explicit AtomicOutputFile(std::string path);
  AtomicOutputFile(const AtomicOutputFile&) = delete;
  AtomicOutputFile& operator=(const AtomicOutputFile&) = delete;
  ~AtomicOutputFile();

  void write(const void* source, std::int64_t bytes);
  void commit();

 private:
  std::string path_;
  /// `path_` with symbolic links followed, so that they stay links.
  std::string destination_;
  /// Empty once committed.
  std::string temporary_;
  Descriptor descriptor_;
};

}  // namespace rushlight::io
