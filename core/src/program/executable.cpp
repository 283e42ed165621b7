#include "program/executable.h"

#include <algorithm>

#include "profile/watch.h"
#include "program/passes/passes.h"
#include "replica/context.h"
#include "runtime/fail.h"
#include "runtime/log.h"
#include "tensor/copy.h"
#include "tensor/impl.h"

namespace tare {

Executable::Executable(Program program) : program_(std::move(program)), layout_(program_) {
  for (const Instruction& instruction : program_.instructions) {
    const bool host_waits = std::ranges::any_of(instruction.outputs, [&](const View& view) {
      return program_.buffers[view.buffer].device != instruction.device;
    });
    calls_.push_back({&backend(instruction.device), host_waits});
    pointers_.resize(std::max(pointers_.size(), instruction.inputs.size() + instruction.outputs.size()));
  }
  cut_segments();
  for (const Buffer& buffer : program_.buffers)
    starts_.push_back(buffer.storage ? buffer.storage->data() : nullptr);
}

void Executable::cut_segments() {
  const bool graphs = is_enabled("graphs");
  for (std::size_t i = 0; i < calls_.size(); ++i) {
    const Instruction& instruction = program_.instructions[i];
    bool capturable = graphs && !instruction.device.is_cpu() && instruction.op->traits().capturable;
    instruction.for_each_view([&](const View& view) {
      const Buffer& buffer = program_.buffers[view.buffer];
      capturable = capturable && !buffer.moves() && buffer.device == instruction.device;
    });
    if (i == 0 || segments_.back().capturable != capturable || calls_[i - 1].backend != calls_[i].backend) {
      segments_.push_back({i, i, capturable});
    }
    segments_.back().last = i + 1;
  }
  for (Segment& segment : segments_) segment.capturable &= segment.last - segment.first > 1;
}

std::byte* Executable::reserve(const Arena::Use& arena, const Layout::Region& region) {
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
  for (const Layout::Region& region : layout_.regions) reserve(arena, region);
  if (std::exchange(arena_generation_, arena.generation()) == arena.generation()) return;
  for (const Layout::Region& region : layout_.regions) {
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
    write_log(
        warned.test_and_set() ? LogLevel::debug : LogLevel::warning,
        text("a step will be replayed launch by launch, as it could not be captured: {}", error.what()));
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
  const Arena::Use use(arena);
  move_into(use);
  const bool is_watched = profiling::is_watched();
  for (Segment& segment : segments_) {
    if (run_as_graph(segment)) continue;
    for (std::size_t i = segment.first; i < segment.last; ++i) {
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
