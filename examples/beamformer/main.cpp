#include <algorithm>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "beamformer.h"
#include "wav.h"

namespace beamformer {
namespace {

constexpr const char* kUsage =
    R"(usage: beamformer [INPUT] [options]

Compares a minimum-variance beamformer with a Dolph-Chebyshev taper on every device.

  INPUT                 a .wav file with a channel for each sensor, or a .npy file of complex
                        snapshots, frequency bins x sensors x time; simulated if left out
  --output FILE         where the minimum-variance output goes (beamformed.wav or .npy)
  --device DEVICE       use only this device
  --angle DEGREES       the direction to listen in, from broadside (0)
  --distance METRES     for a .wav file: the distance between sensors, in air (0.04)
  --frame SAMPLES       for a .wav file: the length of each transform, a multiple of 4 (512)
  --spacing FIRST LAST  otherwise: that distance in wavelengths at the first and last bin (0.25 0.5)
  --loading SHARE       diagonal loading of the covariances (0.001)
  --sidelobes DB        the taper's side-lobe attenuation (30)
)";

/// In metres a second, in air at 20 degrees Celsius.
constexpr double kSpeedOfSound = 343;

struct Arguments {
  std::string input;
  std::string output;
  double distance = 0.04;
  std::int64_t frame = 512;
  std::vector<rl::Device> devices;
  Settings settings;
  bool wants_help = false;
};

double parse_number(const std::string& option, const std::string& text) {
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] =
      std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) {
    throw std::invalid_argument(option + " is '" + text + "'; expected a number");
  }
  return value;
}

std::int64_t parse_frame(const std::string& option, const std::string& text) {
  const double value = parse_number(option, text);
  if (value < 4 || value > 0x1p30 || std::fmod(value, 4) != 0) {
    throw std::invalid_argument(option + " is '" + text + "'; expected a positive multiple of 4");
  }
  return static_cast<std::int64_t>(value);
}

bool is_wav(const std::string& path) {
  return std::ranges::equal(std::filesystem::path(path).extension().string(), std::string(".wav"),
                            [](unsigned char a, char b) { return std::tolower(a) == b; });
}

Arguments parse(std::span<char*> words) {
  Arguments arguments;
  Settings& settings = arguments.settings;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string word = words[i];
    const auto value = [&]() -> std::string {
      if (++i == words.size()) throw std::invalid_argument(word + " needs a value");
      return words[i];
    };
    if (word == "--help" || word == "-h") {
      arguments.wants_help = true;
    } else if (word == "--output") {
      arguments.output = value();
    } else if (word == "--device") {
      arguments.devices = {value()};
    } else if (word == "--angle") {
      settings.angle = parse_number(word, value());
    } else if (word == "--distance") {
      arguments.distance = parse_number(word, value());
    } else if (word == "--frame") {
      arguments.frame = parse_frame(word, value());
    } else if (word == "--spacing") {
      settings.first_spacing = parse_number(word, value());
      settings.last_spacing = parse_number(word, value());
    } else if (word == "--loading") {
      settings.loading = parse_number(word, value());
    } else if (word == "--sidelobes") {
      settings.sidelobes = parse_number(word, value());
    } else if (word.starts_with('-') || !arguments.input.empty()) {
      throw std::invalid_argument("'" + word + "' is not an argument; see --help");
    } else {
      arguments.input = word;
    }
  }
  if (settings.loading < 0 || settings.sidelobes <= 0) {
    throw std::invalid_argument("expected a loading of at least 0 and side lobes above 0 dB");
  }
  if (arguments.output.empty()) {
    arguments.output = is_wav(arguments.input) ? "beamformed.wav" : "beamformed.npy";
  }
  if (is_wav(arguments.output) && !is_wav(arguments.input)) {
    throw std::invalid_argument("the output is a .wav file; expected one as the input too");
  }
  return arguments;
}

void check_finite(const std::string& path, const rl::Tensor& values) {
  if (!values.isfinite().all().item<bool>()) {
    throw std::invalid_argument(path + " holds NaN or infinity; expected finite numbers");
  }
}

