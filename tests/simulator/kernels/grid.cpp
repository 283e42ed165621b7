// Runs a grid: one block at a time, and in it each warp as far as the next barrier before another starts.
// With a barrier missing, some warp then reads too early in one order or another.
#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "simulator/kernels/builtins.h"
#include "simulator/kernels/fiber.h"
#include "simulator/kernels/launch.h"
#include "simulator/runtime/call.h"
#include "simulator/runtime/memory.h"

namespace tare::simulator {

Position position;

namespace {

constexpr unsigned warp_size = 32;

struct Thread {
  enum class State : std::uint8_t { ready, at_shuffle, at_barrier, done };

  Triple index = {};
  unsigned lane = 0;
  State state = State::ready;
  Fiber* fiber = nullptr;
  int barrier_line = 0;
  unsigned mask = 0, source = 0;
  unsigned long long given = 0, received = 0;
};

using enum Thread::State;

const std::function<void()>* kernel = nullptr;
Thread* running = nullptr;

[[noreturn]] void run_threads() {
  while (true) {
    (*kernel)();
    running->state = done;
    Fiber::pause();
  }
}

/// A thread holds a fiber only from its start to its end, so a kernel that never waits needs just one.
void resume(Thread& thread) {
  static auto* idle = new std::vector<Fiber*>;
  if (thread.fiber == nullptr) {
    if (idle->empty()) idle->push_back(new Fiber(run_threads));
    thread.fiber = idle->back();
    idle->pop_back();
  }
  running = &thread;
  position.thread = thread.index;
  thread.fiber->resume();
  if (thread.state == done) idle->push_back(std::exchange(thread.fiber, nullptr));
}

Triple unravel(std::size_t i, const Triple& extents) {
  return {static_cast<unsigned>(i % extents.x), static_cast<unsigned>(i / extents.x % extents.y),
          static_cast<unsigned>(i / extents.x / extents.y)};
}

std::vector<std::size_t> in_order(std::size_t count) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (settings().order == Order::reverse) std::ranges::reverse(order);
  if (settings().order == Order::random) std::ranges::shuffle(order, random_bits());
  return order;
}

/// Every lane has stopped. False if none is at a shuffle.
bool exchange_values(std::span<Thread> warp) {
  unsigned waiting = 0;
  for (const Thread& thread : warp) waiting |= thread.state == at_shuffle ? 1U << thread.lane : 0;
  for (Thread& thread : warp) {
    if (thread.state != at_shuffle) continue;
    const auto named = [&](unsigned lane) { return lane < warp_size && (thread.mask >> lane & 1U) != 0; };
    if ((thread.mask & ~waiting) != 0 || !named(thread.lane) || !named(thread.source) ||
        warp[thread.source].mask != thread.mask) {
      violation("a shuffle's mask does not match the lanes that take part");
    }
    thread.received = warp[thread.source].given;
    thread.state = ready;
  }
  return waiting != 0;
}

/// Every thread has stopped. False if all are done.
bool pass_barrier(std::span<Thread> block) {
  if (std::ranges::all_of(block, [](const Thread& thread) { return thread.state == done; })) return false;
  for (Thread& thread : block) {
    if (thread.state != at_barrier || thread.barrier_line != block[0].barrier_line) {
      violation("the threads of a block did not all reach the same __syncthreads()");
    }
    thread.state = ready;
  }
  return true;
}

void run_block(std::span<Thread> block, const std::vector<std::size_t>& lanes) {
  for (Thread& thread : block) thread.state = ready;
  do {
    for (const std::size_t i : in_order((block.size() + warp_size - 1) / warp_size)) {
      const auto warp =
          block.subspan(i * warp_size, std::min<std::size_t>(warp_size, block.size() - i * warp_size));
      do {
        for (const std::size_t lane : lanes) {
          if (lane < warp.size() && warp[lane].state == ready) resume(warp[lane]);
        }
      } while (exchange_values(warp));
    }
  } while (pass_barrier(block));
}

std::size_t product(const Triple& extents) { return std::size_t{extents.x} * extents.y * extents.z; }

void run_grid(const Triple& blocks, const Triple& threads, const std::function<void()>& thread) {
  kernel = &thread;
  position.blocks = blocks;
  position.threads = threads;
  std::vector<Thread> block(product(threads));
  for (unsigned i = 0; i < block.size(); ++i) block[i] = {unravel(i, threads), i % warp_size};
  const std::vector<std::size_t> lanes = in_order(warp_size);
  for (const std::size_t i : in_order(product(blocks))) {
    position.block = unravel(i, blocks);
    run_block(block, lanes);
  }
}

bool fits(const Triple& extents, const Triple& most) {
  return product(extents) > 0 && extents.x <= most.x && extents.y <= most.y && extents.z <= most.z;
}

}  // namespace

unsigned lane() { return running->lane; }

void barrier(int line) {
  running->state = at_barrier;
  running->barrier_line = line;
  Fiber::pause();
}

unsigned long long shuffle(unsigned mask, unsigned long long bits, unsigned source) {
  running->state = at_shuffle;
  running->mask = mask;
  running->source = source;
  running->given = bits;
  Fiber::pause();
  return running->received;
}

cudaError_t launch(const char* call, const cudaLaunchConfig_t& configuration, const Arguments& arguments,
                   std::function<void()> thread) {
  return runtime_call(call, [&] {
    const Triple blocks{configuration.gridDim.x, configuration.gridDim.y, configuration.gridDim.z};
    const Triple threads{configuration.blockDim.x, configuration.blockDim.y, configuration.blockDim.z};
    if (!fits(blocks, {0x7FFFFFFF, 65535, 65535}) || !fits(threads, {1024, 1024, 64}) ||
        product(threads) > 1024) {
      return cudaErrorInvalidConfiguration;
    }
    if (arguments.bytes > 4096) return cudaErrorInvalidValue;
    if (configuration.dynamicSmemBytes > 0 || configuration.numAttrs > 0) {
      violation("dynamic shared memory and launch attributes are not simulated");
    }
    Work work{"a kernel", {}, [=, thread = std::move(thread)] { run_grid(blocks, threads, thread); }};
    for (const void* pointer : arguments.pointers) {
      if (pointer != nullptr) work.ranges.push_back({pointer, 1, "a pointer argument"});
    }
    return submit(configuration.stream, std::move(work));
  });
}

}  // namespace tare::simulator
