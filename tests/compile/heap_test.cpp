// This file replaces operator new for its program, to count calls.
#include <dlfcn.h>

#include <cstdlib>

#include "base/scoped.h"
#include "support/expect.h"
#include "tensor/impl.h"

namespace tare::test {
namespace {

thread_local bool is_counting = false;
thread_local int heap_allocations = 0;

TEST(CompiledStep, ItsKernelsTakeNothingFromTheAllocatorOrTheHeap) {
  if (!default_device().is_cpu()) GTEST_SKIP() << "NVIDIA's libraries, and their simulation, use the heap";
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer has its own operator new";
#endif
  const Scoped plain(poison_new_tensors(), false);
  set_thread_count(1);
  // Binding the arguments allocates, but the number of allocations must not depend on the number of kernels.
  const auto heap_calls_of = [](const nn::Sequential& model) {
    const nn::Adam adam;
    const nn::Training training;
    const auto step = compile(
        [&](const Tensor& x, const Tensor& y) {
          mean(cross_entropy(model(x), y)).backward();
          adam.step(model);
        },
        {.trace_once = true});
    const Tensor images = random_normal({2, 8, 8, 1}), labels = Tensor::from({0, 2});
    step(images, labels);
    const std::size_t blocks = memory::stats().allocations;
    const Scoped on(is_counting, true);
    heap_allocations = 0;
    step(images, labels);
    EXPECT_EQ(memory::stats().allocations, blocks);
    return heap_allocations;
  };
  const int least = heap_calls_of({nn::Flatten(), nn::Dense(3)});
  EXPECT_GT(least, 0) << "it counts";
  EXPECT_EQ(heap_calls_of({nn::Conv2D(8, 3, {.activation = nn::relu}), nn::MaxPool2D(2), nn::Flatten(),
                           nn::Dropout(0.5), nn::Dense(3)}),
            least);
}

}  // namespace
}  // namespace tare::test

#ifndef __SANITIZE_ADDRESS__
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  // Count only Tare's calls. Tare is linked into this executable, and the libraries that it calls are not.
  Dl_info caller{}, own{};
  if (tare::test::is_counting && dladdr(__builtin_return_address(0), &caller) != 0 &&
      dladdr(reinterpret_cast<void*>(&tare::thread_count), &own) != 0 && caller.dli_fbase == own.dli_fbase) {
    ++tare::test::heap_allocations;
  }
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
#endif
