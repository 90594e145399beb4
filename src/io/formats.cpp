#include "io/formats.h"

#include <algorithm>

#include "core/escaping.h"
#include "core/fail.h"
#include "core/tensors.h"
#include "rushlight/binding.h"

namespace rushlight {
namespace {

using detail::FileFormat;

std::string first_bytes(const detail::InputFile& file) {
  return file.read_text(0, std::min<std::int64_t>(file.size(), 16), "its start");
}

[[noreturn]] void refuse_format(const detail::InputFile& file) {
  fail<ValueError>("'{}' starts with {}; expected a .npy, .npz or .safetensors file", file.name(),
                   quote(first_bytes(file)));
}

void check_storable(const Tensor& tensor, const std::string& what) {
  if (!tensor.defined()) fail<ValueError>("{} is undefined", what);
  if (tensor.layout() != kStrided) {
    fail<TypeError>("{} is {}, which this format cannot hold; convert it with to_dense()", what,
                    tensor.layout());
  }
}

}  // namespace

std::uint64_t io::from_little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    value |= std::uint64_t{static_cast<std::uint8_t>(bytes[i])} << (8 * i);
  return value;
}

std::string io::to_little_endian(std::uint64_t value, int bytes) {
  std::string result;
  for (int i = 0; i < bytes; ++i) result.push_back(static_cast<char>(value >> (8 * i)));
  return result;
}

Tensor io::host_values(const Tensor& tensor) { return plain_contiguous(tensor.detach().cpu()); }

FileFormat detail::format_of(const InputFile& file) {
  const std::string start = first_bytes(file);
  if (start.starts_with(io::kNpyMagic)) return FileFormat::Npy;
  // Before the test for a zip archive, since the length of a header may spell "PK".
  if (start.size() > 8 && start.substr(4, 5) == std::string_view("\0\0\0\0{", 5))
    return FileFormat::Safetensors;
  if (start.starts_with("PK")) return FileFormat::Zip;
  if (file.name().ends_with(".npy")) return FileFormat::Npy;
  if (file.name().ends_with(".npz")) return FileFormat::Zip;
  return file.name().ends_with(".safetensors") ? FileFormat::Safetensors : FileFormat::Other;
}

Tensor load(const std::string& path, std::optional<bool> mmap) {
  const detail::ErrorContext context("load");
  const detail::InputFile file(path, mmap);
  const FileFormat format = format_of(file);
  if (format == FileFormat::Npy) return read_npy(file);
  if (format == FileFormat::Other) refuse_format(file);
  fail<ValueError>("'{}' holds tensors by name; expected a .npy file, or a call of load_dict",
                   path);
}

TensorDict load_dict(const std::string& path, std::optional<bool> mmap) {
  const detail::ErrorContext context("load");
  const detail::InputFile file(path, mmap);
  const FileFormat format = format_of(file);
  if (format == FileFormat::Safetensors) return read_safetensors(file);
  if (format == FileFormat::Other) refuse_format(file);
  if (format == FileFormat::Npy) {
    fail<ValueError>("'{}' holds one tensor without a name; expected a .npz or .safetensors file",
                     path);
  }
  return read_npz(detail::ZipReader(file));
}

void save(const Tensor& tensor, const std::string& path) {
  const detail::ErrorContext context("save");
  if (!path.ends_with(".npy"))
    fail<ValueError>("the path is '{}'; expected one that ends in .npy for one tensor", path);
  check_storable(tensor, "the tensor");
  detail::AtomicOutputFile file(path);
  io::write_npy(tensor, file);
  file.commit();
}

void save(const TensorDict& tensors, const std::string& path) {
  const detail::ErrorContext context("save");
  const bool is_npz = path.ends_with(".npz");
  if (!is_npz && !path.ends_with(".safetensors")) {
    fail<ValueError>(
        "the path is '{}'; expected one that ends in .safetensors or .npz for tensors by name",
        path);
  }
  for (const auto& item : tensors) {
    // Other readers would refuse the whole file.
    if (!is_utf8(item.key())) fail<ValueError>("a name is {}; expected UTF-8", quote(item.key()));
    check_storable(item.value(), quote(item.key(), '\''));
  }
  detail::AtomicOutputFile file(path);
  (is_npz ? io::write_npz : io::write_safetensors)(tensors, file);
  file.commit();
}

}  // namespace rushlight
