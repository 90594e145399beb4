#pragma once

#include <stdexcept>

#include "rushlight/export.h"

namespace rushlight {

/// The base of every exception that rushlight throws. Python sees it, and each subclass that names
/// no other type, as `RuntimeError`.
class RUSHLIGHT_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Sizes, strides or ranks that do not fit the operator or each other.
class RUSHLIGHT_API ShapeError : public Error {
 public:
  using Error::Error;
};

/// Dtypes that do not fit the operator or each other.
class RUSHLIGHT_API DTypeError : public Error {
 public:
  using Error::Error;
};

/// A device that is missing, has failed, or differs from that of another argument.
class RUSHLIGHT_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// An index or dimension out of range. `IndexError` in Python.
class RUSHLIGHT_API IndexError : public Error {
 public:
  using Error::Error;
};

/// An argument or a file's content that has no meaning. `ValueError` in Python.
class RUSHLIGHT_API ValueError : public Error {
 public:
  using Error::Error;
};

/// An argument of the wrong type. `TypeError` in Python.
class RUSHLIGHT_API TypeError : public Error {
 public:
  using Error::Error;
};

/// A request that the operator or device does not support. `NotImplementedError` in Python.
class RUSHLIGHT_API NotImplementedError : public Error {
 public:
  using Error::Error;
};

/// Memory that cannot be shared in the way asked for. `BufferError` in Python.
class RUSHLIGHT_API BufferError : public Error {
 public:
  using Error::Error;
};

/// An allocation that failed although the cache was emptied first.
class RUSHLIGHT_API OutOfMemoryError : public Error {
 public:
  using Error::Error;
};

/// A file that the system would not open, read or write. `OSError` in Python.
class RUSHLIGHT_API FileError : public Error {
 public:
  FileError(const std::string& message, int error_number)
      : Error(message), error_number_(error_number) {}

  /// The system's `errno`.
  int error_number() const noexcept { return error_number_; }

 private:
  int error_number_;
};

namespace linalg {

/// A matrix without the property that a factorisation needs.
class RUSHLIGHT_API LinAlgError : public Error {
 public:
  using Error::Error;
};

}  // namespace linalg
}  // namespace rushlight
