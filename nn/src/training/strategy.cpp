#include <tare/nn/strategy.h>

namespace tare::nn {
namespace {

class OneReplica final : public Strategy::Runner, Replica {
 public:
  int replicas() const override { return 1; }
  void run(const Strategy::Work& work) override { work(*this); }

 private:
  int index() const override { return 0; }
  Device device() const override { return default_device(); }
  Tensor shard(const Tensor& whole) const override { return whole.to(device()); }
  void sum(const Tensors& /*tensors*/) const override {}
};

}  // namespace

Strategy::Strategy() : runner_(std::make_shared<OneReplica>()) {}

}  // namespace tare::nn
