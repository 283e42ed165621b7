#include "run/executable.h"

#include <algorithm>

#include "autograd/copy.h"
#include "base/fail.h"
#include "base/log.h"
#include "passes/passes.h"
#include "profile/watch.h"
#include "replica/context.h"
#include "tensor/impl.h"
#include "trace/key.h"

namespace tare {

namespace {

/// Returns whether the op reports its attributes. If it does not, its kernel may be replaced at every step,
/// so it cannot be captured in a graph.
bool is_fixed(const Op& op) {
  Key unused;
  KeyAttributes list(unused);
  op.attributes(list);
  return list.are_stated;
}

}  // namespace

Executable::Executable(Program program) : program_(std::move(program)), layout_(program_) {
  for (const Instruction& instruction : program_.instructions) {
    calls_.push_back({&backend(instruction.device), writes_to_host(program_, instruction)});
    pointers_.resize(std::max(pointers_.size(), instruction.inputs.size() + instruction.outputs.size()));
  }
  starts_.resize(program_.buffers.size());
  has_moved_.resize(program_.buffers.size());
}

// A CUDA graph has fixed addresses. So an external whose address changes between steps, such as a recurrent
// state, is kept out of graphs until its address stops changing.
void Executable::bind(int buffer, std::byte* start) {
  const std::byte* before = std::exchange(starts_[buffer], start);
  const Buffer& bound = program_.buffers[buffer];
  if (bound.moves() || bound.device.is_cpu()) return;
  const bool moves = before != nullptr && before != start;
  needs_segments_ = needs_segments_ || moves != has_moved_[buffer];
  has_moved_[buffer] = moves;
}

bool Executable::replace_op(const std::shared_ptr<const Op>& old, const std::shared_ptr<const Op>& op) {
  for (Instruction& instruction : program_.instructions) {
    if (instruction.op != old) continue;
    Instruction other = instruction;
    other.op = op;
    choose_kernel(other, instruction.saves_workspace);
    if (other.workspace_bytes > instruction.workspace_bytes) return false;
    instruction.op = op;
    instruction.kernel = other.kernel;
  }
  return true;
}

std::vector<bool> Executable::written() const {
  std::vector<bool> all(program_.buffers.size());
  for (const Instruction& instruction : std::span(program_.instructions).first(calls_begun_)) {
    for (const View& view : instruction.outputs) all[view.buffer] = true;
  }
  return all;
}

void Executable::cut_segments() {
  const bool graphs = is_enabled("graphs");
  segments_.clear();
  needs_segments_ = has_run_ = false;
  for (std::size_t i = 0; i < calls_.size(); ++i) {
    const Instruction& instruction = program_.instructions[i];
    bool capturable = graphs && !instruction.device.is_cpu() && instruction.op->traits().capturable &&
                      is_fixed(*instruction.op);
    instruction.for_each_view([&](const View& view) {
      const Buffer& buffer = program_.buffers[view.buffer];
      capturable =
          capturable && !buffer.moves() && !has_moved_[view.buffer] && buffer.device == instruction.device;
    });
    if (i == 0 || segments_.back().capturable != capturable || calls_[i - 1].backend != calls_[i].backend) {
      segments_.push_back({i, i, capturable});
    }
    segments_.back().last = i + 1;
  }
  for (Segment& segment : segments_) segment.capturable &= segment.last - segment.first > 1;
}

std::byte* Executable::reserve(const Arena::Use& arena, const ArenaLayout::Region& region) {
  if (region.is_pinned) return arena.reserve_pinned(region.device, region.bytes);
  try {
    const std::shared_ptr<Storage>& block = arena.reserve(region.device, region.bytes);
    backend(region.device).allocator().itemise(block->data(), region.at_fullest);
    if (poison_new_tensors()) {
      fill_bytes(TensorImpl::make(block, TensorSpec::dense({static_cast<std::int64_t>(region.bytes)}, uint8)),
                 0xFF);
    }
    return block->data();
  } catch (const OutOfMemory& error) {
    memory::Shortage shortage = error.shortage();
    shortage.request_parts = *region.at_fullest;
    throw OutOfMemory(shortage);
  }
}

void Executable::move_into(const Arena::Use& arena) {
  for (const ArenaLayout::Region& region : layout_.regions) reserve(arena, region);
  if (std::exchange(arena_generation_, arena.generation()) == arena.generation()) return;
  for (const ArenaLayout::Region& region : layout_.regions) {
    std::byte* start = reserve(arena, region);
    for (std::size_t i = 0; i < starts_.size(); ++i) {
      if (region.holds(program_.buffers[i])) starts_[i] = start + layout_.offsets[i];
    }
  }
  for (Segment& segment : segments_) segment.graph = nullptr;
}

Launch Executable::launch_of(std::size_t call) {
  const Instruction& instruction = program_.instructions[call];
  void** next = pointers_.data();
  instruction.for_each_view([&](const View& view) {
    const TensorSpec& spec = view.spec;
    *next++ = spec.shape.elements() == 0 ? nullptr : starts_[view.buffer] + spec.offset * size_of(spec.dtype);
  });
  return {.inputs = {pointers_.data(), instruction.inputs.size()},
          .outputs = {pointers_.data() + instruction.inputs.size(), instruction.outputs.size()},
          .workspace = layout_.workspaces[call] >= 0 ? starts_[layout_.workspaces[call]] : nullptr,
          .status = {.site = instruction.site}};
}

bool Executable::run_as_graph(Segment& segment) {
  if (!segment.capturable || !has_run_ || profiling::watches_kernels()) return false;
  if (segment.graph != nullptr && segment.graph->launch()) return true;
  try {
    segment.graph = calls_[segment.first].backend->capture([&](void* stream, StatusWord* word) {
      for (std::size_t i = segment.first; i < segment.last; ++i) {
        Launch launch = launch_of(i);
        launch.stream = stream;
        launch.status.word = word;
        program_.instructions[i].kernel->run(launch);
      }
    });
  } catch (const DeviceError& error) {
    static std::atomic_flag warned;
    write_log(warned.test_and_set() ? LogLevel::debug : LogLevel::warning,
              text("a step could not be captured as a CUDA graph, so it will run launch by launch: {}",
                   error.what()));
    segment.graph = nullptr;
  }
  segment.capturable = segment.graph != nullptr;
  return segment.capturable && segment.graph->launch();
}

void Executable::run_watched(std::size_t call) {
  if (arena_use_.empty()) arena_use_ = bytes_over_time(program_, device_);
  profiling::note_arena_use(device_, arena_use_[call]);
  const Instruction& instruction = program_.instructions[call];
  profiling::run_watched(*instruction.op, instruction.signature(), instruction.owner, *instruction.kernel,
                         launch_of(call));
}

void Executable::run(Arena& arena) {
  calls_begun_ = 0;
  if (needs_segments_) cut_segments();
  const Arena::Use use(arena);
  move_into(use);
  const bool is_watched = profiling::is_watched();
  for (Segment& segment : segments_) {
    calls_begun_ = segment.last;
    if (run_as_graph(segment)) continue;
    for (std::size_t i = segment.first; i < segment.last; ++i) {
      calls_begun_ = i + 1;
      stop_if_retired();
      if (is_watched) {
        run_watched(i);
      } else {
        calls_[i].backend->run(*program_.instructions[i].kernel, launch_of(i));
      }
      if (calls_[i].host_waits) calls_[i].backend->synchronize();
    }
  }
  has_run_ = true;
}

}  // namespace tare
