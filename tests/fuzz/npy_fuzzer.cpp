#include "fuzzed_files.h"

void fuzz(std::string_view input) {
  const auto load = [](const std::string& path, bool mmap) { return rl::load(path, mmap); };
  fuzz_file(input, ".npy", load);
}
