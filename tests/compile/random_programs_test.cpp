// Random programs of views, broadcasts, casts and in-place writes must give bit-identical results when
// compiled and when run eagerly. The values stay small integers, so sums are exact in any order.
#include <random>

#include "support/environment.h"
#include "support/expect.h"

namespace tare::test {
namespace {

/// The same seed makes the same choices, which depend on shapes and types only.
class RandomProgram {
 public:
  RandomProgram(unsigned seed, Tensors start) : random_(seed), pool_(std::move(start)) {}

  Tensors run() {
    for (int steps = 5 + below(40); steps > 0; --steps) step();
    return {any(), pool_.back(), pool_[pool_.size() / 2]};
  }

 private:
  int below(std::int64_t limit) { return static_cast<int>(random_() % limit); }

  /// Picks a tensor, usually a recent one, so that chains of ops form.
  Tensor any() { return pool_[pool_.size() - 1 - below(below(3) == 0 ? std::ssize(pool_) : 2)]; }

  Tensor partner_of(const Tensor& x) {
    for (int tries = 0; tries < 8; ++tries) {
      const Tensor y = any();
      const auto fits = [&](int axis) { return y.shape()[axis] == 1 || y.shape()[axis] == x.shape()[axis]; };
      if (fits(0) && fits(1)) return y.to(x.dtype());
    }
    return slice(x, below(2), {0, 1});
  }

  static Tensor small(const Tensor& x) { return maximum(minimum(x, 9), -9); }

  Tensor view_of(const Tensor& x) {
    const int axis = below(2);
    switch (below(5)) {
      case 0: return transpose(x);
      case 1: return reshape(x, {x.shape()[1], x.shape()[0]});
      case 2: return slice(x, axis, {.step = -1});
      case 3: return slice(x, axis, {.start = below(x.shape()[axis])});
      default: return slice(x, axis, {.step = 2});
    }
  }

  void write_to(const Tensor& x) {
    const Tensor y = partner_of(x);
    switch (below(4)) {
      case 0: x.copy_from(y); break;
      case 1: x.fill(below(5)); break;
      case 2: x *= -1; break;
      default: (x += y).copy_from(small(x));
    }
  }

  Tensor compute(const Tensor& x) {
    constexpr DType types[] = {float32, float64, float16, bfloat16, int32, int64};
    const Tensor y = partner_of(x);
    switch (below(10)) {
      case 0: return small(x + y);
      case 1: return small(y * x);
      case 2: return small(below(4) - x - y);
      case 3: return where(x < y, x, -y);
      case 4: return (x > 0).to(x.dtype());
      case 5: return x.to(types[below(std::size(types))]);
      case 6: return small(sum(x, below(2), {.keepdims = true}));
      case 7: return small(matmul(x.to(float32), transpose(x).to(float32)));
      case 8: return x.shape()[0] > 20 ? abs(x) : concat({x, relu(x)});
      default: return x.clone();
    }
  }

  void step() {
    const Tensor x = any();
    const int choice = below(10);
    if (choice < 2) return write_to(x);
    pool_.push_back(choice < 4 ? view_of(x) : compute(x));
  }

  std::mt19937 random_;
  Tensors pool_;
};

Tensors start_for(unsigned seed) {
  set_seed(seed);
  // Either several tiles and a partial tile, or less than one tile.
  const std::int64_t size = seed % 3 == 0 ? 37 : 4;
  Tensors all;
  for (const Shape& shape : {Shape{size, size}, Shape{1, size}, Shape{size, size}})
    all.push_back(floor(random_uniform(shape) * 9) - 4);
  return all;
}

void compare(unsigned seed) {
  const Tensors eager = start_for(seed);
  const Tensors recorded = start_for(seed);
  // The last tensor is captured by the function instead of being passed as an argument.
  const auto compiled = compile(
      [&](const Tensor& a, const Tensor& b) { return RandomProgram(seed, {a, b, recorded[2]}).run(); });
  for (int call = 0; call < 3; ++call) {
    const Tensors expected = RandomProgram(seed, eager).run();
    const Tensors actual = compiled(recorded[0], recorded[1]);
    for (std::size_t i = 0; i < 3; ++i) {
      ASSERT_TRUE(near(values(actual[i]), values(expected[i]), 0)) << "result " << i << " of\n"
                                                                   << compiled.recordings().at(0).text;
      ASSERT_TRUE(near(values(recorded[i]), values(eager[i]), 0)) << "input " << i << " of\n"
                                                                  << compiled.recordings().at(0).text;
    }
  }
}

TEST(RandomPrograms, GiveTheSameBitsRecordedAsEagerly) {
  // A GPU gets fewer programs, because each program needs several kernels to be compiled.
  for (unsigned seed = 0; seed < (default_device().is_cpu() ? 3000 : 30) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    compare(seed);
  }
}

TEST(RandomPrograms, NoPassDependsOnAnother) {
  for (const char* pass : {"dead_code", "fuse", "in_place", "slots", "graphs"}) {
    const Variable off("TARE_DISABLE", pass);
    for (unsigned seed = 0; seed < (default_device().is_cpu() ? 200 : 3) && !HasFailure(); ++seed) {
      SCOPED_TRACE(std::string(pass) + " off, seed " + std::to_string(seed));
      compare(seed);
    }
  }
}

}  // namespace
}  // namespace tare::test
