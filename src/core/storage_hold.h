#pragma once

#include <vector>

#include "rushlight/tensor.h"

namespace rushlight {

class Storage;

/// While it lives, the tensors' storages refuse to grow, and so stay where another thread is using
/// them. Its owner keeps the tensors alive.
class StorageHold {
 public:
  explicit StorageHold(TensorList tensors);
  StorageHold(const StorageHold&) = delete;
  StorageHold& operator=(const StorageHold&) = delete;
  ~StorageHold();

  static bool exists_for(const Storage& storage);

 private:
  std::vector<const Storage*> storages_;
};

}  // namespace rushlight
