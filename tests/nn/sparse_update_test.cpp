#include "autograd/rows.h"
#include "index/lookup.h"
#include "support/expect.h"
#include "tensor/impl.h"

namespace tare::test {
namespace {

void give_gradient(const Tensor& table, const Values& rows, const Tensor& entries) {
  TensorImpl::of(table).grad = sparse_gradient(entries, tensor(rows, int64));
}

/// The used rows must be updated like a small dense table of just those rows. The other rows must not change.
void expect_like_dense(const std::function<nn::Optimizer()>& make) {
  constexpr std::int64_t width = 131;
  const Values used{1, 4, 5};
  Values rows{5, -1, 1, 5};
  rows.insert(rows.end(), 150, 4);  // A run of several pieces.
  rows.insert(rows.end(), {-1, 5});
  const auto count = std::ssize(rows);

  const nn::Optimizer sparse = make(), dense = make();
  const Tensor start = random_normal({7, width}, {float64});
  const Tensor table = start.clone().set_requires_grad();
  const Tensor small = take(start, tensor(used, int64)).set_requires_grad();
  const auto recorded = compile([&] { sparse.step({table}); });
  for (int step = 0; step < 4; ++step) {
    // Eighths, so that their sums are exact in any order.
    const Tensor entries =
        round(random_normal({count, width}, {float64}) * 8) / 8 * (tensor(rows, {count, 1}) >= 0);
    give_gradient(table, rows, entries);
    step == 0 ? sparse.step({table}) : recorded();
    small.backward(matmul((tensor(used, {3, 1}) == tensor(rows)).to(float64), entries));
    dense.step({small});
  }
  const Tensor expected = scatter(start, tensor(used, {3, 1}, int64), small.detach(), 0);
  EXPECT_TRUE(near(values(table), values(expected), 4 * 4 * 0x1p-52));
}

TEST(SparseUpdate, EveryOptimizerMovesOnlyTheRowsUsed) {
  expect_like_dense([] { return nn::SGD({.clipvalue = 1}); });
  expect_like_dense([] { return nn::SGD({.momentum = 0.9, .nesterov = true, .global_clipnorm = 2}); });
  expect_like_dense([] { return nn::AdamW({.weight_decay = 0.5}); });
  expect_like_dense([] { return nn::RMSprop({.momentum = 0.5, .centered = true}); });
  expect_like_dense([] { return nn::Adagrad({.clipnorm = 2}); });
}

TEST(SparseUpdate, TheStateOfARowWaitsWhileItIsUnused) {
  const nn::SGD sgd({.learning_rate = 1, .momentum = 0.5});
  const Tensor table = zeros({2}, {.requires_grad = true});
  for (const Values& rows : {Values{0}, Values{1}, Values{}, Values{0}}) {
    give_gradient(table, rows, ones({std::ssize(rows)}));
    sgd.step({table});
  }
  EXPECT_EQ(values(table), (Values{-2.5, -1}));
}

TEST(SparseUpdate, ReplicasAreSummedBeforeClipping) {
  const nn::SGD sgd({.learning_rate = 1, .weight_decay = 0.5, .clipvalue = 5});
  set_default_device(Device::cpu());
  const Tensor table = ones({3, 1}, {.requires_grad = true}), dense = ones({2}, {.requires_grad = true});
  distributed::MirroredStrategy({.replicas = 2}).run([&](const nn::Replica& replica) {
    const Tensor rows = look_up_rows(table, tensor({2, 2, 0}, int64), {}, true);
    const Tensor factors = tensor({1, 2, 1}, {3, 1});
    replica.sum(sum(rows * factors) + sum(dense * tensor({1, 4}))).backward();
    sgd.step({table, dense});
  });
  EXPECT_EQ(values(table), (Values{0.5 - 2, 1, 0.5 - 5}));
  EXPECT_EQ(values(dense), (Values{0.5 - 2, 0.5 - 5}));
}

}  // namespace
}  // namespace tare::test
