// Zip archives (PKWARE's APPNOTE.TXT) through minizip, which reaches our files by callbacks.

#include <minizip/unzip.h>
#include <minizip/zip.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "core/tensors.h"
#include "io/formats.h"
#include "io/zip_writer.h"

namespace rushlight {
namespace {

/// minizip counts the bytes of one call in 32 bits.
constexpr std::int64_t kMaxBytesPerCall = 1 << 30;
/// Of a name or a comment.
constexpr std::size_t kMaxTextBytes = 0xFFFF;
constexpr std::int64_t kEndRecordBytes = 22;

/// Callbacks that take their `opaque` for the stream, and leave its closing to us.
zlib_filefunc64_def callbacks_for(void* owner) {
  zlib_filefunc64_def callbacks = {};
  callbacks.opaque = owner;
  callbacks.zopen64_file = [](void* opaque, const void*, int) { return opaque; };
  callbacks.zclose_file = [](void*, void*) { return 0; };
  // This is asked only after a short read, which minizip would otherwise let pass.
  callbacks.zerror_file = [](void*, void*) { return 1; };
  return callbacks;
}

}  // namespace

class detail::ZipReader::Archive {
 public:
  struct Member {
    unz64_file_pos position;
    unz_file_info64 info;
  };

  explicit Archive(const InputFile& input) : file(input) {
    // minizip makes do with a part of the end record, yet misses one that is the whole archive.
    const std::int64_t reach = std::min<std::int64_t>(file.size(), kEndRecordBytes + kMaxTextBytes);
    const std::string tail = file.read_text(file.size() - reach, reach, "its end");
    if (reach < kEndRecordBytes || tail.rfind("PK\5\6", reach - kEndRecordBytes) == tail.npos) {
      fail<ValueError>(
          "'{}' is truncated: it has {} bytes; expected them to end in the directory "
          "of a zip archive",
          file.name(), file.size());
    }
    if (file.size() == kEndRecordBytes) return;
    open();
    list_members();
  }

  const Member& find(const std::string& name) const {
    const Member* member = members.find(name);
    if (member == nullptr) refuse(text("it lacks the member {:?}", name));
    return *member;
  }

  Tensor read(const std::string& name, bool may_borrow) {
    const Member& member = find(name);
    check_readable(name, member.info);
    const std::int64_t offset = open_member(name, member);
    const auto size = static_cast<std::int64_t>(member.info.uncompressed_size);
    const bool is_stored = member.info.compression_method == 0;
    const std::string what = text("the member {:?}", name);
    file.expect(offset, static_cast<std::int64_t>(member.info.compressed_size), what);
    // The bytes may turn out to be of any dtype.
    if (is_stored && may_borrow && file.lends(offset, size, kComplexDouble))
      return file.tensor_at(offset, {size}, kByte, what);

    Tensor content = allocate_tensor({size}, kByte, kCPU);
    auto* data = content.data_ptr<std::uint8_t>();
    if (is_stored) {
      file.read(offset, data, size, what);
    } else {
      inflate_member(data, size, what);
    }
    // PyTorch can be told to leave checksums out, and then writes zero.
    if (member.info.crc != 0 && member.info.crc != crc32_z(0, data, size))
      refuse(what + " fails its checksum");
    return content;
  }

  const InputFile& file;
  OrderedDict<std::string, Member> members;

 private:
  struct Close {
    void operator()(void* handle) const noexcept { unzClose(handle); }
  };

  [[noreturn]] void refuse(const std::string& cause) const {
    fail<ValueError>("'{}' is damaged: {}", file.name(), cause);
  }

  void check(bool succeeded, const std::string& cause) const {
    if (failure_) std::rethrow_exception(failure_);
    if (!succeeded) refuse(cause);
  }

  void open() {
    zlib_filefunc64_def callbacks = callbacks_for(this);
    callbacks.zread_file = [](void* self, void*, void* into, uLong bytes) -> uLong {
      return static_cast<Archive*>(self)->read_next(into, bytes);
    };
    callbacks.ztell64_file = [](void* self, void*) -> ZPOS64_T {
      return static_cast<Archive*>(self)->position_;
    };
    callbacks.zseek64_file = [](void* opaque, void*, ZPOS64_T offset, int origin) {
      Archive& self = *static_cast<Archive*>(opaque);
      if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += self.position_;
      if (origin == ZLIB_FILEFUNC_SEEK_END) offset += self.file.size();
      self.position_ = offset;
      return 0L;
    };
    handle_.reset(unzOpen2_64("", &callbacks));
    check(handle_ != nullptr, "its end record is malformed");
  }

  /// minizip reads headers byte by byte, so short reads come from a window of the file.
  std::uint64_t read_next(void* into, std::uint64_t wanted) noexcept {
    constexpr std::uint64_t kWindowBytes = 4096;
    const std::uint64_t size = file.size();
    if (position_ >= size) return 0;
    const std::uint64_t bytes = std::min(wanted, size - position_);
    try {
      if (position_ < window_start_ || position_ + bytes > window_start_ + window_.size()) {
        const std::uint64_t length = std::min(std::max(bytes, kWindowBytes), size - position_);
        window_ = file.read_text(static_cast<std::int64_t>(position_),
                                 static_cast<std::int64_t>(length), "the zip archive");
        window_start_ = position_;
      }
    } catch (...) {
      failure_ = std::current_exception();
      return 0;
    }
    std::memcpy(into, window_.data() + (position_ - window_start_), bytes);
    position_ += bytes;
    return bytes;
  }

