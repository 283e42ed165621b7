// Groups grow as the instructions go by, and each ends up in the place of its last member. An instruction
// joins the groups whose buffers it touches element for element as they do, and closes those that it meets in
// any other way. So open groups never depend on one another, and a member never moves past something that it
// conflicts with.
//
// Any other op closes all groups. Moving work past a matmul would keep its inputs alive for longer.
#include <algorithm>

#include "dispatch/elementwise.h"
#include "fused/op.h"
#include "passes/access.h"
#include "passes/formula.h"
#include "passes/passes.h"

namespace tare {
namespace {

bool can_close_a_group(const Instruction& instruction) {
  const auto* op = dynamic_cast<const MaySum*>(instruction.op.get());
  if (op == nullptr || !op->summation()) return false;
  const TensorSpec& terms = instruction.inputs[0].spec;
  // The CPU's fused sums do not take the 16-bit types.
  return terms.shape.elements() > 0 && is_floating(terms.dtype) &&
         (terms.dtype == compute_type(terms.dtype) || !instruction.device.is_cpu());
}

/// A group is named by its last member.
class Grouping {
 public:
  explicit Grouping(const Program& program) : touches_(program.buffers.size()) {
    for (const Instruction& instruction : program.instructions) {
      const int self = static_cast<int>(nodes_.size());
      nodes_.push_back({self});
      if (const auto* op = dynamic_cast<const Elementwise*>(instruction.op.get())) {
        add(self, instruction, op->shape);
      } else if (can_close_a_group(instruction)) {
        meet(Access(instruction.inputs[0], instruction.inputs[0].spec.shape), false);
        join_met(self);
        nodes_[self].is_open = false;
      } else {
        first_open_ = self + 1;
      }
    }
  }

  int group_of(int member) {
    while (nodes_[member].next != member) member = nodes_[member].next = nodes_[nodes_[member].next].next;
    return member;
  }

 private:
  struct Node {
    int next;  ///< A later member of the same group, or itself.
    bool is_open = true;
  };
  struct Touch {
    int member;
    Access access;
  };
  struct Touches {
    std::optional<Touch> write;
    std::vector<Touch> reads;  ///< Since that write.
  };

  void add(int self, const Instruction& instruction, const Shape& shape) {
    const Access output(instruction.outputs[0], shape);
    for (const View& view : instruction.inputs) meet(Access(view, shape), false);
    meet(output, true);
    join_met(self);
    for (const View& view : instruction.inputs)
      touches_[view.buffer].reads.push_back({self, Access(view, shape)});
    touches_[output.buffer] = {Touch{self, output}, {}};
  }

  void meet(const Access& access, bool writes) {
    const auto compare = [&](const Touch& earlier) {
      const int group = group_of(earlier.member);
      if (earlier.access == access) {
        met_.push_back(group);
      } else {
        nodes_[group].is_open = false;
      }
    };
    const Touches& touches = touches_[access.buffer];
    if (touches.write) compare(*touches.write);
    if (writes) std::ranges::for_each(touches.reads, compare);
  }

  void join_met(int self) {
    for (const int group : met_) {
      if (group >= first_open_ && nodes_[group].is_open) nodes_[group].next = self;
    }
    met_.clear();
  }

  std::vector<Node> nodes_;
  std::vector<Touches> touches_;
  std::vector<int> met_;
  int first_open_ = 0;
};

void emit(const Program& program, std::span<const int> members, const std::vector<int>& reads,
          std::vector<Instruction>& out) {
  if (members.size() == 1) {
    out.push_back(program.instructions[members[0]]);
  } else if (auto fused = as_one_formula(program, members, reads)) {
    if (!fused->outputs.empty()) out.push_back(std::move(*fused));
  } else {
    emit(program, members.first(members.size() / 2), reads, out);
    emit(program, members.subspan(members.size() / 2), reads, out);
  }
}

}  // namespace

void fuse(Program& program) {
  Grouping grouping(program);
  std::vector<std::vector<int>> groups(program.instructions.size());
  std::vector<int> reads(program.buffers.size());
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    groups[grouping.group_of(i)].push_back(i);
    for (const View& view : program.instructions[i].inputs) ++reads[view.buffer];
  }
  std::vector<Instruction> fused;
  for (const std::vector<int>& members : groups) {
    if (!members.empty()) emit(program, members, reads, fused);
  }
  program.instructions = std::move(fused);
}

}  // namespace tare
