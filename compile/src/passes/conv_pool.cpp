// The input gradient of max pooling is mostly zeros, because only the largest element of each window has a
// gradient. If that tensor feeds only a convolution's gradients and the sum for its bias, this pass makes
// them read the smaller gradient of the pooling's output instead. The full-size gradient is then never
// computed.
#include "host/parallel.h"
#include "passes/passes.h"
#include "passes/uses.h"
#include "pool/op.h"
#include "pool/pooled_gradient.h"
#include "reduce/op.h"

namespace tare {
namespace {

bool is_plain(const Slide& slide) {
  return slide.stride >= slide.taps && slide.before + slide.after == 0 && slide.dilation == 1;
}

bool is_worth_it(const PoolGradient& op) {
  const auto& [batch, channels, rows, columns] = op.window;
  const std::int64_t taps = rows.taps * columns.taps;
  return op.pooling == Pooling::max && is_plain(rows) && is_plain(columns) && taps >= 4 &&
         taps <= PooledGradient::most_pool_taps && batch >= thread_count();
}

/// Returns a replacement for `reader` that does not need the output of `spread`, the pooling's backward op.
std::optional<Instruction> from_pooled(Instruction reader, const Instruction& spread) {
  // Larger filters would be reloaded from memory for each block.
  constexpr std::int64_t most_weights = 1 << 19;
  const Window& pool = static_cast<const PoolGradient&>(*spread.op).window;
  const View& pooled = spread.inputs[0];
  if (const auto* sum = dynamic_cast<const Reduce*>(reader.op.get())) {
    if (sum->kind != Reduce::Kind::sum || sum->folded.outer != 1 || sum->folded.inner != pool.channels)
      return std::nullopt;
    const Folded fewer{1, pooled.spec.shape.elements() / pool.channels, pool.channels};
    reader.op = std::make_shared<Reduce>(sum->kind, fewer, sum->result);
    reader.inputs = {pooled};
    return reader;
  }
  const auto* convolution = dynamic_cast<const Convolution*>(reader.op.get());
  if (convolution == nullptr || convolution->pass == Convolution::Pass::forward) return std::nullopt;
  const Window& window = convolution->window;
  const auto op = std::make_shared<PooledGradient>(*convolution, pool);
  const std::size_t dy = op->is_of_filters() ? 1 : 0;
  if (reader.inputs[1 - dy].buffer == spread.outputs[0].buffer ||
      window.output_shape(convolution->filters) != pool.input_shape() || convolution->groups > 1 ||
      window.rows.dilation * window.columns.dilation > 1 ||
      convolution->filter_shape().elements() > most_weights ||
      workspace_of(*op) > spread.outputs[0].spec.bytes()) {
    return std::nullopt;
  }
  reader.op = op;
  reader.inputs[dy] = pooled;
  reader.inputs.push_back(spread.inputs[1]);
  return reader;
}

bool bypass(const Instruction& spread, const Uses& uses) {
  const auto* op = dynamic_cast<const PoolGradient*>(spread.op.get());
  if (op == nullptr || !spread.device.is_cpu() || spread.outputs[0].spec.dtype != float32 ||
      !is_worth_it(*op))
    return false;
  bool is_sound = true;
  spread.for_each_view([&](const View& view) { is_sound = is_sound && uses.is_whole(view); });
  if (!is_sound) return false;

  const View& dy = spread.outputs[0];
  std::vector<Instruction> replacements;
  for (const Instruction* reader : uses.readers(dy)) {
    const auto is_a_part = [&](const View& view) { return view.buffer == dy.buffer && !uses.is_whole(view); };
    std::optional<Instruction> replacement = from_pooled(*reader, spread);
    if (!replacement || std::ranges::any_of(reader->inputs, is_a_part)) return false;
    replacements.push_back(std::move(*replacement));
  }
  for (std::size_t i = 0; i < replacements.size(); ++i) *uses.readers(dy)[i] = std::move(replacements[i]);
  return true;
}

}  // namespace

void use_pooled_gradients(Program& program) {
  const Uses uses(program);
  for (Instruction& instruction : program.instructions) {
    if (bypass(instruction, uses)) instruction.op = nullptr;
  }
  program.erase_dropped();
}

}  // namespace tare
