// A program with its kernels prepared and its memory planned. Running it allocates nothing once the arena is
// there.
#pragma once

#include "memory/arena.h"
#include "program/program.h"
#include "runtime/backend.h"

namespace tare {

class Executable {
 public:
  struct Region {
    Device device;
    std::size_t bytes, least_bytes;
    std::vector<memory::Owner> at_fullest;
  };

  explicit Executable(Program program);

  const Program& program() const { return program_; }
  /// What it needs of the arena, on each device.
  const std::vector<Region>& regions() const { return regions_; }

  /// Where an argument or a result starts, for the next run.
  void bind(int buffer, std::byte* start) { starts_[buffer] = start; }
  void run(Arena& arena);

 private:
  struct Call {
    std::shared_ptr<const Kernel> kernel;
    Backend* backend;
    int workspace;    ///< A buffer, or -1.
    bool host_waits;  ///< It writes host memory from a GPU.
  };

  /// Calls `first` to `last`. On a GPU the first run launches them one by one, and the second captures them.
  struct Segment {
    std::size_t first, last;
    bool capturable;
    std::unique_ptr<Graph> graph = {};
  };

  void prepare_calls();
  void plan_memory();
  void cut_segments();
  static void reserve(const Arena::Use& arena, const Region& region);
  void move_into(const Arena::Use& arena);
  Launch launch_of(std::size_t call);
  bool run_as_graph(Segment& segment);

  Program program_;
  std::vector<Call> calls_;
  std::vector<Segment> segments_;
  std::vector<Region> regions_;
  std::vector<std::size_t> offsets_;  // Of temporaries in the arena.
  std::vector<std::byte*> starts_;
  std::vector<void*> pointers_;  // Those of the call at hand.
  std::uint64_t arena_generation_ = 0;
  bool has_run_ = false;
};

}  // namespace tare
