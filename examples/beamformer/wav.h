#pragma once

// Reads and writes WAV files of uncompressed integers or floats.

#include <rushlight/rushlight.h>

#include <cstdint>
#include <string>

namespace beamformer::wav {

struct Sound {
  /// [channels, time], float32, with full scale at 1.
  rushlight::Tensor samples;
  std::uint32_t rate = 0;
};

Sound read(const std::string& path);

/// In floats, so that nothing is clipped.
void write(const std::string& path, const Sound& sound);

}  // namespace beamformer::wav
