// What the tests of the simulated cuDNN share.
#pragma once

#include <cudnn.h>

#include <cmath>
#include <functional>
#include <numeric>
#include <random>

#include "simulator/tests/fixture.h"

namespace tare::simulator {

template <class T>
class Cudnn : public Simulator {
 protected:
  void SetUp() override {
    Simulator::SetUp();
    ASSERT_OK(cudnnCreate(&handle));
    ASSERT_OK(cudnnSetStream(handle, stream));
  }

  struct Array {
    T* data = nullptr;
    std::size_t size = 0;

    std::size_t bytes() const { return size * sizeof(T); }
  };

  static Array blank(std::size_t size) { return {static_cast<T*>(bytes(size * sizeof(T))), size}; }

  Array noise(std::size_t size) {
    std::vector<T> values(size);
    for (T& value : values) value = static_cast<T>(std::uniform_real_distribution<>(-1, 1)(random_));
    const Array array = blank(size);
    put(array, values);
    return array;
  }

  void put(Array array, const std::vector<T>& values) const {
    ASSERT_OK(cudaMemcpyAsync(array.data, values.data(), array.bytes(), cudaMemcpyHostToDevice, stream));
    ASSERT_OK(cudaStreamSynchronize(stream));
  }

  std::vector<T> get(Array array) const {
    std::vector<T> values(array.size);
    EXPECT_EQ(cudaMemcpyAsync(values.data(), array.data, array.bytes(), cudaMemcpyDeviceToHost, stream),
              cudaSuccess);
    EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
    return values;
  }

  double dot(Array left, Array right) const {
    const std::vector<T> values = get(left);
    return std::inner_product(values.begin(), values.end(), get(right).begin(), 0.0);
  }

  /// Compares with central differences along a random direction.
  void expect_gradient(Array input, const std::vector<T>& gradient, const std::function<double()>& loss) {
    constexpr bool is_double = sizeof(T) == 8;
    constexpr T step = is_double ? 1e-6 : 1e-2;
    const std::vector<T> values = get(input), direction = get(noise(input.size));
    const auto loss_at = [&](T distance) {
      std::vector<T> moved = values;
      for (std::size_t i = 0; i < input.size; ++i) moved[i] += distance * direction[i];
      put(input, moved);
      return loss();
    };
    EXPECT_NEAR(std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0),
                (loss_at(step) - loss_at(-step)) / (2 * step), is_double ? 1e-7 : 1e-2);
    put(input, values);
  }

  cudnnHandle_t handle = nullptr;

 private:
  std::mt19937 random_;
};

}  // namespace tare::simulator