wav::Sound read_sound(const std::string& path, std::int64_t frame) {
  wav::Sound sound = wav::read(path);
  if (sound.samples.size(0) < 2 || sound.samples.size(1) < frame) {
    throw std::invalid_argument(path + " holds " + to_string(sound.samples.sizes()) +
                                " channels x samples; expected at least 2 channels and one frame");
  }
  check_finite(path, sound.samples);
  return sound;
}

rl::Tensor read_snapshots(const std::string& path) {
  rl::Tensor snapshots = rl::load(path);
  if (!snapshots.is_complex() || snapshots.dim() != 3 || snapshots.numel() == 0 ||
      snapshots.size(1) < 2) {
    throw std::invalid_argument(
        path + " holds " + std::string(to_string(snapshots.dtype())) + " of shape " +
        to_string(snapshots.sizes()) +
        "; expected complex bins x sensors x time, with at least 2 sensors");
  }
  check_finite(path, snapshots);
  return snapshots;
}

/// Prints one row of the table and returns the minimum-variance output.
rl::Tensor report(const rl::Tensor& snapshots, const Settings& settings) {
  // The first run compiles a GPU's kernels.
  beamform(snapshots, settings);
  rl::synchronize(snapshots.device());
  const auto start = std::chrono::steady_clock::now();
  const Outputs outputs = beamform(snapshots, settings);
  rl::synchronize(snapshots.device());
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  std::printf("%-10s %13.2f dB %12.2f dB %9.2f ms  %s\n", snapshots.device().str().c_str(),
              suppression(snapshots, outputs.minimum_variance),
              suppression(snapshots, outputs.chebyshev), time.count(),
              rl::device_properties(snapshots.device()).name.c_str());
  return outputs.minimum_variance;
}

/// Prints the table and returns the first device's minimum-variance output.
rl::Tensor compare(const rl::Tensor& snapshots, const Arguments& arguments) {
  std::printf("%s: %s bins x sensors x time\n\nInterference suppressed:\n%-10s %16s %15s %12s\n",
              arguments.input.empty() ? "Simulated scene" : arguments.input.c_str(),
              to_string(snapshots.sizes()).c_str(), "device", "minimum variance", "Dolph-Chebyshev",
              "time");

  rl::Tensor first_output;
  const bool is_chosen = !arguments.devices.empty();
  for (const rl::Device device : is_chosen ? arguments.devices : rl::available_devices()) {
    if (!is_chosen && !rl::supports_dtype(device, snapshots.dtype())) {
      std::printf("%-10s has no float64\n", device.str().c_str());
      continue;
    }
    const rl::Tensor output = report(snapshots.to(device), arguments.settings);
    if (!first_output.defined()) first_output = output;
  }
  return first_output;
}

void run_on_sound(Arguments arguments) {
  const auto [samples, rate] = read_sound(arguments.input, arguments.frame);
  // The bins run from zero to half the rate.
  arguments.settings.first_spacing = 0;
  arguments.settings.last_spacing = arguments.distance * rate / 2 / kSpeedOfSound;
  const rl::Tensor output = compare(analyse(samples, arguments.frame), arguments);
  if (is_wav(arguments.output)) {
    const rl::Tensor heard = synthesise(output, arguments.frame, samples.size(1));
    wav::write(arguments.output, {.samples = heard.unsqueeze(0), .rate = rate});
  } else {
    rl::save(output, arguments.output);
  }
}

void run(const Arguments& arguments) {
  if (is_wav(arguments.input)) {
    run_on_sound(arguments);
  } else {
    const rl::Tensor snapshots =
        arguments.input.empty() ? simulate(arguments.settings) : read_snapshots(arguments.input);
    rl::save(compare(snapshots, arguments), arguments.output);
  }
  std::printf("\nSaved the minimum-variance output to %s\n", arguments.output.c_str());
}

}  // namespace
}  // namespace beamformer

int main(int count, char** words) {
  try {
    const auto arguments = beamformer::parse({words + 1, words + count});
    if (arguments.wants_help) {
      std::fputs(beamformer::kUsage, stdout);
    } else {
      beamformer::run(arguments);
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "beamformer: %s\n", error.what());
    return 1;
  }
}
