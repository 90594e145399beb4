#pragma once

// What files.h is made of, for a binding that has streams and formats of its own. It may change in
// any release. A refusal by the system is a `FileError`, bad content a `ValueError`, and both name
// the file.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "rushlight/export.h"
#include "rushlight/files.h"
#include "rushlight/tensor.h"

namespace rushlight::detail {

/// Owns a file descriptor.
class RUSHLIGHT_API Descriptor {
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

/// Bytes that can be read in any order. Each `what` says what they are needed for, in case they
/// are not there.
class RUSHLIGHT_API InputFile {
 public:
  /// Returns how many bytes it read, which is zero only at the end.
  using Read = std::function<std::int64_t(std::int64_t offset, void* into, std::int64_t bytes)>;

  /// A regular file.
  InputFile(std::string path, std::optional<bool> mmap);
  InputFile(std::string name, std::int64_t size, Read read);
  /// The content of a vector of bytes on the CPU.
  InputFile(std::string name, const Tensor& content);

  const std::string& name() const { return name_; }
  std::int64_t size() const { return size_; }

  void expect(std::int64_t offset, std::int64_t bytes, const std::string& what) const;
  void read(std::int64_t offset, void* into, std::int64_t bytes, const std::string& what) const;
  std::string read_text(std::int64_t offset, std::int64_t bytes, const std::string& what) const;

  /// Whether `tensor_at` would use these bytes where they lie.
  bool lends(std::int64_t offset, std::int64_t bytes, ScalarType dtype) const;
  /// The dense tensor whose elements start at `offset`.
  Tensor tensor_at(std::int64_t offset, IntArrayRef sizes, ScalarType dtype,
                   const std::string& what, bool column_major = false) const;
  /// The bytes that such a tensor takes. Throws if the shape is impossible.
  std::int64_t bytes_of(IntArrayRef sizes, ScalarType dtype, const std::string& what) const;

 private:
  std::string name_;
  std::int64_t size_ = 0;
  Read read_;
  /// All the bytes, if tensors may share them.
  Tensor memory_;
};

/// Written beside its destination, which it replaces only on `commit`.
class RUSHLIGHT_API AtomicOutputFile {
 public:
  explicit AtomicOutputFile(std::string path);
  AtomicOutputFile(const AtomicOutputFile&) = delete;
  AtomicOutputFile& operator=(const AtomicOutputFile&) = delete;
  ~AtomicOutputFile() { discard(); }

  std::int64_t position() const { return position_; }
  void seek(std::int64_t position) { position_ = position; }
  void write(const void* source, std::int64_t bytes);
  void commit();
  /// Removes what was written, unless it is committed.
  void discard() noexcept;

 private:
  std::string path_;
  /// `path_` with symbolic links followed, so that they stay links.
  std::string destination_;
  /// Empty once committed or discarded.
  std::string temporary_;
  Descriptor descriptor_;
  std::int64_t position_ = 0;
};

/// The members of a zip archive, stored or deflated.
class RUSHLIGHT_API ZipReader {
 public:
  /// `file` must outlive the reader.
  explicit ZipReader(const InputFile& file);

  const InputFile& file() const { return file_; }
  std::vector<std::string> names() const;
  std::int64_t size_of(const std::string& name) const;
  bool is_deflated(const std::string& name) const;
  /// A member as a vector of bytes. Its checksum is verified unless it is lent by a mapped file.
  Tensor read(const std::string& name, bool may_borrow = true) const;
  /// The first bytes of a deflated member that has more than these.
  Tensor inflate_start(const std::string& name, std::int64_t bytes) const;

 private:
  struct Member {
    bool is_encrypted;
    std::int64_t method;
    std::int64_t checksum;
    std::int64_t packed_size;
    std::int64_t size;
    std::int64_t header_offset;
    /// Where the next member or the directory starts.
    std::int64_t limit = 0;
  };

  void set_limits(std::int64_t directory);
  void check_inflated_total() const;
  /// The offset of the member's content.
  std::int64_t locate(const std::string& name) const;
  /// Throws unless the member can be read.
  const Member& find(const std::string& name) const;

  const InputFile& file_;
  OrderedDict<std::string, Member> members_;
};

enum class FileFormat : std::uint8_t { Npy, Zip, Safetensors, Other };

/// By the first bytes, or where they say nothing by the name.
RUSHLIGHT_API FileFormat format_of(const InputFile& file);

/// Sets `*end` to the offset behind the array, where another may follow.
RUSHLIGHT_API Tensor read_npy(const InputFile& file, std::int64_t* end = nullptr);
RUSHLIGHT_API TensorDict read_npz(const ZipReader& archive);
RUSHLIGHT_API TensorDict read_safetensors(const InputFile& file);

}  // namespace rushlight::detail
