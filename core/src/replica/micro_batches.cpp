#include "replica/micro_batches.h"

#include <cmath>

#include "dispatch/mode.h"
#include "runtime/fail.h"
#include "tensor/elementwise.h"
#include "tensor/impl.h"

namespace tare {
namespace {

[[noreturn]] void cannot_split(std::string_view why) {
  fail<ValueError>("splitting the batch would change the result: {}", why);
}

}  // namespace

void MicroBatches::refuse(std::string_view why) {
  if (active != nullptr) cannot_split(why);
}

void MicroBatches::refuse_statistics(std::string_view what) {
  if (active != nullptr && !active->may_split_statistics_)
    cannot_split(text("{} would see each micro-batch by itself; split_batch_norm accepts that", what));
}

void MicroBatches::refuse_departure() { cannot_split("the step does other things for fewer samples"); }

bool MicroBatches::next() {
  if (asked_ != answers_.size() || (traced_ != trace_.size() && shard().count > 0)) refuse_departure();
  asked_ = traced_ = 0;
  return ++index_ < count_;
}

Shard MicroBatches::shard() const {
  if (index_ < 0) return own_;
  const Shard part = Shard::of(own_.count, static_cast<int>(index_), static_cast<int>(count_));
  return {own_.first + part.first, part.count, own_.total};
}

void MicroBatches::note(std::string_view op, double number) {
  // Ops take other ways for no samples, and in an eager survey, which has no gradients.
  if (current_mode() != Mode::record || shard().count == 0) return;
  if (index_ < 0) trace_.emplace_back(op, number);
  if (traced_ == trace_.size() || trace_[traced_].first != op) refuse_departure();
  const double surveyed = trace_[traced_++].second;
  if (number != surveyed && !(std::isnan(number) && std::isnan(surveyed)))
    cannot_split(text("{} uses a number that depends on the count of samples", op));
}

void MicroBatches::note(const Op& op, const Tensors& inputs, const Tensors& outputs) {
  const auto is_lasting = [](const Tensor& x) { return TensorImpl::of(x).storage->is_lasting(); };
  if (current_mode() == Mode::record && std::ranges::any_of(outputs, is_lasting))
    cannot_split(text("each micro-batch would repeat a write in place by {}", op.name()));
  const auto* elementwise = dynamic_cast<const Elementwise*>(&op);
  // Whether a copy is needed depends on strides, and so on the count.
  const bool is_copy = elementwise != nullptr && elementwise->function == "Identity" && !inputs.empty();
  if (!is_copy) note(op.name(), 0);
  if (elementwise != nullptr) {
    for (const std::optional<Scalar>& constant : elementwise->constants) {
      if (constant) note(op.name(), constant->as<double>());
    }
  } else if (inputs.empty()) {
    note(op.name(), static_cast<double>(outputs[0].elements()));
  }
}

}  // namespace tare
