#include <tare/core/autograd.h>

#include "memory/owner.h"
#include "pipeline/stage.h"
#include "program/recorder.h"
#include "runtime/fail.h"
#include "tensor/subview.h"

namespace tare::data {

/// The state of one loop over a data set.
class Pass {
 public:
  explicit Pass(Stage& stage) : extent_(stage.extent()), reader_(stage.open()) {}

  bool done() const { return position_ >= extent_.elements; }

  void advance() {
    ++position_;
    current_ = {};
  }

  const Batch& current() {
    if (done()) fail<IndexError>("the data set has no more elements: it holds {}", extent_.elements);
    if (current_.inputs.empty()) current_ = read();
    return current_;
  }

 private:
  Batch read() const {
    const NoGrad no_grad;
    const OwnerScope owner(memory::Kind::data);
    Batch batch = reader_({position_});
    // A sample on its own has no lengths, so it has no padding either.
    const auto only = [](const Tensor& x) {
      return x.lengths().defined() ? subview("data", x[0], {0, 0, x.lengths().item<std::int64_t>()}) : x[0];
    };
    return extent_.batched ? batch : map(batch, only);
  }

  Stage::Extent extent_;
  Reader reader_;
  std::int64_t position_ = 0;
  Batch current_;
};

const Batch& Dataset::Iterator::operator*() const { return pass_->current(); }
bool Dataset::Iterator::operator==(std::default_sentinel_t /*end*/) const { return pass_->done(); }

Dataset::Iterator& Dataset::Iterator::operator++() {
  pass_->advance();
  return *this;
}

Dataset::Dataset(std::shared_ptr<Stage> stage) : stage_(std::move(stage)) {}

std::int64_t Dataset::size() const { return stage_->extent().elements; }
std::int64_t Dataset::samples() const { return stage_->extent().samples; }
bool Dataset::is_batched() const { return stage_->extent().batched; }

Dataset::Iterator Dataset::begin() const {
  Recorder::refuse("iterates over a data set");
  Iterator iterator;
  iterator.pass_ = std::make_shared<Pass>(*stage_);
  return iterator;
}

}  // namespace tare::data
