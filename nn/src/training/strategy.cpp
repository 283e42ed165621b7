#include <tare/nn/strategy.h>

#include "runtime/scoped.h"
#include "training/replica.h"

namespace tare::nn {
namespace {

struct Running {
  const Replica* replica = nullptr;
  int replicas = 1;
};
thread_local Running running;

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

void Strategy::run(const Work& work) const {
  runner_->run([&](const Replica& replica) {
    const Scoped here(running, Running{&replica, replicas()});
    work(replica);
  });
}

const Replica* current_replica() { return running.replica; }
int replica_count() { return running.replicas; }

}  // namespace tare::nn
