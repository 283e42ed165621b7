#include "fused/op.h"

#include <algorithm>

#include "base/fail.h"

namespace tare {
namespace {

std::string describe(const Fused::Value& value) {
  return value.kind == Fused::Value::Kind::constant
             ? to_string(value.number)
             : text("{}{}", value.kind == Fused::Value::Kind::input ? "in" : "v", value.index);
}

}  // namespace

std::string Fused::settings() const {
  std::string all;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    all += text("{}v{} = {}(", i == 0 ? "" : "; ", i, step.function);
    for (const Value& value : step.operands)
      all += describe(value) + (&value == &step.operands.back() ? ")" : ", ");
    if (step.compute != float32) all += text(" in {}", step.compute);
    if (step.result != step.compute) all += text(" as {}", step.result);
    if (step.output >= 0) all += text(" to out{}", step.output);
    if (step.is_summed)
      all += text(" summed over {}x{}x{} / {}", sum->outer, sum->extent, sum->inner, sum->divisor);
  }
  return all;
}

bool Fused::may_overwrite(int input, int output) const {
  const auto store = std::ranges::find(steps, output, &Step::output);
  return store != steps.end() && std::none_of(store + 1, steps.end(), [&](const Step& step) {
           return std::ranges::any_of(step.operands, [&](const Value& v) {
             return v.kind == Fused::Value::Kind::input && v.index == input;
           });
         });
}

int Fused::live_steps() const {
  std::vector<bool> is_read(steps.size());
  int live = 0;
  int most = 0;
  for (std::size_t i = steps.size(); i-- > 0;) {
    live -= is_read[i] ? 1 : 0;
    for (const Value& value : steps[i].operands) {
      if (value.kind != Fused::Value::Kind::step || is_read[value.index]) continue;
      is_read[value.index] = true;
      most = std::max(most, ++live);
    }
  }
  return most;
}

}  // namespace tare
