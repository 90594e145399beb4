#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "beamformer.h"

namespace beamformer {
namespace {

constexpr const char* kUsage =
    R"(usage: beamformer [SNAPSHOTS.npy] [options]

Compares a minimum-variance beamformer with a Dolph-Chebyshev taper on every device.

  SNAPSHOTS.npy         complex, frequency bins x sensors x time; simulated if left out
  --output FILE.npy     where the minimum-variance output goes (beamformed.npy)
  --device DEVICE       use only this device
  --angle DEGREES       the direction to listen in, from broadside (0)
  --spacing FIRST LAST  sensor spacing in wavelengths at the first and last bin (0.25 0.5)
  --loading SHARE       diagonal loading of the covariances (0.001)
  --sidelobes DB        the taper's side-lobe attenuation (30)
)";

struct Arguments {
  std::string input;
  std::string output = "beamformed.npy";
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
  return arguments;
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
  // Only a number that is not finite gives anything but 0 when it is taken from itself.
  if (rl::sub(snapshots, snapshots).sum().item() != 0) {
    throw std::invalid_argument(path + " holds NaN or infinity; expected finite snapshots");
  }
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

void run(const Arguments& arguments) {
  const bool simulated = arguments.input.empty();
  const rl::Tensor snapshots =
      simulated ? simulate(arguments.settings) : read_snapshots(arguments.input);
  std::printf("%s: %s bins x sensors x time\n\nInterference suppressed:\n%-10s %16s %15s %12s\n",
              simulated ? "Simulated scene" : arguments.input.c_str(),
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
  rl::save(first_output, arguments.output);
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
