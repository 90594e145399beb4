#include <algorithm>

#include "core/fail.h"
#include "core/shapes.h"
#include "core/tensors.h"
#include "io/file.h"
#include "io/npy_header.h"
#include "rushlight/binding.h"
#include "rushlight/io.h"

namespace rushlight {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
/// NumPy pads the header so that the data starts at a multiple of this.
constexpr std::size_t kDataAlignment = 64;
/// A header of plain numbers in 64 dimensions takes under 2 KB.
constexpr std::int64_t kMaxHeaderBytes = 1 << 20;

std::string read_text(io::InputFile& file, std::int64_t bytes, const char* what) {
  std::string result(bytes, '\0');
  file.read(result.data(), bytes, what);
  return result;
}

io::NpyHeader read_header(io::InputFile& file) {
  const std::string magic = read_text(file, kMagic.size(), "the start of a .npy file");
  if (magic != kMagic) {
    fail<ValueError>("'{}' starts with {:?}; expected a .npy file, which starts with {:?}",
                     file.path(), magic, kMagic);
  }
  unsigned char version[2];
  file.read(version, 2, "the format's version");
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    fail<ValueError>("'{}' has .npy version {}.{}; expected 1.0, 2.0 or 3.0", file.path(),
                     version[0], version[1]);
  }
  unsigned char digits[4] = {};
  file.read(digits, version[0] == 1 ? 2 : 4, "the header's length");
  const std::int64_t length =
      digits[0] | digits[1] << 8 | digits[2] << 16 | std::int64_t{digits[3]} << 24;
  if (length > kMaxHeaderBytes) {
    fail<ValueError>("'{}' has a header of {} bytes; expected at most {}", file.path(), length,
                     kMaxHeaderBytes);
  }
  return io::parse_npy_header(read_text(file, length, "the header"), file.path());
}

DimVector strides_of(const io::NpyHeader& header) {
  if (!header.fortran_order) return contiguous_strides(header.shape);
  DimVector order;
  for (std::int64_t dim = 0; dim < std::ssize(header.shape); ++dim) order.push_back(dim);
  return dense_strides(header.shape, order);
}

std::int64_t data_bytes(const io::NpyHeader& header, IntArrayRef strides, const std::string& path) {
  try {
    return checked_storage_bytes(header.shape, strides, 0, header.dtype);
  } catch (const ShapeError& error) {
    throw ValueError(text("{} (in the header of '{}')", error.what(), path));
  }
}

/// Turns the bytes of the file into valid values on this machine.
void make_native(std::byte* data, std::int64_t bytes, const io::NpyHeader& header) {
  if (header.dtype == kBool) {
    std::replace_if(
        data, data + bytes, [](std::byte value) { return value > std::byte{1}; }, std::byte{1});
  } else if (header.swapped) {
    const std::int64_t size = element_size(to_real(header.dtype));
    for (std::byte* part = data; part != data + bytes; part += size)
      std::reverse(part, part + size);
  }
}

/// Everything before the data, in version 1.0.
std::string preamble_for(const Tensor& tensor) {
  std::string header = io::format_npy_header(tensor.dtype(), tensor.sizes());
  const std::size_t unpadded = kMagic.size() + 4 + header.size() + 1;
  header.append(kDataAlignment - unpadded % kDataAlignment, ' ').push_back('\n');
  const char version_and_length[] = {1, 0, static_cast<char>(header.size() & 0xFF),
                                     static_cast<char>(header.size() >> 8)};
  return std::string(kMagic).append(version_and_length, 4).append(header);
}

}  // namespace

Tensor load(const std::string& path) {
  const detail::ErrorContext context("load");
  io::InputFile file(path);
  const io::NpyHeader header = read_header(file);
  const DimVector strides = strides_of(header);
  const std::int64_t bytes = data_bytes(header, strides, path);
  // Before allocating, since a damaged header may claim any size.
  file.expect(bytes, "the data");

  Tensor tensor = allocate_tensor(header.shape, strides, header.dtype, kCPU);
  file.read(tensor.data_ptr(), bytes, "the data");
  make_native(elements_of(tensor).data, bytes, header);
  return tensor;
}

void save(const Tensor& tensor, const std::string& path) {
  const detail::ErrorContext context("save");
  if (!path.ends_with(".npy"))
    fail<ValueError>("the path is '{}'; expected one that ends in .npy", path);
  const std::string preamble = preamble_for(tensor);
  const Tensor host = plain_contiguous(tensor.cpu());

  io::AtomicOutputFile file(path);
  file.write(preamble.data(), std::ssize(preamble));
  file.write(host.data_ptr(), host.nbytes());
  file.commit();
}

}  // namespace rushlight
