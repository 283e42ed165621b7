// A program with its kernels prepared and its memory planned. Running it allocates nothing once the arena is
// there.
#pragma once

#include "device/arena.h"
#include "device/backend.h"
#include "program/layout.h"

namespace tare {

class Executable {
 public:
  explicit Executable(Program program);

  const Program& program() const { return program_; }
  const Layout& layout() const { return layout_; }

  /// Where a buffer that is no temporary starts, for the next run.
  void bind(int buffer, std::byte* start);
  /// Gives the instructions that have `old` another op. False, with nothing changed, if its kernel needs more
  /// workspace than was planned.
  bool replace_op(const std::shared_ptr<const Op>& old, const std::shared_ptr<const Op>& op);

  void run(Arena& arena);
  /// For each buffer, whether the last run has written to it. That may have failed half way.
  std::vector<bool> written() const;

 private:
  struct Call {
    Backend* backend;
    bool host_waits;  ///< It writes host memory from a GPU.
  };

  /// Calls `first` to `last`. On a GPU the first run launches them one by one, and the second captures them.
  struct Segment {
    std::size_t first, last;
    bool capturable;
    std::unique_ptr<Graph> graph = {};
  };

  void cut_segments();
  static std::byte* reserve(const Arena::Use& arena, const Layout::Region& region);
  void move_into(const Arena::Use& arena);
  Launch launch_of(std::size_t call);
  bool run_as_graph(Segment& segment);
  void run_watched(std::size_t call);

  Program program_;
  Layout layout_;
  Device device_ = main_device(program_);
  std::vector<std::size_t> arena_use_;  // At each call, once a profiler has asked.
  std::vector<Call> calls_;
  std::vector<Segment> segments_;
  std::vector<std::byte*> starts_;
  std::vector<bool> has_moved_;  // For each buffer: whether its address changed for the last run.
  bool needs_segments_ = true;
  std::size_t calls_begun_ = 0;
  std::vector<void*> pointers_;  // Those of the call at hand.
  std::uint64_t arena_generation_ = 0;
  bool has_run_ = false;
};

}  // namespace tare
