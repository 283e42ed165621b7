// A recording that is ready to stand in for its function.
#pragma once

#include "program/executable.h"
#include "program/recorder.h"

namespace tare {

class Replay {
 public:
  /// `arguments` are those that it was recorded for.
  Replay(Recording recording, std::span<const Tensor> arguments);

  const Interface& interface() const { return interface_; }
  const Program& program() const { return executable_.program(); }

  /// Takes the arguments of the next run(). False if two buffers would share memory that one of them writes,
  /// as the passes took them to be separate.
  bool bind(std::span<const Tensor> arguments);
  Tensors run(Arena& arena);
  /// Lets go of what was bound.
  void unbind();

  /// Between bind() and run(): every piece of an argument or an external that the program writes.
  Tensors targets() const;
  RecordingInfo info() const;

 private:
  /// Where a buffer is for one call. A view of it starts `shift` bytes later than was recorded.
  struct Binding {
    std::shared_ptr<Storage> storage = {};
    std::int64_t shift = 0;
    bool is_written = false;
  };

  void bind(const Port& port, const Tensor& x);
  Tensor tensor_at(const Port& port) const;

  std::size_t ops_;
  Interface interface_;
  Executable executable_;
  std::vector<Binding> bindings_;
  std::vector<int> arguments_, results_, externals_;
  std::vector<std::pair<Device, std::size_t>> argument_blocks_;
};

}  // namespace tare
