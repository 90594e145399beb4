#include "fuzzed_files.h"

/// The reader takes a checksum of zero for none, so this lets changed members reach their parser.
std::string without_checksums(std::string archive) {
  constexpr std::size_t kOffset = 16, kBytes = 4;
  for (std::size_t at = 0; (at = archive.find("PK\1\2", at)) != std::string::npos; ++at) {
    if (at + kOffset + kBytes <= archive.size()) archive.replace(at + kOffset, kBytes, kBytes, 0);
  }
  return archive;
}

void fuzz(std::string_view input) {
  const bool keeps_checksums = input.size() % 4 == 0;
  fuzz_file(keeps_checksums ? std::string(input) : without_checksums(std::string(input)), ".npz",
            rl::load_dict);
}
