#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <string>

/// A path among the temporary files, which is removed with its owner.
struct ScratchFile {
  explicit ScratchFile(const std::string& name)
      : path(testing::TempDir() + "rushlight-" + std::to_string(getpid()) + '-' + name) {}
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { std::remove(path.c_str()); }

  const std::string path;
};
