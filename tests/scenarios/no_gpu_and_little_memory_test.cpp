#include <filesystem>

#include "support/expect.h"

namespace tare::test {
namespace {

std::ptrdiff_t threads_in_process() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(Scenario, ASmallCnnTrainsOnAllCoresInLittleMemoryAtBatchOneToo) {
  set_default_device(Device::cpu());
  memory::set_limit(256_MiB);  // Well inside a machine with 4 GB.
  set_thread_count(1);
  const Tensor labels = Tensor::from({0, 1, 0, 1, 1, 0, 0, 1});
  const Tensor images = random_normal({8, 200, 185, 3}) * 0.1 + reshape(labels - 0.5, {8, 1, 1, 1});

  const int cores = static_cast<int>(threads_in_process()) + 2;  // More than any earlier test started.
  set_thread_count(cores);
  for (const int batch : {1, 8}) {
    const nn::Sequential model{nn::Conv2D(8, 3, {.activation = nn::relu}),
                               nn::MaxPool2D(4),
                               nn::Conv2D(16, 3, {.activation = nn::relu}),
                               nn::MaxPool2D(4),
                               nn::Flatten(),
                               nn::Dense(2)};
    const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy, {.metrics = {nn::accuracy}});
    trainer.fit(images, labels, {.epochs = 8, .batch_size = batch, .max_steps = 16});
    EXPECT_GE(threads_in_process(), cores) << "threads start only when there is work for them";
    EXPECT_EQ(trainer.evaluate(images, labels)["accuracy"], 1);
  }
}

}  // namespace
}  // namespace tare::test
