#include "io/zip_writer.h"

#include <minizip/zip.h>

#include <algorithm>

#include "core/escaping.h"
#include "core/fail.h"
#include "io/formats.h"

namespace rushlight::io {
namespace {

/// minizip counts the bytes of one call in 32 bits.
constexpr std::int64_t kMaxBytesPerCall = 1 << 30;
constexpr std::size_t kMaxNameBytes = 0xFFFF;

}  // namespace

ZipWriter::ZipWriter(detail::AtomicOutputFile& file) : file_(file) {
  zlib_filefunc64_def callbacks = {};
  callbacks.opaque = this;
  callbacks.zopen64_file = [](void* opaque, const void*, int) { return opaque; };
  callbacks.zclose_file = callbacks.zerror_file = [](void*, void*) { return 0; };
  callbacks.zwrite_file = [](void* opaque, void*, const void* source, uLong bytes) -> uLong {
    ZipWriter& self = *static_cast<ZipWriter*>(opaque);
    try {
      if (!self.failure_) self.file_.write(source, static_cast<std::int64_t>(bytes));
    } catch (...) {
      self.failure_ = std::current_exception();
    }
    // Only `check` learns of a failure: minizip leaks a member's header if it cannot write it.
    return bytes;
  };
  callbacks.ztell64_file = [](void* self, void*) -> ZPOS64_T {
    return static_cast<ZipWriter*>(self)->file_.position();
  };
  // Only appending to an archive would seek from anywhere but the start.
  callbacks.zseek64_file = [](void* self, void*, ZPOS64_T offset, int origin) {
    if (origin != ZLIB_FILEFUNC_SEEK_SET) return -1L;
    static_cast<ZipWriter*>(self)->file_.seek(static_cast<std::int64_t>(offset));
    return 0L;
  };
  handle_ = zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &callbacks);
  check(handle_ == nullptr ? ZIP_INTERNALERROR : ZIP_OK);
}

ZipWriter::~ZipWriter() {
  if (handle_ != nullptr) zipClose(handle_, nullptr);
}

void ZipWriter::check(int status) const {
  if (failure_) std::rethrow_exception(failure_);
  if (status != ZIP_OK) fail("minizip failed with status {}", status);
}

void ZipWriter::open_member(const std::string& name, std::int64_t bytes) {
  if (name.size() > kMaxNameBytes || name.find('\0') != std::string::npos) {
    fail<ValueError>("a name is {}; expected at most {} bytes and no null character", quote(name),
                     kMaxNameBytes);
  }
  if (std::exchange(has_member_, true)) check(zipCloseFileInZip(handle_));

  // The header ends in an extra field that readers skip, whose length aligns what follows.
  constexpr std::int64_t kHeaderBytes = 30, kZip64FieldBytes = 20, kFieldHeadBytes = 4;
  const bool is_large = bytes >= 0xFFFFFFFF;
  const std::int64_t end = file_.position() + kHeaderBytes + std::ssize(name) +
                           (is_large ? kZip64FieldBytes : 0) + kFieldHeadBytes;
  const std::int64_t gap = (kDataAlignment - end % kDataAlignment) % kDataAlignment;
  const std::string padding = "FB" + to_little_endian(gap, 2) + std::string(gap, '\0');

  zip_fileinfo info = {};
  info.tmz_date.tm_year = 1980;
  info.tmz_date.tm_mday = 1;
  constexpr uLong kUtf8Name = 1 << 11;
  check(zipOpenNewFileInZip4_64(handle_, name.c_str(), &info, padding.data(), padding.size(),
                                nullptr, 0, nullptr, /*method=*/0, /*level=*/0, /*raw=*/0,
                                -MAX_WBITS, DEF_MEM_LEVEL, Z_DEFAULT_STRATEGY, nullptr, 0,
                                /*versionMadeBy=*/0, kUtf8Name, is_large ? 1 : 0));
}

void ZipWriter::write(const void* source, std::int64_t bytes) {
  for (std::int64_t done = 0; done < bytes; done += kMaxBytesPerCall) {
    check(zipWriteInFileInZip(handle_, static_cast<const char*>(source) + done,
                              std::min(bytes - done, kMaxBytesPerCall)));
  }
}

void ZipWriter::finish() { check(zipClose(std::exchange(handle_, nullptr), nullptr)); }

}  // namespace rushlight::io
