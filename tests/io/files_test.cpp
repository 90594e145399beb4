// The entry points that only C++ has. The formats themselves are tested from Python.

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "rushlight/rushlight.h"
#include "scratch_file.h"

namespace {

namespace rl = rushlight;

TEST(Files, TensorsComeBackByNameAndInOrder) {
  const rl::Tensor large = rl::arange(5000);
  for (const char* name : {"two.safetensors", "two.npz"}) {
    const ScratchFile file(name);
    rl::save({{"small", rl::ones({1}, rl::kHalf)}, {"large", large}}, file.path);
    const rl::TensorDict loaded = rl::load_dict(file.path, /*mmap=*/true);
    EXPECT_EQ(loaded.keys(), (std::vector<std::string>{"small", "large"}));
    EXPECT_TRUE(loaded["large"].equal(large));
    EXPECT_THROW(loaded["absent"], rl::IndexError);
    EXPECT_THROW(rl::load(file.path), rl::ValueError);
  }
}

TEST(Files, OneTensorTakesOneFormat) {
  const ScratchFile file("one.npy");
  rl::save(rl::arange(3), file.path);
  rl::Tensor loaded;
  rl::load(loaded, file.path);
  EXPECT_TRUE(loaded.equal(rl::arange(3)));
  EXPECT_THROW(rl::load_dict(file.path), rl::ValueError);
  EXPECT_THROW(rl::save({{"x", loaded}}, file.path), rl::ValueError);
}

TEST(Files, WhatCouldNotBeReadBackIsNotWritten) {
  const ScratchFile file("bad.safetensors");
  EXPECT_THROW(rl::save(rl::ones({1}), file.path), rl::ValueError);
  EXPECT_THROW(rl::save({{"undefined", rl::Tensor()}}, file.path), rl::ValueError);
  EXPECT_THROW(rl::save({{"\xff", rl::ones({1})}}, file.path), rl::ValueError);
  EXPECT_FALSE(std::filesystem::exists(file.path));
}

}  // namespace
