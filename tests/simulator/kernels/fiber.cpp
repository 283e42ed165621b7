#include "simulator/kernels/fiber.h"

#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>

#include "simulator/runtime/memory.h"

/// Pushes the registers that a callee must keep, stores the stack pointer in `*from`, and pops those at `to`.
extern "C" void tare_switch_stacks(void** from, void* to);
asm(R"(
  .pushsection .text
  .type tare_switch_stacks, @function
tare_switch_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
  .popsection
)");

namespace tare::simulator {
namespace {

constexpr std::size_t stack_bytes = std::size_t{128} << 10U;

Fiber* current = nullptr;

/// The stack that resumed the current fiber.
struct {
  void* saved;
  const void* bottom;
  std::size_t bytes;
} caller;

// AddressSanitizer must be told before and after each change of stack.
#ifdef __SANITIZE_ADDRESS__
constexpr auto announce = __sanitizer_start_switch_fiber;
constexpr auto arrive = __sanitizer_finish_switch_fiber;
#else
void announce(void** /*state*/, const void* /*bottom*/, std::size_t /*bytes*/) {}
void arrive(void* /*state*/, const void** /*old_bottom*/, std::size_t* /*old_bytes*/) {}
#endif

}  // namespace

Fiber::Fiber(void (*body)()) : body_(body) {
  void* mapping =
      mmap(nullptr, host_page + stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) violation("the system refused a stack for a thread");
  mprotect(mapping, host_page, PROT_NONE);
  stack_ = static_cast<std::byte*>(mapping) + host_page;

  static std::size_t made = 0;  // Staggered, so that the tops of the stacks fall in different cache sets.
  auto** top = reinterpret_cast<void**>(stack_ + stack_bytes - made++ % 16 * 256);
  top[-2] = reinterpret_cast<void*>(&start);  // Below an empty return address, and above six empty registers.
  saved_ = static_cast<void*>(top - 8);
}

void Fiber::resume() {
  current = this;
  void* state = nullptr;
  announce(&state, stack_, stack_bytes);
  tare_switch_stacks(&caller.saved, saved_);
  arrive(state, nullptr, nullptr);
}

void Fiber::pause() {
  void* state = nullptr;
  announce(&state, caller.bottom, caller.bytes);
  tare_switch_stacks(&current->saved_, caller.saved);
  arrive(state, &caller.bottom, &caller.bytes);
}

void Fiber::start() {
  arrive(nullptr, &caller.bottom, &caller.bytes);
  current->body_();
  violation("a fiber returned");
}

}  // namespace tare::simulator
