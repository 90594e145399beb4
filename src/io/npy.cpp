// NumPy's formats: a .npy file holds one array, and a .npz file is a zip archive of such files.

#include <algorithm>

#include "core/escaping.h"
#include "core/fail.h"
#include "io/formats.h"
#include "io/npy_header.h"
#include "io/zip_writer.h"

namespace rushlight {
namespace {

using io::kNpyMagic;

constexpr std::string_view kSuffix = ".npy";
/// A header of plain numbers in 64 dimensions takes under 2 KB.
constexpr std::int64_t kMaxHeaderBytes = 1 << 20;

/// Returns the header, and leaves `offset` behind it.
io::NpyHeader read_header(const detail::InputFile& file, std::int64_t& offset) {
  const auto next = [&](std::int64_t bytes, const char* what) {
    return file.read_text(std::exchange(offset, offset + bytes), bytes, what);
  };
  const std::string magic = next(kNpyMagic.size(), "the start of a .npy file");
  if (magic != kNpyMagic) {
    fail<ValueError>("'{}' starts with {}; expected a .npy file, which starts with {}", file.name(),
                     quote(magic), quote(kNpyMagic));
  }
  const auto major = io::from_little_endian(next(1, "the format's version"));
  const auto minor = io::from_little_endian(next(1, "the format's version"));
  if (major < 1 || major > 3 || minor != 0) {
    fail<ValueError>("'{}' has .npy version {}.{}; expected 1.0, 2.0 or 3.0", file.name(), major,
                     minor);
  }
  const auto length = io::from_little_endian(next(major == 1 ? 2 : 4, "the header's length"));
  if (length > kMaxHeaderBytes) {
    fail<ValueError>("'{}' has a header of {} bytes; expected at most {}", file.name(), length,
                     kMaxHeaderBytes);
  }
  return io::parse_npy_header(next(static_cast<std::int64_t>(length), "the header"), file.name());
}

void swap_bytes(const Tensor& dense) {
  auto* data = static_cast<std::byte*>(dense.data_ptr());
  const std::int64_t size = element_size(to_real(dense.dtype()));
  for (std::int64_t start = 0; start < dense.nbytes(); start += size)
    std::reverse(data + start, data + start + size);
}

/// Refuses a member that inflates to far more than its array, before memory is taken for it.
void check_inflated_size(const detail::ZipReader& archive, const std::string& name,
                         const std::string& label) {
  constexpr std::int64_t kStartBytes = 2 * kMaxHeaderBytes;
  const std::int64_t size = archive.size_of(name);
  if (size <= kStartBytes || !archive.is_deflated(name)) return;
  const detail::InputFile start(label, archive.inflate_start(name, kStartBytes));
  std::int64_t offset = 0;
  const io::NpyHeader header = read_header(start, offset);
  const std::int64_t bytes = start.bytes_of(header.shape, header.dtype, "the data");
  if (size - offset != bytes) {
    fail<ValueError>("'{}' inflates to {} bytes of data; expected {} for {} of shape {}", label,
                     size - offset, bytes, header.dtype, header.shape);
  }
}

/// Everything before the data, in version 1.0.
std::string preamble_for(const Tensor& tensor) {
  std::string header = io::format_npy_header(tensor.dtype(), tensor.sizes());
  const std::size_t unpadded = kNpyMagic.size() + 4 + header.size() + 1;
  header.append(io::kDataAlignment - unpadded % io::kDataAlignment, ' ').push_back('\n');
  return std::string(kNpyMagic).append("\1\0", 2) + io::to_little_endian(header.size(), 2) + header;
}

/// `output` is a file, or an archive with an open member.
template <class Output>
void write_array(const std::string& preamble, const Tensor& tensor, Output& output) {
  const Tensor host = io::host_values(tensor);
  output.write(preamble.data(), std::ssize(preamble));
  output.write(host.data_ptr(), host.nbytes());
}

}  // namespace

Tensor detail::read_npy(const InputFile& file, std::int64_t* end) {
  std::int64_t offset = 0;
  const io::NpyHeader header = read_header(file, offset);
  Tensor tensor =
      file.tensor_at(offset, header.shape, header.dtype, "the data", header.fortran_order);
  if (header.swapped) swap_bytes(tensor);
  if (end != nullptr) *end = offset + tensor.nbytes();
  return tensor;
}

TensorDict detail::read_npz(const ZipReader& archive) {
  const std::string& path = archive.file().name();
  TensorDict tensors;
  for (const std::string& name : archive.names()) {
    if (name.ends_with("/data.pkl")) {
      fail<ValueError>(
          "'{}' is a file of torch.save, which only Python reads; save its tensors "
          "there as .safetensors",
          path);
    }
    if (name.ends_with('/')) continue;
    if (!name.ends_with(kSuffix))
      fail<ValueError>("'{}' has the member {}; expected only .npy files", path, quote(name));
    const std::string label = text("{}/{}", path, printable(name));
    check_inflated_size(archive, name, label);
    const InputFile member(label, archive.read(name));
    tensors.insert(name.substr(0, name.size() - kSuffix.size()), read_npy(member));
  }
  return tensors;
}

void io::write_npy(const Tensor& tensor, detail::AtomicOutputFile& file) {
  write_array(preamble_for(tensor), tensor, file);
}

void io::write_npz(const TensorDict& tensors, detail::AtomicOutputFile& file) {
  ZipWriter archive(file);
  for (const auto& item : tensors) {
    const std::string preamble = preamble_for(item.value());
    archive.open_member(text("{}{}", item.key(), kSuffix), std::ssize(preamble) + item->nbytes());
    write_array(preamble, item.value(), archive);
  }
  archive.finish();
}

}  // namespace rushlight
