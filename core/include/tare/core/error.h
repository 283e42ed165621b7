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

class TARE_API Error : public std::runtime_error {
 public:
  /// Adds the layer and the replica that are running on this thread, if any, to the message.
  explicit Error(const std::string& message);
};

/// Shapes or axes that do not fit together.
class TARE_API ShapeError : public Error {
  using Error::Error;
};

/// An element type that the op does not take, or two that do not mix.
class TARE_API TypeError : public Error {
  using Error::Error;
};

/// An option or argument outside its range, or an object in the wrong state.
class TARE_API ValueError : public Error {
  using Error::Error;
};

/// An index or label outside its range.
class TARE_API IndexError : public Error {
  using Error::Error;
};

/// Tensors on different devices, a device that is absent, or a failed call to its driver or libraries.
class TARE_API DeviceError : public Error {
  using Error::Error;
};

/// A gradient that cannot be computed correctly.
class TARE_API GradientError : public Error {
  using Error::Error;
};

/// A step cannot be planned, since it needs the values of its tensors while it is traced.
class TARE_API RecordingError : public Error {
  using Error::Error;
};

/// A replica has stalled, parted ways with the others, lost its connection, or thrown something that is no
/// Error; that is then nested in this one. Errors of other types keep theirs, and name the replica.
class TARE_API ReplicaError : public Error {
 public:
  ReplicaError(int replica, const std::string& message) : Error(message), replica_(replica) {}
  int replica() const { return replica_; }

 private:
  int replica_;
};

/// A loss that is NaN or infinite. No update that would have followed it was made.
class TARE_API NonFiniteError : public Error {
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
class TARE_API FileError : public Error {
  using Error::Error;
};

}  // namespace tare
