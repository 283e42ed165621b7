// For test_job_failures.py: the last rank's simulated GPU hangs after a step, while every host keeps running.
#include <tare/tare.h>

#include "simulator/control.h"

using namespace tare;

int main() {
  const distributed::MultiWorkerMirroredStrategy strategy({.timeout = std::chrono::seconds(2)});
  const nn::Trainer trainer(nn::Dense(1), nn::SGD(), nn::mse, {.strategy = strategy});
  const data::Batch batch{ones({4, 2}, {.device = Device::cpu()}), ones({4, 1}, {.device = Device::cpu()})};
  trainer.train_on_batch(batch);
  if (strategy.rank() == strategy.replicas() - 1) simulator::stall(default_device().index);
  trainer.train_on_batch(batch);
}
