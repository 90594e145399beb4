#include "fuzzed_files.h"

/// With the length of a header that ends at the last "}}", since few changes keep the old one.
std::string with_mended_length(std::string file) {
  constexpr std::size_t kLengthBytes = 8;
  const std::size_t closing = file.rfind("}}");
  if (closing == std::string::npos || closing < kLengthBytes) return file;
  const std::uint64_t length =
      std::min(file.find_first_not_of(' ', closing + 2), file.size()) - kLengthBytes;
  std::memcpy(file.data(), &length, kLengthBytes);
  return file;
}

void fuzz(std::string_view input) {
  const bool keeps_length = input.size() % 4 == 0;
  fuzz_file(keeps_length ? std::string(input) : with_mended_length(std::string(input)),
            ".safetensors", rl::load_dict);
}
