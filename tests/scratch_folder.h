#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

/// A new folder among the temporary files, which is removed with its owner.
struct ScratchFolder {
  ScratchFolder() {
    std::string pattern = testing::TempDir() + "rushlight-XXXXXX";
    path = mkdtemp(pattern.data());
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::vector<std::filesystem::path> files() const {
    return {std::filesystem::directory_iterator(path), {}};
  }

  std::filesystem::path path;
};
