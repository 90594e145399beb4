// Reads zip archives, after sections 4.3 and 4.5.3 of PKWARE's APPNOTE.TXT. The libraries do not
// serve here: Debian 12's minizip ignores the Zip64 fields of large archives, and libzip does not
// tell where a member lies, which mapping needs.

#include <zlib.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "core/escaping.h"
#include "core/fail.h"
#include "core/tensors.h"
#include "io/formats.h"

namespace rushlight::detail {
namespace {

/// The fixed part of one kind of record.
struct RecordKind {
  std::string_view signature;
  std::int64_t bytes;
  const char* name;
};

constexpr RecordKind kLocalHeader = {"PK\3\4", 30, "a member's header"};
constexpr RecordKind kEntry = {"PK\1\2", 46, "an entry of its directory"};
constexpr RecordKind kEnd = {"PK\5\6", 22, "its end record"};
constexpr RecordKind kZip64End = {"PK\6\6", 56, "its Zip64 end record"};
constexpr RecordKind kZip64Locator = {"PK\6\7", 20, "its Zip64 locator"};

/// Room for over ten million members.
constexpr std::int64_t kMaxDirectoryBytes = 1 << 30;
/// The members together may inflate to this, or to that many times the size of a larger archive.
constexpr std::int64_t kInflatedAllowance = std::int64_t{8} << 30, kInflatedRatio = 100;
/// In a field of 32 bits, it says that the number is in a Zip64 record.
constexpr std::int64_t kTooLarge = 0xFFFFFFFF;

[[noreturn]] void refuse(const InputFile& file, const std::string& cause) {
  fail<ValueError>("'{}' is damaged: {}", file.name(), cause);
}

std::string describe_member(const std::string& name) { return "the member " + quote(name); }

/// A field beyond 2^63 comes out negative, which no offset or size passes for.
std::int64_t field(std::string_view record, std::size_t offset, std::size_t bytes) {
  return static_cast<std::int64_t>(io::from_little_endian(record.substr(offset, bytes)));
}

std::string read_record(const InputFile& file, std::int64_t offset, const RecordKind& kind) {
  std::string record = file.read_text(offset, kind.bytes, kind.name);
  if (!record.starts_with(kind.signature))
    refuse(file, text("{} is not at offset {}", kind.name, offset));
  return record;
}

/// The position of the end record in the file's last bytes. Its comment may hold the signature too,
/// so the record whose comment ends with the file counts. Only without one may other bytes follow.
std::size_t find_end_record(std::string_view tail) {
  if (std::ssize(tail) < kEnd.bytes) return std::string_view::npos;
  const std::size_t latest = tail.size() - kEnd.bytes;
  for (std::size_t at = latest + 1; at-- > 0;) {
    if (tail.substr(at).starts_with(kEnd.signature) && at + field(tail, at + 20, 2) == latest)
      return at;
  }
  return tail.rfind(kEnd.signature, latest);
}

/// The offsets of the directory's first byte and of the one behind it.
std::pair<std::int64_t, std::int64_t> find_directory(const InputFile& file) {
  constexpr std::int64_t kMaxCommentBytes = 0xFFFF;
  const std::int64_t reach = std::min(file.size(), kEnd.bytes + kMaxCommentBytes);
  const std::string tail = file.read_text(file.size() - reach, reach, kEnd.name);
  const std::size_t found = find_end_record(tail);
  if (found == std::string::npos) {
    fail<ValueError>(
        "'{}' is truncated: it has {} bytes; expected them to end in the directory of "
        "a zip archive",
        file.name(), file.size());
  }
  std::int64_t end = file.size() - reach + static_cast<std::int64_t>(found);
  std::int64_t bytes = field(tail, found + 12, 4), start = field(tail, found + 16, 4);
  // A directory that reaches up to here leaves no room for a locator, whatever its last name
  // spells.
  const bool is_whole = start + bytes == end && std::max(start, bytes) < kTooLarge;
  if (const std::int64_t offset = end - kZip64Locator.bytes; offset >= 0 && !is_whole) {
    const std::string locator = file.read_text(offset, kZip64Locator.bytes, kZip64Locator.name);
    if (locator.starts_with(kZip64Locator.signature)) {
      end = field(locator, 8, 8);
      const std::string record = read_record(file, end, kZip64End);
      bytes = field(record, 40, 8);
      start = field(record, 48, 8);
    }
  }
  if (start < 0 || bytes < 0 || bytes != end - start)
    refuse(file, "its directory is not where its end says");
  if (bytes > kMaxDirectoryBytes) {
    fail<ValueError>("'{}' has a directory of {} bytes; expected at most {}", file.name(), bytes,
                     kMaxDirectoryBytes);
  }
  return {start, end};
}

/// Replaces those of the numbers that did not fit 32 bits, from an entry's extra fields.
void widen(std::string_view extra, std::initializer_list<std::int64_t*> numbers) {
  constexpr std::int64_t kZip64Field = 1;
  while (extra.size() >= 4) {
    std::string_view values = extra.substr(4, field(extra, 2, 2));
    const bool is_zip64 = field(extra, 0, 2) == kZip64Field;
    extra.remove_prefix(4 + values.size());
    for (std::int64_t* number : numbers) {
      if (!is_zip64 || *number != kTooLarge || values.size() < 8) continue;
      *number = field(values, 0, 8);
      values.remove_prefix(8);
    }
  }
}

/// Whether the `bytes` at `offset` inflate to enough for `content`, and if `is_whole` to no more.
bool inflate_into(const Tensor& content, const InputFile& file, std::int64_t offset,
                  std::int64_t bytes, bool is_whole) {
  constexpr std::int64_t kStepBytes = 1 << 20;
  z_stream stream = {};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  // zlib wants an address even for no output.
  std::uint8_t spare = 0;
  stream.next_out = content.numel() == 0 ? &spare : content.data_ptr<std::uint8_t>();
  std::string input;
  int status = Z_OK;
  while (status == Z_OK) {
    if (stream.avail_in == 0) {
      const auto taken = static_cast<std::int64_t>(stream.total_in);
      input = file.read_text(offset + taken, std::min(bytes - taken, kStepBytes), "a member");
      stream.next_in = reinterpret_cast<Bytef*>(input.data());
      stream.avail_in = input.size();
    }
    stream.avail_out = std::min<std::uint64_t>(content.numel() - stream.total_out, kStepBytes);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  return (status == Z_STREAM_END || !is_whole) && std::cmp_equal(stream.total_out, content.numel());
}

}  // namespace

ZipReader::ZipReader(const InputFile& file) : file_(file) {
  auto [offset, end] = find_directory(file);
  const std::int64_t directory = offset;
  while (offset < end) {
    const std::string entry = read_record(file, offset, kEntry);
    const std::int64_t name_bytes = field(entry, 28, 2), extra_bytes = field(entry, 30, 2);
    const std::string rest =
        file.read_text(offset + kEntry.bytes, name_bytes + extra_bytes, kEntry.name);
    offset += kEntry.bytes + name_bytes + extra_bytes + field(entry, 32, 2);

    Member member = {.is_encrypted = (field(entry, 8, 2) & 1) != 0,
                     .method = field(entry, 10, 2),
                     .checksum = field(entry, 16, 4),
                     .packed_size = field(entry, 20, 4),
                     .size = field(entry, 24, 4),
                     .header_offset = field(entry, 42, 4)};
    widen(std::string_view(rest).substr(name_bytes),
          {&member.size, &member.packed_size, &member.header_offset});
    const std::string name = rest.substr(0, name_bytes);
    if (members_.contains(name)) refuse(file, text("it has two members {}", quote(name)));
    if (member.header_offset < 0 || member.header_offset > directory)
      refuse(file, text("{} does not start before its directory", quote(name)));
    members_.insert(name, member);
  }
  if (offset != end) refuse(file, "an entry overruns its directory");
  set_limits(directory);
  check_inflated_total();
}

/// Members that overlapped could ask for any amount of memory, and share it if they are mapped.
void ZipReader::set_limits(std::int64_t directory) {
  std::vector<decltype(members_)::Item*> from_last;
  from_last.reserve(members_.size());
  for (auto& item : members_) from_last.push_back(&item);
  std::ranges::sort(from_last, std::greater(),
                    [](auto* item) { return item->value().header_offset; });
  std::int64_t limit = directory;
  for (auto* item : from_last) {
    Member& member = item->value();
    member.limit = std::exchange(limit, member.header_offset);
    if (member.packed_size < 0 ||
        member.packed_size > member.limit - member.header_offset - kLocalHeader.bytes) {
      refuse(file_, text("{} claims {} bytes, which overlap what follows it", quote(item->key()),
                         member.packed_size));
    }
  }
}

void ZipReader::check_inflated_total() const {
  // In floating point, since the claims may add up to anything.
  double total = 0;
  for (const auto& item : members_)
    total += static_cast<double>(static_cast<std::uint64_t>(item->size));
  const double limit =
      std::max<double>(kInflatedAllowance, kInflatedRatio * static_cast<double>(file_.size()));
  if (total > limit) {
    fail<ValueError>(
        "'{}' would inflate to {:.0f} bytes; expected at most {:.0f}, or an archive without "
        "compression",
        file_.name(), total, limit);
  }
}

std::vector<std::string> ZipReader::names() const { return members_.keys(); }

const ZipReader::Member& ZipReader::find(const std::string& name) const {
  const Member* member = members_.find(name);
  if (member == nullptr) refuse(file_, "it lacks " + describe_member(name));
  const bool is_stored = member->method == 0;
  if (member->is_encrypted || (!is_stored && member->method != Z_DEFLATED)) {
    fail<ValueError>(
        "'{}' has {} encrypted or in compression method {}; expected it stored or "
        "deflated",
        file_.name(), quote(name), member->method);
  }
  // Deflate needs at least two bits for a run of 258 bytes.
  constexpr std::int64_t kMaxRatio = 1032;
  if (is_stored ? member->size != member->packed_size
                : member->size / kMaxRatio > member->packed_size) {
    refuse(file_, text("{} claims {} bytes, which its {} in the archive cannot hold", quote(name),
                       member->size, member->packed_size));
  }
  return *member;
}

std::int64_t ZipReader::size_of(const std::string& name) const { return find(name).size; }

bool ZipReader::is_deflated(const std::string& name) const {
  return find(name).method == Z_DEFLATED;
}

std::int64_t ZipReader::locate(const std::string& name) const {
  const Member& member = find(name);
  const std::string header = read_record(file_, member.header_offset, kLocalHeader);
  const std::int64_t name_offset = member.header_offset + kLocalHeader.bytes;
  if (file_.read_text(name_offset, field(header, 26, 2), kLocalHeader.name) != name)
    refuse(file_, describe_member(name) + " has another name in its header");
  const std::int64_t offset = name_offset + std::ssize(name) + field(header, 28, 2);
  if (member.packed_size > member.limit - offset)
    refuse(file_, describe_member(name) + " overlaps what follows it");
  return offset;
}

Tensor ZipReader::inflate_start(const std::string& name, std::int64_t bytes) const {
  Tensor content = allocate_tensor({bytes}, kByte, kCPU);
  if (!inflate_into(content, file_, locate(name), find(name).packed_size, /*is_whole=*/false))
    refuse(file_, describe_member(name) + " cannot be decompressed");
  return content;
}

Tensor ZipReader::read(const std::string& name, bool may_borrow) const {
  const Member& member = find(name);
  const std::int64_t offset = locate(name);
  const std::string what = describe_member(name);
  // The bytes may turn out to be of any dtype.
  if (member.method == 0 && may_borrow && file_.lends(offset, member.size, kComplexDouble))
    return file_.tensor_at(offset, {member.size}, kByte, what);

  Tensor content = allocate_tensor({member.size}, kByte, kCPU);
  if (member.method == 0) {
    file_.read(offset, content.data_ptr(), member.size, what);
  } else if (!inflate_into(content, file_, offset, member.packed_size, /*is_whole=*/true)) {
    refuse(file_, what + " cannot be decompressed");
  }
  // PyTorch can be told to leave checksums out, and then writes zero.
  if (member.checksum != 0 &&
      std::cmp_not_equal(member.checksum,
                         crc32_z(0, content.data_ptr<std::uint8_t>(), member.size)))
    refuse(file_, what + " fails its checksum");
  return content;
}

}  // namespace rushlight::detail
