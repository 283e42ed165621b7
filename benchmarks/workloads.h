// The same models, sizes and optimizers as in peers/, on one fixed random batch.
#pragma once

#include <tare/core/compile.h>
#include <tare/nn/trainer.h>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

struct Step {
  /// Runs one step to its end, and returns its loss.
  std::function<double()> run;
  std::function<std::vector<tare::RecordingInfo>()> recordings;
  std::function<tare::nn::Plan(const tare::nn::PlanOptions&)> plan = {};  ///< If it trains.
  std::optional<tare::nn::Layer> model = {};
};

struct Setting {
  std::int64_t batch;
  tare::nn::Strategy strategy = {};
  tare::Device batch_on = tare::default_device();
  tare::nn::MemoryOptions memory = {};
  bool check_finite = true;
};

struct Workload {
  std::string name;
  std::int64_t batch;  ///< The size that the peers use.
  Step (*build)(const Setting& setting);
  bool trains = true;
};

const std::vector<Workload>& workloads();
/// Of those that train.
std::vector<std::string> training_names();
