// If and Loop. A condition that depends only on shapes is constant-folded, so the step can still be traced,
// with its loops unrolled.
#include <tare/ops/assemble.h>

#include "base/fail.h"
#include "ops/functions.h"

namespace tare::onnx {

Values run_if(const Call& call) {
  return call.run_body(call.number(0).as<bool>() ? "then_branch" : "else_branch", {});
}

Values run_loop(const Call& call) {
  if (call.inputs.size() < 2 || (!call.has(0) && !call.has(1)))
    fail<ValueError>("Loop: it has neither a count nor a condition");
  const std::int64_t most = call.has(0) ? call.whole_number(0) : INT64_MAX;
  // The body's inputs are the iteration number, the condition and the loop-carried values. Its outputs are
  // the condition, the loop-carried values, and then the scan outputs, which are stacked.
  Call round = call;
  if (!call.has(1)) round.inputs[1] = known_number(true, boolean);
  const std::size_t carried = call.inputs.size() - 2;
  std::vector<Tensors> collected(std::max(call.node.outputs.size(), carried) - carried);
  const std::vector<ValueInfo>& declared = call.node.find("body")->body->outputs;
  if (declared.size() < 1 + carried + collected.size())
    fail<ValueError>("Loop: its body has too few outputs");
  for (std::int64_t i = 0; i < most && (!call.has(1) || round.number(1).as<bool>()); ++i) {
    round.inputs[0] = known_number(i, int64);
    const Values results = call.run_body("body", round.inputs);
    std::copy_n(results.begin(), 1 + carried, round.inputs.begin() + 1);
    for (std::size_t k = 0; k < collected.size(); ++k)
      collected[k].push_back(on_device(results[1 + carried + k], call.device).plain());
  }
  Values outputs(round.inputs.begin() + 2, round.inputs.end());
  for (std::size_t k = 0; k < collected.size(); ++k) {
    const std::int64_t code = declared[1 + carried + k].code;
    outputs.emplace_back(collected[k].empty()
                             ? empty({0}, {dtype_of_code(code).value_or(float32), call.device})
                             : stack(collected[k]));
  }
  return outputs;
}

}  // namespace tare::onnx
