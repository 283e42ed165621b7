// The CPU kernels for uniform random numbers and dropout.
#include "common/cpu.h"

#include <cstring>

#include "sampling/op.h"

namespace tare {
namespace {

constexpr std::int64_t blocks_at_once = 64;

/// Calls `use(blocks, skipped, first, count)` with the random bits for elements `first` to `first + count`.
/// The first `skipped` values in `blocks` belong to earlier elements.
template <class Use>
void for_random_blocks(const Draw& draw, std::int64_t elements, int per_block, Use use) {
  const std::uint64_t stream = draw.current_stream();
  const std::int64_t stretch = blocks_at_once * per_block;
  const std::int64_t lead = draw.first % per_block;
  parallel_for(ceil_div(lead + elements, stretch), 4 * stretch, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      const std::int64_t first_block = draw.first / per_block + i * blocks_at_once;
      RandomBlock blocks[blocks_at_once];
      for (std::int64_t b = 0; b < blocks_at_once; ++b) {
        const RandomBlock block = philox(draw.seed, stream, first_block + b);
        // Copying word by word lets the outer loop vectorise.
        for (int w = 0; w < 4; ++w) blocks[b].word[w] = block.word[w];
      }
      const std::int64_t skipped = i == 0 ? lead : 0;
      const std::int64_t start = i * stretch - lead + skipped;
      use(blocks, skipped, start, std::min(stretch - skipped, elements - start));
    }
  });
}

class UniformOnCpu final : public Kernel {
 public:
  UniformOnCpu(Uniform op, const Signature& /*signature*/) : op_(std::move(op)) {}

  void run(const Launch& launch) const override {
    with_real_type(op_.dtype, [&]<class T>(T) {
      constexpr int n = Uniform::per_block<T>;
      for_random_blocks(op_.draw(launch), op_.shape.elements(), n,
                        [&](const RandomBlock* blocks, auto skipped, auto first, auto count) {
                          T values[blocks_at_once * n];
                          for (int b = 0; b < blocks_at_once; ++b) {
                            for (int i = 0; i < n; ++i) values[b * n + i] = Uniform::value<T>(blocks[b], i);
                          }
                          std::copy_n(values + skipped, count, launch.out<T>() + first);
                        });
    });
  }

 private:
  Uniform op_;
};

class DropoutOnCpu final : public Kernel {
 public:
  DropoutOnCpu(Dropout op, const Signature& signature) : op_(std::move(op)), spec_(signature.inputs[0]) {}

  void run(const Launch& launch) const override {
    with_real_type(spec_.dtype, [&]<class T>(T) {
      const auto drop = [&, threshold = op_.threshold(), scale = static_cast<T>(op_.scale())](
                            const RandomBlock* blocks, std::int64_t skipped, std::int64_t first,
                            std::int64_t count) {
        std::uint32_t words[blocks_at_once * Dropout::per_block];
        std::memcpy(words, blocks, sizeof(words));
        const T* x = launch.in<T>(0) + first;
        T* y = launch.out<T>() + first;
        for (std::int64_t i = 0; i < count; ++i) {
          const T kept = x[i] * scale;
          y[i] = words[skipped + i] >= threshold ? kept : T{};
        }
      };
      for_random_blocks(op_.draw(launch), spec_.shape.elements(), Dropout::per_block, drop);
    });
  }

 private:
  Dropout op_;
  TensorSpec spec_;
};

const KernelFor<Uniform, UniformOnCpu> uniform_registration(DeviceType::cpu);
const KernelFor<Dropout, DropoutOnCpu> dropout_registration(DeviceType::cpu, {.widen = Widen::halves});

}  // namespace
}  // namespace tare
