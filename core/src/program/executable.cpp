#include "program/executable.h"

#include <algorithm>

#include "dispatch/registry.h"
#include "memory/heap.h"
#include "program/packing.h"
#include "program/passes/passes.h"
#include "runtime/fail.h"
#include "runtime/log.h"
#include "tensor/copy.h"
#include "tensor/impl.h"

namespace tare {

Executable::Executable(Program program) : program_(std::move(program)) {
  prepare_calls();
  plan_memory();
  cut_segments();
  for (const Buffer& buffer : program_.buffers)
    starts_.push_back(buffer.storage ? buffer.storage->data() : nullptr);
}

void Executable::prepare_calls() {
  for (const Instruction& instruction : program_.instructions) {
    const OwnerScope owner(instruction.owner.layer, memory::Kind::workspace);
    Signature signature{instruction.device};
    for (const View& view : instruction.inputs) signature.inputs.push_back(view.spec);
    for (const View& view : instruction.outputs) signature.outputs.push_back(view.spec);
    const auto kernel = prepare(*instruction.op, signature);
    const int workspace =
        kernel->workspace_bytes == 0
            ? -1
            : program_.add(
                  {.device = instruction.device, .bytes = kernel->workspace_bytes, .owner = current_owner()});
    const bool host_waits = std::ranges::any_of(instruction.outputs, [&](const View& view) {
      return program_.buffers[view.buffer].device != instruction.device;
    });
    calls_.push_back({kernel, &backend(instruction.device), workspace, host_waits});
    pointers_.resize(std::max(pointers_.size(), instruction.inputs.size() + instruction.outputs.size()));
  }
}

void Executable::plan_memory() {
  std::vector<Lifetime> lives = lifetimes(program_);
  for (int i = 0; i < std::ssize(calls_); ++i) {
    if (calls_[i].workspace >= 0) lives[calls_[i].workspace] = {i, i};
  }
  std::vector<int> left;
  for (int i = 0; i < std::ssize(lives); ++i) {
    if (program_.buffers[i].is_temporary() && program_.buffers[i].bytes > 0 && lives[i].first >= 0)
      left.push_back(i);
  }
  offsets_.resize(lives.size());
  while (!left.empty()) {
    const Device device = program_.buffers[left[0]].device;
    const auto here =
        std::ranges::stable_partition(left, [&](int i) { return program_.buffers[i].device != device; });
    std::vector<Tenant> tenants;
    for (const int i : here)
      tenants.push_back({round_up(program_.buffers[i].bytes), lives[i].first, lives[i].last});
    const Packing packing = pack(tenants);
    OwnerTotals at_fullest;
    for (int i = 0; i < std::ssize(tenants); ++i) {
      offsets_[here[i]] = packing.offsets[i];
      if (tenants[i].first <= packing.fullest && packing.fullest <= tenants[i].last) {
        at_fullest.add(program_.buffers[here[i]].owner, tenants[i].bytes);
      }
    }
    regions_.push_back({device, packing.bytes, packing.least_bytes, at_fullest.largest_first()});
    left.erase(here.begin(), here.end());
  }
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

void Executable::reserve(const Arena::Use& arena, const Region& region) {
  try {
    const std::shared_ptr<Storage>& block = arena.reserve(region.device, region.bytes);
    if (!poison_new_tensors()) return;
    fill_bytes(TensorImpl::make(block, TensorSpec::dense({static_cast<std::int64_t>(region.bytes)}, uint8)),
               0xFF);
  } catch (const OutOfMemory& error) {
    memory::Shortage shortage = error.shortage();
    shortage.request_parts = region.at_fullest;
    throw OutOfMemory(shortage);
  }
}

void Executable::move_into(const Arena::Use& arena) {
  for (const Region& region : regions_) reserve(arena, region);
  if (std::exchange(arena_generation_, arena.generation()) == arena.generation()) return;
  for (const Region& region : regions_) {
    std::byte* start = arena.reserve(region.device, region.bytes)->data();
    for (std::size_t i = 0; i < starts_.size(); ++i) {
      if (program_.buffers[i].is_temporary() && program_.buffers[i].device == region.device)
        starts_[i] = start + offsets_[i];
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
          .workspace = calls_[call].workspace >= 0 ? starts_[calls_[call].workspace] : nullptr,
          .status = {.site = instruction.site}};
}

bool Executable::run_as_graph(Segment& segment) {
  if (!segment.capturable || !has_run_) return false;
  if (segment.graph != nullptr && segment.graph->launch()) return true;
  try {
    segment.graph = calls_[segment.first].backend->capture([&](void* stream, Status* word) {
      for (std::size_t i = segment.first; i < segment.last; ++i) {
        Launch launch = launch_of(i);
        launch.stream = stream;
        launch.status.word = word;
        calls_[i].kernel->run(launch);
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

void Executable::run(Arena& arena) {
  const Arena::Use use(arena);
  move_into(use);
  for (Segment& segment : segments_) {
    if (run_as_graph(segment)) continue;
    for (std::size_t i = segment.first; i < segment.last; ++i) {
      calls_[i].backend->run(*calls_[i].kernel, launch_of(i));
      if (calls_[i].host_waits) calls_[i].backend->synchronize();
    }
  }
  has_run_ = true;
}

}  // namespace tare
