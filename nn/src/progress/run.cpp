#include "progress/run.h"

#include "base/fail.h"
#include "pipeline/stage.h"

namespace tare::nn {

bool Run::take_over_from(const Run& unfinished) {
  const Request& old = unfinished.request;
  if (&data::Stage::of(old.data) != &data::Stage::of(request.data) || old.batch_size != request.batch_size ||
      old.steps_per_epoch != request.steps_per_epoch) {
    return false;
  }
  if (old.epochs == request.epochs && old.max_steps == request.max_steps) place = unfinished.place;
  place.epoch = unfinished.place.epoch;
  place.next = unfinished.place.next;
  place.next_callback = unfinished.place.next_callback;
  if (identity && unfinished.identity) {  // A restarted program makes the first of the two calls.
    identity->learning_rates = unfinished.identity->learning_rates;
    identity->loaded_checkpoint = unfinished.identity->loaded_checkpoint;
  }
  return true;
}

DataMark Run::mark() const {
  const data::Extent& extent = data::Stage::of(request.data).extent;
  return {{extent.samples.value_or(-1), request.batch_size.value_or(extent.batch_size),
           request.steps_per_epoch.value_or(-1)},
          random_state(request.data),
          request.validation ? random_state(*request.validation) : std::vector<std::int64_t>()};
}

bool Run::return_to(const DataMark& earlier) const {
  const std::vector<std::int64_t> extent = mark().extent;
  if (earlier.extent.empty() || earlier.extent[0] != extent[0]) return false;
  if (request.validation) restore_random_state(*request.validation, earlier.validation);
  return restore_random_state(request.data, earlier.training) && earlier.extent == extent;
}

void Feed::rewind(Place::Epoch& epoch, std::int64_t steps) {
  iterator_.reset();
  has_rewound_ = true;
  place_.steps -= std::min(steps, place_.steps);
  epoch.steps -= steps;
  const std::int64_t batch_size = data::Stage::of(batches_).extent.batch_size;
  if (epoch.samples / batch_size >= epoch.steps) epoch.samples = epoch.steps * batch_size;
  for (; !place_.next || place_.next->element < steps; epoch.passes.pop_back()) {
    steps -= place_.next.value_or(data::Position()).element;
    place_.next = epoch.passes.at(epoch.passes.size() - 1);
  }
  place_.next->element -= steps;
}

const Place::Epoch& Feed::open_epoch() {
  if (!place_.epoch) steps_.reset_scores(StepKind::train);
  const std::int64_t done = steps_.steps_done();
  Place::Epoch& epoch = place_.epoch ? *place_.epoch : place_.epoch.emplace(Place::Epoch{});
  // A GPU reports a fault only when the host next reads from it, and skips all steps until then.
  const std::int64_t skipped =
      std::clamp<std::int64_t>(std::exchange(epoch.steps_of_trainer, done) - done, 0, epoch.steps);
  if (skipped > 0) rewind(epoch, skipped);
  return epoch;
}

data::Dataset::Iterator Feed::reopen(const data::Position& position) {
  // Other loops over the same stages, such as validation, may have begun later epochs since this pass did.
  const std::vector<std::int64_t> counts = random_state(batches_);
  data::Dataset::Iterator iterator = batches_.begin(position);
  if (!std::exchange(has_rewound_, false)) restore_random_state(batches_, counts);
  return iterator;
}

const data::Batch* Feed::next_batch() {
  Place::Epoch& epoch = place_.epoch.value();
  while (length_ ? epoch.steps < *length_ : epoch.passes.empty()) {
    if (!iterator_) iterator_ = place_.next ? reopen(*place_.next) : batches_.begin();
    const data::Position position = place_.next.emplace(iterator_->position());
    if (const data::Batch* batch = stalls_.read(*iterator_)) return batch;
    if (position.element == 0) fail<ValueError>("fit: the data has no samples");
    epoch.passes.push_back(position);
    iterator_.reset();
    place_.next.reset();
  }
  return nullptr;
}

std::int64_t Feed::step(const data::Batch& batch) {
  const std::int64_t samples = steps_.run(StepKind::train, batch);
  Place::Epoch& epoch = place_.epoch.value();
  epoch.samples += samples;
  ++epoch.steps;
  ++epoch.steps_of_trainer;
  ++place_.steps;
  place_.next = (++iterator_.value()).position();
  return samples;
}

}  // namespace tare::nn
