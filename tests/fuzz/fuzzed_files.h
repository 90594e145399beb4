#pragma once

#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>

#include "fuzzing.h"
#include "rushlight/files.h"

/// A file of this process, in memory if the system offers that.
class FuzzedFile {
 public:
  explicit FuzzedFile(const std::string& name) {
    const bool has_memory = std::filesystem::is_directory("/dev/shm");
    const auto folder = has_memory ? "/dev/shm" : std::filesystem::temp_directory_path();
    path_ = folder / ("rushlight-fuzz-" + std::to_string(getpid()) + '-' + name);
  }
  FuzzedFile(const FuzzedFile&) = delete;
  FuzzedFile& operator=(const FuzzedFile&) = delete;
  ~FuzzedFile() { unlink(path_.c_str()); }

  const std::string& path() const { return path_; }
  void fill(std::string_view content) const { std::ofstream(path_, std::ios::binary) << content; }

 private:
  std::string path_;
};

/// By their bytes, so that NaNs count.
inline bool are_same(const rl::Tensor& first, const rl::Tensor& second) {
  if (first.dtype() != second.dtype() || first.sizes() != second.sizes()) return false;
  return first.numel() == 0 || std::memcmp(first.contiguous().data_ptr(),
                                           second.contiguous().data_ptr(), first.nbytes()) == 0;
}

inline bool are_same(const rl::TensorDict& first, const rl::TensorDict& second) {
  const auto is_kept = [&](const auto& item) { return are_same(*item, second[item.key()]); };
  return first.keys() == second.keys() && std::ranges::all_of(first, is_kept);
}

/// Reading and mapping must agree, and what is loaded must survive a save.
template <class Load>
void fuzz_file(std::string_view content, const std::string& suffix, Load load) {
  static const FuzzedFile input("input" + suffix), output("output" + suffix);
  input.fill(content);
  decltype(load(input.path(), false)) loaded;
  if (!succeeds<rl::ValueError>([&] { loaded = load(input.path(), false); })) {
    // Checksums of mapped members are not verified, so mapping may take more.
    if (content.size() >= 4096) succeeds<rl::ValueError>([&] { load(input.path(), true); });
    return;
  }
  require(are_same(loaded, load(input.path(), true)), "the same from a mapped file");
  try {
    rl::save(loaded, output.path());
  } catch (const rl::Error& error) {
    // A file is read by its content, and an archive may have names and dtypes that we do not write.
    const auto says = [&](const char* words) {
      return std::strstr(error.what(), words) != nullptr;
    };
    require(says("cannot hold") || says("a name is") || says("reserves"), "a save to work");
    return;
  }
  require(are_same(loaded, load(output.path(), false)), "the same after a save");
}
