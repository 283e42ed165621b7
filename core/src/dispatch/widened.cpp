// Lets a kernel written for the three compute types serve all eight, on any device.
#include <array>

#include "base/fail.h"
#include "dispatch/elementwise.h"
#include "dispatch/registry.h"
#include "memory/heap.h"

namespace tare {
namespace {

bool is_narrow(const TensorSpec& spec, Widen widen) {
  const bool covered = widen == Widen::all || (widen == Widen::halves && is_floating(spec.dtype));
  return covered && spec.dtype != compute_type(spec.dtype);
}

class Widened final : public Kernel {
 public:
  Widened(Prepare prepare_inner, Widen which, const Op& op, const Signature& signature) {
    if (std::max(signature.inputs.size(), signature.outputs.size()) > most_operands) {
      fail<ValueError>("{}: a widened kernel takes at most {} inputs and as many outputs", op.name(),
                       most_operands);
    }
    Signature wide = signature;
    before_ = widen(which, signature.device, wide.inputs, Side::input);
    after_ = widen(which, signature.device, wide.outputs, Side::output);
    inner_ = prepare_inner(op, wide);
    inner_offset_ = workspace_bytes;
    workspace_bytes += inner_->workspace_bytes;
  }

  void run(const Launch& launch) const override {
    auto* workspace = static_cast<std::byte*>(launch.workspace);
    Pointers inputs = redirected(launch.inputs, before_, workspace);
    Pointers outputs = redirected(launch.outputs, after_, workspace);
    for (const Conversion& c : before_) c.run(launch.inputs[c.operand], inputs[c.operand], launch);
    Launch wide = launch;
    wide.inputs = std::span(inputs).first(launch.inputs.size());
    wide.outputs = std::span(outputs).first(launch.outputs.size());
    wide.workspace = workspace + inner_offset_;
    inner_->run(wide);
    for (const Conversion& c : after_) c.run(outputs[c.operand], launch.outputs[c.operand], launch);
  }

 private:
  static constexpr std::size_t most_operands = 16;
  using Pointers = std::array<void*, most_operands>;
  enum class Side : bool { input, output };

  struct Conversion {
    std::size_t operand;
    std::size_t offset;  // The offset of the wide copy in the workspace.
    std::shared_ptr<const Kernel> kernel;

    void run(void* from, void* to, const Launch& launch) const {
      kernel->run({.inputs = {&from, 1}, .outputs = {&to, 1}, .stream = launch.stream});
    }
  };

  /// Replaces each narrow spec with a wide one, and reserves room for the wide copy in the workspace.
  std::vector<Conversion> widen(Widen which, Device device, Specs& specs, Side side) {
    std::vector<Conversion> conversions;
    for (std::size_t i = 0; i < specs.size(); ++i) {
      if (!is_narrow(specs[i], which)) continue;
      const TensorSpec narrow = specs[i];
      specs[i] = TensorSpec::dense(narrow.shape, compute_type(narrow.dtype));
      if (narrow.bytes() == 0) continue;
      const TensorSpec& from = side == Side::input ? narrow : specs[i];
      const TensorSpec& to = side == Side::input ? specs[i] : narrow;
      const Elementwise cast("to", "Identity", narrow.dtype, to.shape, to.dtype);
      conversions.push_back({i, workspace_bytes, prepare(cast, {device, {from}, {to}})});
      workspace_bytes += round_up(specs[i].bytes());
    }
    return conversions;
  }

  static Pointers redirected(std::span<void* const> operands, const std::vector<Conversion>& conversions,
                             std::byte* workspace) {
    Pointers pointers{};
    std::ranges::copy(operands, pointers.begin());
    for (const Conversion& c : conversions) pointers[c.operand] = workspace + c.offset;
    return pointers;
  }

  std::vector<Conversion> before_, after_;
  std::unique_ptr<Kernel> inner_;
  std::size_t inner_offset_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> prepare_widened(Prepare prepare, Widen widen, const Op& op,
                                        const Signature& signature) {
  const auto narrow = [&](const TensorSpec& spec) { return is_narrow(spec, widen); };
  if (std::ranges::none_of(signature.inputs, narrow) && std::ranges::none_of(signature.outputs, narrow)) {
    return prepare(op, signature);
  }
  return std::make_unique<Widened>(prepare, widen, op, signature);
}

}  // namespace tare
