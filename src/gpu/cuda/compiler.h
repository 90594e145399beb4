#pragma once

// CUDA C to machine code with NVRTC, which needs no GPU. These exist in a build without CUDA too.

#include <string>

namespace rushlight::gpu::cuda {

/// Why nothing can be compiled and what to install, or an empty string.
std::string compiler_problem();

/// A few instructions, such as Hopper's for its tensor cores, run on no later GPU.
enum class Instructions : bool { Portable, OfThisGpuOnly };

/// A cubin for a compute capability such as 90, or PTX if that is newer than the compiler. Nothing
/// is fused, flushed or approximated unless the source says so. Goes through the cache on disk.
/// Throws a `DeviceError` with the compiler's log.
std::string compile(const std::string& source, int compute_capability,
                    Instructions instructions = Instructions::Portable);

}  // namespace rushlight::gpu::cuda
