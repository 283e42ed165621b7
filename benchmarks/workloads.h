// The same models, sizes and optimizers as in peers/, on one fixed random batch.
#pragma once

#include <tare/core/compile.h>
#include <tare/nn/trainer.h>
#include <algorithm>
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
  tare::PrecisionPolicy precision = tare::PrecisionPolicy::automatic;
  std::int64_t width = 100;  ///< Of the hidden layers, in percent of the workload's own.

  std::int64_t scaled(std::int64_t units) const { return std::max<std::int64_t>(units * width / 100, 1); }
};

struct Workload {
  std::string name;
  std::int64_t batch;  ///< The size that the peers use.
  Step (*build)(const Setting& setting);
  bool trains = true;
};

const std::vector<Workload>& workloads();
/// Seven with steps of tenths of a second on a CPU. Of the peers, only PyTorch has them.
const std::vector<Workload>& medium_workloads();
/// Three more, which can keep a GPU busy.
const std::vector<Workload>& large_workloads();
/// Of those of workloads() that train.
std::vector<std::string> training_names();
