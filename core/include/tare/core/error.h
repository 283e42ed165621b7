// Every failure is an exception derived from tare::Error. Its message names the op, what was received, what
// was expected and, inside a model, the layer. OutOfMemory is in memory.h.
#pragma once

#include <stdexcept>
#include <string>

namespace tare {

class Error : public std::runtime_error {
 public:
  /// Adds the layer that is running on this thread, if any, to the message.
  explicit Error(const std::string& message);
};

/// Shapes or axes that do not fit together.
class ShapeError : public Error {
  using Error::Error;
};

/// An element type that the op does not take, or two that do not mix.
class TypeError : public Error {
  using Error::Error;
};

/// An option or argument outside its range, or an object in the wrong state.
class ValueError : public Error {
  using Error::Error;
};

/// An index or label outside its range.
class IndexError : public Error {
  using Error::Error;
};

/// Tensors on different devices, a device that is absent, or a failed call to its driver or libraries.
class DeviceError : public Error {
  using Error::Error;
};

/// A gradient that cannot be computed correctly.
class GradientError : public Error {
  using Error::Error;
};

/// Something that a recording cannot hold, such as reading a value. See compile().
class RecordingError : public Error {
  using Error::Error;
};

/// A file that is missing, unreadable or damaged.
class FileError : public Error {
  using Error::Error;
};

}  // namespace tare
