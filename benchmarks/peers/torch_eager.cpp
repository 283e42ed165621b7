// The eager part of ../kernels.cpp, on libtorch. compare_overheads.py builds it.
#include <ATen/ATen.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

int main() {
  using Clock = std::chrono::steady_clock;
  constexpr int ops = 300;
  const at::Tensor x = at::randn({4, 4}).requires_grad_(), w = at::randn({4, 4}).requires_grad_();
  std::vector<double> times;
  for (const auto end = Clock::now() + std::chrono::seconds(1); Clock::now() < end;) {
    const auto start = Clock::now();
    {
      at::Tensor y = x;
      for (int i = 0; i < ops / 3; ++i) y = at::tanh(y * w + x);
      y.sum().backward();
    }
    times.push_back(std::chrono::duration<double, std::micro>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  std::printf("{\"value\": %f}\n", times[times.size() / 2] / ops);
}
