// This file replaces operator new for its program, to count calls.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

#include "runtime/scoped.h"
#include "support/expect.h"
#include "tensor/copy.h"

namespace tare::test {
namespace {

thread_local bool is_counting = false;
thread_local int heap_allocations = 0;

TEST(Replay, TakesNothingFromTheAllocatorOrTheHeap) {
  if (!default_device().is_cpu()) GTEST_SKIP() << "NVIDIA's libraries, and their simulation, use the heap";
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer has its own operator new";
#endif
  const Scoped plain(poison_new_tensors(), false);
  set_thread_count(1);
  const nn::Sequential model{nn::Conv2D(8, 3, {.activation = nn::relu}), nn::MaxPool2D(2), nn::Flatten(),
                             nn::Dropout(0.5), nn::Dense(3)};
  const nn::Adam adam;
  const nn::Training training;
  const auto step = compile([&](const Tensor& x, const Tensor& y) {
    mean(cross_entropy(model(x), y)).backward();
    adam.step(model);
  });
  const Tensor images = random_normal({2, 8, 8, 1});
  const Tensor labels = Tensor::from({0, 2});
  const auto count_for_a_step = [&] {
    const Scoped on(is_counting, true);
    heap_allocations = 0;
    step(images, labels);
    return heap_allocations;
  };
  EXPECT_GT(count_for_a_step(), 0) << "recording does allocate";
  const std::size_t blocks = memory::stats().allocations;
  EXPECT_EQ(count_for_a_step(), 0);
  EXPECT_EQ(memory::stats().allocations, blocks);
}

}  // namespace
}  // namespace tare::test

#ifndef __SANITIZE_ADDRESS__
[[gnu::noinline]] void* operator new(std::size_t bytes) {
  Dl_info caller{};
  if (tare::test::is_counting && dladdr(__builtin_return_address(0), &caller) != 0 &&
      std::strstr(caller.dli_fname, "libtare") != nullptr) {
    ++tare::test::heap_allocations;
  }
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
#endif
