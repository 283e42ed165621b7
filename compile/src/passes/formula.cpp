#include "passes/formula.h"

#include <algorithm>
#include <map>

#include "dispatch/elementwise.h"
#include "fused/op.h"
#include "passes/access.h"

namespace tare {
namespace {

using Value = Fused::Value;

class Formula {
 public:
  void add(const Elementwise& op, const Instruction& member) {
    Fused::Step step{op.function, op.compute, op.result};
    auto input = member.inputs.begin();
    for (const std::optional<Scalar>& constant : op.constants) {
      if (constant) {
        step.operands.push_back({.number = *constant});
      } else if (input != member.inputs.end()) {
        step.operands.push_back(read(*input++, op.shape));
      }
    }
    Written& written = written_[member.outputs[0].buffer];
    written = {member.outputs[0], static_cast<int>(fused_.steps.size()), written.reads};
    fused_.steps.push_back(std::move(step));
    fused_.count = op.shape.elements();
  }

  void add(const Summation& sum, const Instruction& member) {
    const TensorSpec& terms = member.inputs[0].spec;
    const Value value = read(member.inputs[0], terms.shape);
    // Totals must be in the order of their steps, and each step can have only one total.
    const bool has_step = value.kind == Value::Kind::step && value.index > last_summed_;
    if (!has_step) fused_.steps.push_back({"Identity", compute_type(terms.dtype), terms.dtype, {value}});
    last_summed_ = has_step ? value.index : static_cast<int>(fused_.steps.size()) - 1;
    fused_.steps[last_summed_].is_summed = true;
    fused_.sum = sum;
    fused_.count = terms.shape.elements();
    totals_.push_back(member.outputs[0]);
  }

  bool has_room() const { return inputs_.size() <= Fused::most_operands; }

  std::optional<Instruction> finish(const Program& program, const Instruction& last,
                                    const std::vector<int>& reads) {
    std::vector<View> outputs;
    for (const auto& [buffer, written] : written_) {
      if (program.buffers[buffer].is_temporary() && !reads.empty() && written.reads == reads[buffer])
        continue;
      fused_.steps[written.step].output = static_cast<int>(outputs.size());
      outputs.push_back(written.view);
    }
    outputs.insert(outputs.end(), totals_.begin(), totals_.end());
    if (inputs_.size() + outputs.size() > Fused::most_operands ||
        fused_.live_steps() > Fused::most_live_steps) {
      return std::nullopt;
    }
    for (const View& view : outputs) fused_.outputs.push_back(view.spec);
    return Instruction{std::make_shared<Fused>(std::move(fused_)), last.device, inputs_, outputs, last.owner};
  }

 private:
  struct Written {
    View view = {};
    int step = 0;   ///< The last step that wrote the buffer.
    int reads = 0;  ///< Reads within the formula. If there are no others, the value is not stored.
  };

  Value read(const View& view, const Shape& shape) {
    if (const auto written = written_.find(view.buffer); written != written_.end()) {
      ++written->second.reads;
      return {Value::Kind::step, written->second.step};
    }
    const Access access(view, shape);
    const auto index = std::ranges::find(loads_, access) - loads_.begin();
    if (index == std::ssize(loads_)) {
      loads_.push_back(access);
      inputs_.push_back({view.buffer, broadcast_spec("fused", view.spec, shape)});
    }
    return {Value::Kind::input, static_cast<int>(index)};
  }

  Fused fused_;
  std::vector<View> inputs_;
  std::vector<Access> loads_;
  std::map<int, Written> written_;
  std::vector<View> totals_;
  int last_summed_ = -1;
};

}  // namespace

std::optional<Instruction> as_one_formula(const Program& program, std::span<const int> members,
                                          const std::vector<int>& reads) {
  Formula formula;
  for (const int index : members) {
    const Instruction& member = program.instructions[index];
    if (const auto* op = dynamic_cast<const Elementwise*>(member.op.get())) {
      formula.add(*op, member);
    } else {
      formula.add(*dynamic_cast<const MaySum&>(*member.op).summation(), member);
    }
    if (!formula.has_room()) return std::nullopt;
  }
  return formula.finish(program, program.instructions[members.back()], reads);
}

}  // namespace tare
