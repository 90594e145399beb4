#pragma once

// Finding the MPI library that belongs to the launcher.

#include <string>

namespace rushlight::distributed {

/// An open MPI library. It is never closed.
class MpiLibrary {
 public:
  /// Throws an error that says what to install. The next call then tries again.
  static const MpiLibrary& get();
  /// Whether the program has one already, so that `get` would load nothing.
  static bool is_loaded();

  /// Null if it lacks the symbol.
  void* find(const char* symbol) const;
  /// Throws if it does.
  void* require(const char* symbol) const;

  /// Otherwise it has MPICH's binary interface.
  bool is_open_mpi() const { return find("ompi_mpi_comm_world") != nullptr; }
  /// Its name and version.
  std::string describe() const;

 private:
  explicit MpiLibrary(void* handle) : handle_(handle) {}

  void* handle_;
};

}  // namespace rushlight::distributed
