// Fuses element-wise ops and sums. The pass walks through the instructions and collects them into groups, and
// each group runs at the position of its last member. An instruction joins an open group if it touches the
// group's buffers with the same Access. If it touches them in any other way, it closes the group. So open
// groups never depend on one another, and a member never moves past an instruction that it conflicts with.
//
// On the CPU a group may contain several sums over the same axis, as BatchNorm's gradient does. On a GPU a
// sum closes its group. Any other op closes all groups, because moving element-wise work past a matmul would
// keep that work's inputs alive for longer.
#include <algorithm>

#include "dispatch/elementwise.h"
#include "fused/op.h"
#include "passes/access.h"
#include "passes/formula.h"
#include "passes/passes.h"

namespace tare {
namespace {

std::optional<Summation> summation_of(const Instruction& instruction) {
  const auto* op = dynamic_cast<const MaySum*>(instruction.op.get());
  if (op == nullptr) return std::nullopt;
  const TensorSpec& terms = instruction.inputs[0].spec;
  return terms.shape.elements() > 0 && is_floating(terms.dtype) ? op->summation() : std::nullopt;
}

/// Assigns instructions to groups by union-find. A group is identified by the index of its last member.
class Grouping {
 public:
  explicit Grouping(const Program& program) : touches_(program.buffers.size()) {
    for (const Instruction& instruction : program.instructions) {
      const int self = static_cast<int>(nodes_.size());
      nodes_.push_back({self});
      if (const auto* op = dynamic_cast<const Elementwise*>(instruction.op.get())) {
        add(self, instruction, op->shape);
      } else if (const auto sum = summation_of(instruction)) {
        nodes_[self].sum = sum;
        add(self, instruction, instruction.inputs[0].spec.shape);
        nodes_[self].is_open = instruction.device.is_cpu();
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
    std::optional<Summation> sum = {};  ///< The summation that all sums in the group share.
  };
  struct Touch {
    int member;
    std::optional<Access> access;  ///< Absent for a sum's output, which is complete only after the group.
  };
  struct Touches {
    std::optional<Touch> write;
    std::vector<Touch> reads;  ///< The reads since the last write.
  };

  void add(int self, const Instruction& instruction, const Shape& shape) {
    const View& result = instruction.outputs[0];
    const auto output = nodes_[self].sum ? std::nullopt : std::optional(Access(result, shape));
    for (const View& view : instruction.inputs) meet(view.buffer, Access(view, shape), false);
    meet(result.buffer, output, true);
    join_met(self);
    for (const View& view : instruction.inputs)
      touches_[view.buffer].reads.push_back({self, Access(view, shape)});
    touches_[result.buffer] = {Touch{self, output}, {}};
  }

  void meet(int buffer, const std::optional<Access>& access, bool writes) {
    const auto compare = [&](const Touch& earlier) {
      const int group = group_of(earlier.member);
      if (access && earlier.access == access) {
        met_.push_back(group);
      } else {
        nodes_[group].is_open = false;
      }
    };
    const Touches& touches = touches_[buffer];
    if (touches.write) compare(*touches.write);
    if (writes) std::ranges::for_each(touches.reads, compare);
  }

  void join_met(int self) {
    for (const int group : met_) {
      Node &met = nodes_[group], &own = nodes_[self];
      if (met.sum && own.sum && met.sum != own.sum) met.is_open = false;
      if (group < first_open_ || !met.is_open) continue;
      met.next = self;
      if (met.sum) own.sum = met.sum;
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
