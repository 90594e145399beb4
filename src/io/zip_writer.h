#pragma once

#include <cstdint>
#include <exception>
#include <string>

#include "rushlight/file_access.h"

namespace rushlight::io {

/// Writes a zip archive whose members are uncompressed and aligned, so that they can be mapped.
class ZipWriter {
 public:
  explicit ZipWriter(detail::AtomicOutputFile& file);
  ZipWriter(const ZipWriter&) = delete;
  ZipWriter& operator=(const ZipWriter&) = delete;
  ~ZipWriter();

  /// Ends the previous member. `bytes` will be written to the new one.
  void open_member(const std::string& name, std::int64_t bytes);
  void write(const void* source, std::int64_t bytes);
  void finish();

 private:
  void check(int status) const;

  detail::AtomicOutputFile& file_;
  /// What the file threw, which must not pass through minizip's C code.
  std::exception_ptr failure_;
  void* handle_ = nullptr;
  bool has_member_ = false;
};

}  // namespace rushlight::io
