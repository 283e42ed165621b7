// Runs a program whose kernels are prepared and whose memory is planned. Once the arena exists, a run
// allocates nothing.
#pragma once

#include "device/arena.h"
#include "device/backend.h"
#include "program/layout.h"

namespace tare {

class Executable {
 public:
  explicit Executable(Program program);

  const Program& program() const { return program_; }
  const ArenaLayout& layout() const { return layout_; }

  /// Sets the address of an argument, a result or an external for the next run.
  void bind(int buffer, std::byte* start);
  /// Replaces `old` with `op` in every instruction. Returns false if the new kernel needs more workspace than
  /// was planned, in which case the program must be compiled again.
  bool replace_op(const std::shared_ptr<const Op>& old, const std::shared_ptr<const Op>& op);

  void run(Arena& arena);
  /// Returns, for each buffer, whether the last run wrote to it. That run may have failed halfway.
  std::vector<bool> written() const;

 private:
  struct Call {
    Backend* backend;
    bool host_waits;  ///< The call writes host memory from a GPU.
  };

  /// The calls from `first` up to but excluding `last`. If the segment is capturable, the first run launches
  /// the calls one by one, and the second run captures them as a CUDA graph.
  struct Segment {
    std::size_t first, last;
    bool capturable;
    std::unique_ptr<Graph> graph = {};
  };

  void cut_segments();
  static std::byte* reserve(const Arena::Use& arena, const ArenaLayout::Region& region);
  void move_into(const Arena::Use& arena);
  Launch launch_of(std::size_t call);
  bool run_as_graph(Segment& segment);
  void run_watched(std::size_t call);

  Program program_;
  ArenaLayout layout_;
  Device device_ = main_device(program_);
  std::vector<std::size_t> arena_use_;  // Bytes in use at each call. Computed only for the profiler.
  std::vector<Call> calls_;
  std::vector<Segment> segments_;
  std::vector<std::byte*> starts_;
  std::vector<bool> has_moved_;  // For each buffer: whether its address changed for the last run.
  bool needs_segments_ = true;
  std::size_t calls_begun_ = 0;
  std::vector<void*> pointers_;  // The operand addresses of the current call.
  std::uint64_t arena_generation_ = 0;
  bool has_run_ = false;
};

}  // namespace tare
