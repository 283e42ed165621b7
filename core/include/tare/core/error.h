// Every failure is an exception derived from tare::Error. Its message names the op, what was received, what
// was expected and, inside a model, the layer. OutOfMemory is in memory.h.
//
//   try {
//     trainer.fit(train);
//   } catch (const NonFiniteError& error) {
//     std::cout << error.layer() << " diverged at step " << error.step() << '\n';
//   }
#pragma once

#include <tare/core/visibility.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace tare {

/// The base class of Tare's exceptions.
class TARE_API Error : public std::runtime_error {
 public:
  /// Creates an error, and adds to `message` the layer and replica that this thread is running, if any.
  explicit Error(const std::string& message);
};

/// Thrown when shapes or axes do not fit together.
class TARE_API ShapeError : public Error {
  using Error::Error;
};

/// Thrown when an op does not accept an element type, or gets two types that do not mix.
class TARE_API TypeError : public Error {
  using Error::Error;
};

/// Thrown when an option or argument is out of range, or an object is in the wrong state.
class TARE_API ValueError : public Error {
  using Error::Error;
};

/// Thrown when an index or label is out of range. The CPU throws it at once. A GPU runs asynchronously, so
/// there it is thrown when the program next reads a value or calls synchronize().
class TARE_API IndexError : public Error {
  using Error::Error;
};

/// Thrown when tensors are on different devices, a device is missing, or a call to a device's driver or
/// libraries fails.
class TARE_API DeviceError : public Error {
  using Error::Error;
};

/// Thrown when a gradient cannot be computed correctly, for example because a tensor that the backward pass
/// needs was changed in place.
class TARE_API GradientError : public Error {
  using Error::Error;
};

/// Thrown when a step or model must be traced, for a memory plan or an export, but needs the values of its
/// tensors, which a trace does not have.
class TARE_API RecordingError : public Error {
  using Error::Error;
};

/// Thrown when a replica stalls, makes different calls from the other replicas, or loses its connection.
///
/// If a replica throws an exception that is not a tare::Error, that exception is nested in a ReplicaError. A
/// tare::Error thrown on a replica keeps its own type, and its message names the replica.
class TARE_API ReplicaError : public Error {
 public:
  ReplicaError(int replica, const std::string& message) : Error(message), replica_(replica) {}
  /// Returns the index of the replica that caused the error.
  int replica() const { return replica_; }

 private:
  int replica_;
};

/// Thrown when a loss or a gradient is NaN or infinite. The update that would have used the value is not
/// applied.
class TARE_API NonFiniteError : public Error {
 public:
  explicit NonFiniteError(const std::string& message, std::int64_t step = 0, const std::string& layer = "")
      : Error(message), step_(step), layer_(layer) {}
  /// Returns the Trainer's step at which the error occurred, counted from 1, or 0 in a custom training loop.
  std::int64_t step() const { return step_; }
  /// Returns the first layer whose output was not finite, such as "encoder.0 (Dense)". Returns an empty
  /// string if no such layer was found.
  std::string layer() const { return layer_.what(); }

 private:
  std::int64_t step_;
  std::runtime_error layer_;  // Used as a string that can be copied without throwing.
};

/// Thrown when a file is missing or damaged, or cannot be read or written.
class TARE_API FileError : public Error {
  using Error::Error;
};

}  // namespace tare
