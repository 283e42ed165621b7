#include <cmath>

#include "support/files.h"
#include "support/replicas.h"

namespace tare::test {
namespace {

nn::LSTM seeded_lstm(bool stateful) {
  set_seed(4);
  return nn::LSTM(3, {.num_layers = 2, .return_sequences = true, .dtype = float64, .stateful = stateful});
}

TEST(Stateful, PiecesGiveWhatTheWholeSequenceDoes) {
  const nn::LSTM plain = seeded_lstm(false), stateful = seeded_lstm(true);
  const Tensor x = random_normal({2, 6, 2}, {float64});
  const Tensors pieces = split(x, {1, 4}, 1);
  stateful.summary({7, 5, 2}, float64);
  EXPECT_TRUE(near(values(concat({stateful(pieces[0]), stateful(pieces[1]), stateful(pieces[2])}, 1)),
                   values(plain(x)), rounding));
  EXPECT_ERROR(stateful(slice(x, 0, {0, 1})), ShapeError, "state of 2 sequences", "reset_state()");
  stateful.reset_state();
  EXPECT_TRUE(near(values(stateful(slice(x, 0, {0, 1}))), values(plain(x)[0]), rounding));
  EXPECT_TRUE(stateful.buffers().empty());
  EXPECT_ERROR(nn::GRU(2, {.bidirectional = true, .stateful = true}), ValueError, "cannot be stateful");
}

class StatefulTraining : public testing::Test {
 protected:
  static nn::SGD sgd() { return nn::SGD({.learning_rate = 0.3}); }

  /// Truncated backpropagation through time, with the state carried by hand.
  Values expected() const {
    const nn::LSTM model = seeded_lstm(false);
    const nn::SGD optimizer = sgd();
    for (int epoch = 0; epoch < 2; ++epoch) {
      Tensor state;
      for (const data::Batch& batch : batches_) {
        const auto [y, next] = model.run(Tensor(batch.inputs).to(default_device()), state);
        nn::mse.mean(y, Tensor(batch.targets).to(default_device())).backward();
        optimizer.step(model);
        state = next.detach();
      }
    }
    return all_weights(model);
  }

  void expect_exact(const nn::TrainerOptions& options) const {
    const nn::LSTM model = seeded_lstm(true);
    nn::Trainer(model, sgd(), nn::mse, options).fit(batches_, {.epochs = 2, .callbacks = {reset_}});
    EXPECT_TRUE(near(all_weights(model), expected(), rounding));
  }

  const data::Dataset batches_ =
      data::from_tensors(host_normal({12, 4, 2}), host_normal({12, 4, 3})).batch(3);
  const nn::Callback reset_{.on_epoch_begin = [](nn::Fit& fit) { fit.model().reset_state(); }};
};

TEST_F(StatefulTraining, EqualsALoopThatCarriesTheState) {
  expect_exact({});
  expect_exact({.compile = {.execution = Execution::eager}});
  for (const int replicas : replica_counts({2, 4})) expect_exact({.strategy = mirrored(replicas)});
}

TEST_F(StatefulTraining, ResumesInTheMiddleOfASequence) {
  const Folder folder;
  const nn::Callback crash{.on_step_end = [](nn::Fit& fit) {
    if (fit.steps() == 3) throw ValueError("crash");
  }};
  nn::FitOptions options{
      .epochs = 2, .callbacks = {reset_, crash}, .checkpoints = {.folder = folder.path(), .every_steps = 2}};
  EXPECT_ERROR(nn::Trainer(seeded_lstm(true), sgd(), nn::mse).fit(batches_, options), ValueError, "crash");
  options.callbacks[1] = {};
  const nn::LSTM model = seeded_lstm(true);
  nn::Trainer(model, sgd(), nn::mse).fit(batches_, options);
  EXPECT_TRUE(near(all_weights(model), expected(), rounding));
}

TEST_F(StatefulTraining, PredictsBatchAfterBatchAndAFailedStepKeepsTheState) {
  const nn::LSTM model = seeded_lstm(true);
  const nn::Trainer trainer(model, sgd(), nn::mse);
  const Tensor x = host_normal({2, 4, 2}), first = trainer.predict(slice(x, 0, {0, 1}));
  EXPECT_ERROR(trainer.fit(x, host_normal({2, 4, 3})), ValueError, "stateful", "set shuffle to false");
  EXPECT_ERROR(trainer.fit(data::from_tensors(x, host_normal({2, 4, 3})).shuffle().batch(2)), ValueError,
               "stateful", "remove shuffle()");
  EXPECT_THROW(trainer.train_on_batch({host_normal({1, 4, 2}), host_normal({1, 4, 3}) * NAN}),
               NonFiniteError);
  const Tensor second = trainer.predict(slice(x, 0, {1, 2}));
  EXPECT_TRUE(near(values(concat({first, second})),
                   values(seeded_lstm(false)(reshape(x, {1, 8, 2}).to(default_device()))), rounding));
}

}  // namespace
}  // namespace tare::test
