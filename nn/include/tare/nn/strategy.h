// Where a training step runs. Trainer is written against this; the default is one replica on the default
// device.
#pragma once

#include <tare/core/tensor.h>

#include <functional>
#include <memory>

namespace tare::nn {

/// One participant in a step.
class Replica {
 public:
  virtual ~Replica() = default;
  virtual int index() const = 0;
  virtual Device device() const = 0;
  /// This replica's samples of a whole batch, on its device.
  virtual Tensor shard(const Tensor& whole) const = 0;
  /// Replaces each tensor with its sum over all replicas.
  virtual void sum(const Tensors& tensors) const = 0;
};

class Strategy {
 public:
  using Work = std::function<void(const Replica&)>;

  class Runner {
   public:
    virtual ~Runner() = default;
    virtual int replicas() const = 0;
    virtual void run(const Work& work) = 0;
  };

  Strategy();
  explicit Strategy(std::shared_ptr<Runner> runner) : runner_(std::move(runner)) {}

  int replicas() const { return runner_->replicas(); }
  /// Calls `work` once for each replica, and returns when all are done.
  void run(const Work& work) const;

 private:
  std::shared_ptr<Runner> runner_;
};

}  // namespace tare::nn
