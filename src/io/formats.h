#pragma once

// The writers of the file formats, and what they share. rushlight/file_access.h has the readers.

#include <cstdint>
#include <string>
#include <string_view>

#include "rushlight/file_access.h"

namespace rushlight::io {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
/// We start a file's tensors at a multiple of this, as NumPy does, so that they can be mapped.
inline constexpr std::int64_t kDataAlignment = 64;

/// The number that up to 8 bytes stand for, the lowest first.
std::uint64_t from_little_endian(std::string_view bytes);
std::string to_little_endian(std::uint64_t value, int bytes);

/// The tensor's values in row-major order on the CPU.
Tensor host_values(const Tensor& tensor);

void write_npy(const Tensor& tensor, detail::AtomicOutputFile& file);
void write_npz(const TensorDict& tensors, detail::AtomicOutputFile& file);
void write_safetensors(const TensorDict& tensors, detail::AtomicOutputFile& file);

}  // namespace rushlight::io
