#pragma once

// NVIDIA's libraries are opened at first use, never linked. Each is a struct of its functions:
//
//   struct Cublas {
//     VendorLibrary library{"cublas", {.cuda12 = 12, .cuda13 = 13}};
//     RUSHLIGHT_IMPORT(cublasCreate);
//     RUSHLIGHT_IMPORT(cublasSgemm);
//   };
//   imported<Cublas>().cublasCreate(&handle);

#include <string>
#include <string_view>

namespace rushlight::gpu::cuda {

/// An open shared library. It is never closed, since NVIDIA's libraries run code at exit.
class VendorLibrary {
 public:
  /// The number after ".so." in each release of the toolkit.
  struct Versions {
    int cuda12;
    int cuda13;
  };

  /// Opens the newest `lib<name>.so` of the toolkit that the driver can run. It may be where the
  /// system looks, in a pip wheel, under CUDA_HOME or in /usr/local/cuda. Throws a `DeviceError`
  /// that says what to install.
  VendorLibrary(std::string_view name, Versions versions);

  /// Opens the driver's own library, or throws likewise.
  static VendorLibrary driver();

  /// Throws a `DeviceError` if the library is too old to have the function.
  template <class Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(address_of(symbol));
  }

  /// Opens a file from this library's folder, if it is there, for the library to find it later.
  void preload_sibling(const std::string& file) const;

 private:
  explicit VendorLibrary(void* handle) : handle_(handle) {}

  void* address_of(const char* symbol) const;
  std::string path() const;

  void* handle_;
};

/// The one instance of a struct of functions. If opening it throws, the next call tries again.
template <class Functions>
const Functions& imported() {
  static const Functions functions;
  return functions;
}

}  // namespace rushlight::gpu::cuda

/// Declares a member with the name and type of a vendor's function, and finds it in the member
/// `library`. The name is expanded first, since the headers rename functions to versions.
#define RUSHLIGHT_IMPORT(function) RUSHLIGHT_IMPORT_SYMBOL(function)
// NOLINTNEXTLINE(bugprone-macro-parentheses): a member's name cannot stand in parentheses.
#define RUSHLIGHT_IMPORT_SYMBOL(name) decltype(::name)* name = library.find<decltype(::name)>(#name)
