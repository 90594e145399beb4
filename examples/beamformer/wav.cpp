#include "wav.h"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <vector>

namespace beamformer::wav {
namespace {

namespace rl = rushlight;

constexpr std::uint16_t kIntegers = 1, kFloats = 3, kExtensible = 0xFFFE;

/// The start of the format chunk, which is little-endian like every machine that rushlight runs on.
struct Format {
  std::uint16_t tag;
  std::uint16_t channels;
  std::uint32_t rate;
  std::uint32_t bytes_per_second;
  std::uint16_t frame_bytes;
  std::uint16_t bits;
};

template <class T>
T value_at(std::string_view bytes, std::size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

template <class T>
std::string bytes_of(const T* values, std::size_t count = 1) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

std::string contents_of(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), path);
  std::ostringstream contents;
  contents << file.rdbuf();
  return std::move(contents).str();
}

/// Empty if there is none. One that claims more than the file holds is cut, as after an interrupted
/// recording.
std::string_view find_chunk(std::string_view contents, std::string_view name) {
  for (std::size_t start = 12; start + 8 <= contents.size();) {
    const std::size_t size = value_at<std::uint32_t>(contents, start + 4);
    if (contents.substr(start, 4) == name) return contents.substr(start + 8, size);
    start += 8 + size + size % 2;
  }
  return {};
}

std::string make_chunk(const std::string& name, const std::string& contents) {
  const auto size = static_cast<std::uint32_t>(contents.size());
  return name + bytes_of(&size) + contents;
}

/// From the bytes of each sample, which are the last dimension.
rl::Tensor decode(const rl::Tensor& raw, std::uint16_t tag) {
  const std::int64_t width = raw.size(-1);
  if (tag == kFloats) return raw.view(width == 4 ? rl::kFloat : rl::kDouble).to(rl::kFloat);
  if (width == 1) return raw / 128 - 1;  // Only these are unsigned.
  return rl::constant_pad_nd(raw, {4 - width, 0}).view(rl::kInt) / 0x1p31;
}

}  // namespace

Sound read(const std::string& path) {
  const auto refuse = [&](const std::string& why) { throw std::invalid_argument(path + why); };
  const std::string contents = contents_of(path);
  if (contents.size() < 12 || !contents.starts_with("RIFF") || contents.substr(8, 4) != "WAVE") {
    refuse(" does not begin with RIFF and WAVE; expected a WAV file");
  }
  const std::string_view header = find_chunk(contents, "fmt ");
  const std::string_view data = find_chunk(contents, "data");
  if (header.size() < sizeof(Format)) refuse(" has no format chunk; expected a WAV file");
  auto format = value_at<Format>(header, 0);
  if (format.tag == kExtensible && header.size() >= 26) {
    format.tag = value_at<std::uint16_t>(header, 24);
  }
  const int width = (format.bits + 7) / 8;
  const bool has_integers = format.tag == kIntegers && width >= 1 && width <= 4;
  const bool has_floats = format.tag == kFloats && (width == 4 || width == 8);
  if (!has_integers && !has_floats) {
    refuse(" has encoding " + std::to_string(format.tag) + " with " + std::to_string(format.bits) +
           " bits; expected uncompressed integers or floats");
  }
  if (format.rate == 0 || format.channels == 0 || format.frame_bytes != format.channels * width ||
      data.size() < format.frame_bytes) {
    refuse(" is empty or its format is damaged; expected samples");
  }
  const rl::Tensor raw =
      rl::empty({std::ssize(data) / format.frame_bytes, format.channels, width}, rl::kByte);
  std::memcpy(raw.data_ptr(), data.data(), raw.nbytes());
  return {.samples = decode(raw, format.tag).squeeze(-1).t(), .rate = format.rate};
}

void write(const std::string& path, const Sound& sound) {
  const auto channels = static_cast<std::uint16_t>(sound.samples.size(0));
  const auto frame_bytes = static_cast<std::uint16_t>(4 * channels);
  const Format format{kFloats, channels, sound.rate, frame_bytes * sound.rate, frame_bytes, 32};
  const std::vector<float> values = sound.samples.t().to_vector<float>();
  std::ofstream file(path, std::ios::binary);
  file << make_chunk("RIFF", "WAVE" + make_chunk("fmt ", bytes_of(&format)) +
                                 make_chunk("data", bytes_of(values.data(), values.size())));
  if (!file.flush()) throw std::system_error(errno, std::generic_category(), path);
}

}  // namespace beamformer::wav