  void list_members() {
    unz_global_info64 directory = {};
    unzGetGlobalInfo64(handle_.get(), &directory);
    std::string buffer(kMaxTextBytes + 1, '\0');
    // Members that overlapped could ask for any amount of memory.
    std::uint64_t unclaimed = file.size();
    for (std::uint64_t i = 0; i < directory.number_entry; ++i) {
      Member member = {};
      check((i == 0 ? unzGoToFirstFile : unzGoToNextFile)(handle_.get()) == UNZ_OK &&
                unzGetFilePos64(handle_.get(), &member.position) == UNZ_OK &&
                unzGetCurrentFileInfo64(handle_.get(), &member.info, buffer.data(), buffer.size(),
                                        nullptr, 0, nullptr, 0) == UNZ_OK,
            "its directory is malformed");
      const std::string name = buffer.substr(0, member.info.size_filename);
      if (members.contains(name)) refuse(text("it has two members {:?}", name));
      if (member.info.compressed_size > unclaimed)
        refuse(text("{:?} claims {} bytes, more than it holds", name, member.info.compressed_size));
      unclaimed -= member.info.compressed_size;
      members.insert(name, member);
    }
  }

  void check_readable(const std::string& name, const unz_file_info64& info) const {
    const bool is_deflated = info.compression_method == Z_DEFLATED;
    if ((info.flag & 1) != 0 || (info.compression_method != 0 && !is_deflated)) {
      fail<ValueError>(
          "'{}' has {:?} encrypted or in compression method {}; expected it stored or "
          "deflated",
          file.name(), name, info.compression_method);
    }
    // Deflate needs at least two bits for a run of 258 bytes.
    constexpr std::uint64_t kMaxRatio = 1032;
    if (is_deflated ? info.uncompressed_size / kMaxRatio > info.compressed_size
                    : info.uncompressed_size != info.compressed_size) {
      refuse(text("{:?} claims {} bytes, which its {} in the archive cannot hold", name,
                  info.uncompressed_size, info.compressed_size));
    }
  }

  /// Returns the offset of its data.
  std::int64_t open_member(const std::string& name, const Member& member) {
    const std::string mismatch = text("the header of {:?} disagrees with the directory", name);
    check(unzGoToFilePos64(handle_.get(), &member.position) == UNZ_OK &&
              unzOpenCurrentFile(handle_.get()) == UNZ_OK,
          mismatch);
    const auto offset = static_cast<std::int64_t>(unzGetCurrentFileZStreamPos64(handle_.get()));
    // minizip compares only the lengths of the two copies of the name.
    const std::int64_t name_end = offset - unzGetLocalExtrafield(handle_.get(), nullptr, 0);
    check(file.read_text(name_end - std::ssize(name), std::ssize(name), "a name") == name,
          mismatch);
    return offset;
  }

  void inflate_member(std::uint8_t* into, std::int64_t size, const std::string& what) {
    for (std::int64_t done = 0; done < size;) {
      const int count =
          unzReadCurrentFile(handle_.get(), into + done, std::min(size - done, kMaxBytesPerCall));
      check(count > 0, what + " cannot be decompressed");
      done += count;
    }
  }

  std::uint64_t position_ = 0;
  std::uint64_t window_start_ = 0;
  std::string window_;
  /// What the file threw, which must not pass through minizip's C code.
  std::exception_ptr failure_;
  std::unique_ptr<void, Close> handle_;
};

namespace detail {

ZipReader::ZipReader(const InputFile& file) : archive_(std::make_unique<Archive>(file)) {}
ZipReader::~ZipReader() = default;

const InputFile& ZipReader::file() const { return archive_->file; }

std::vector<std::string> ZipReader::names() const { return archive_->members.keys(); }

std::int64_t ZipReader::size_of(const std::string& name) const {
  return static_cast<std::int64_t>(archive_->find(name).info.uncompressed_size);
}

Tensor ZipReader::read(const std::string& name, bool may_borrow) {
  return archive_->read(name, may_borrow);
}

}  // namespace detail

namespace io {

ZipWriter::ZipWriter(detail::AtomicOutputFile& file) : file_(file) {
  zlib_filefunc64_def callbacks = callbacks_for(this);
  callbacks.zwrite_file = [](void* opaque, void*, const void* source, uLong bytes) -> uLong {
    ZipWriter& self = *static_cast<ZipWriter*>(opaque);
    try {
      self.file_.write(source, static_cast<std::int64_t>(bytes));
      return bytes;
    } catch (...) {
      self.failure_ = std::current_exception();
      return 0;
    }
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
  if (name.size() > kMaxTextBytes || name.find('\0') != std::string::npos) {
    fail<ValueError>("a name is {:?}; expected at most {} bytes and no null character",
                     name.substr(0, 80), kMaxTextBytes);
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

}  // namespace io
}  // namespace rushlight
