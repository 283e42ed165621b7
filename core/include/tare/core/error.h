// Every failure is an exception derived from tare::Error. Its message names the op, what was received, what
// was expected and, inside a model, the layer. OutOfMemory is in memory.h.
//
//   try {
//     trainer.fit(train);
//   } catch (const NonFiniteError& error) {
//     std::cout << error.layer() << " diverged at step " << error.step() << '\n';
//   }
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace tare {

class Error : public std::runtime_error {
 public:
  /// Adds the layer and the replica that are running on this thread, if any, to the message.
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

/// A replica has stalled, parted ways with the others, lost its connection, or thrown something that is no
/// Error; that is then nested in this one. Errors of other types keep theirs, and name the replica.
class ReplicaError : public Error {
 public:
  ReplicaError(int replica, const std::string& message) : Error(message), replica_(replica) {}
  int replica() const { return replica_; }

 private:
  int replica_;
};

/// A loss that is NaN or infinite. No update that would have followed it was made.
class NonFiniteError : public Error {
 public:
  explicit NonFiniteError(const std::string& message, std::int64_t step = 0, const std::string& layer = "")
      : Error(message), step_(step), layer_(layer) {}
  /// Of the Trainer, from 1. It is 0 in a loop of your own.
  std::int64_t step() const { return step_; }
  /// The first whose output was not finite, as in "encoder.0 (Dense)". Empty if none was found.
  std::string layer() const { return layer_.what(); }

 private:
  std::int64_t step_;
  std::runtime_error layer_;  // A string whose copying does not throw.
};

/// A file that is missing, unreadable or damaged.
class FileError : public Error {
  using Error::Error;
};

}  // namespace tare
