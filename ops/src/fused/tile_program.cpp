#include "fused/tile_program.h"

#include <algorithm>
#include <bit>
#include <map>

#include "common/checks.h"
#include "dispatch/elementwise.h"

namespace tare {
namespace {

using Value = Fused::Value;

constexpr std::int64_t longest_period = 3 * tile_size;

template <class Call, class Visit>
void for_each_operand(Call& call, Visit visit) {
  for (auto& slot : call.operands) visit(slot);
  for (auto& link : call.links) visit(link.other);
}

/// Translates the steps of a Fused op into tile calls, giving every result its own slot.
class Translation {
 public:
  Translation(const Fused& op, const Signature& signature, bool direct, TileProgram& program)
      : signature_(signature),
        direct_(direct),
        program_(program),
        slots_(static_cast<int>(signature.inputs.size() + signature.outputs.size())) {
    for (const Fused::Step& step : op.steps) {
      for (const Value& value : step.operands) {
        if (value.kind == Value::Kind::constant) constant(value.number, step.compute);
      }
    }
    program.first_tile = slots_;
    for (const Fused::Step& step : op.steps) add(step);
  }

  int slots() const { return slots_; }

 private:
  struct Held {
    int slot;
    DType dtype;
    DType rounded_to;  ///< The type of the step's result. The slot is not yet rounded to it.
  };

  bool is_direct(const TensorSpec& spec, DType dtype) const {
    return direct_ && spec.dtype == dtype && Walk::over(spec.shape, spec).is_contiguous();
  }

  int emit(TileCall call) {
    if (call.result < 0 && call.kind != TileCall::Kind::sum) call.result = slots_++;
    return program_.calls.emplace_back(std::move(call)).result;
  }

  void add(const Fused::Step& step) {
    TileCall call{.kind = TileCall::Kind::apply,
                  .compute = step.compute,
                  .name = step.function,
                  .function = tile_function(step.function, step.compute)};
    for (const Value& value : step.operands) call.operands.push_back(slot_of(value, step.compute));

    const TensorSpec* target = step.output >= 0 ? &signature_.outputs[step.output] : nullptr;
    const int target_slot = static_cast<int>(signature_.inputs.size()) + step.output;
    if (target != nullptr && is_direct(*target, step.compute)) call.result = target_slot;
    // The load and the store do the work of a cast, so it needs no call. The exception is a cast that reads
    // an input's own memory, which may be overwritten.
    const bool is_needless =
        step.function == "Identity" && call.result < 0 && call.operands[0] >= program_.first_tile;
    const int slot = is_needless ? call.operands[0] : emit(std::move(call));
    if (target != nullptr && slot != target_slot) {
      emit({TileCall::Kind::store,
            step.compute,
            {slot},
            target_slot,
            tile_store(step.result, step.compute),
            Walk::over(target->shape, *target)});
    }
    // A comparison gives 0 or 1, which no rounding changes.
    const bool is_exact = step.result == boolean && is_floating(step.compute) && step.function != "Identity";
    results_.push_back({slot, step.compute, is_exact ? step.compute : step.result});
    if (step.is_summed) {
      const DType wide = compute_type(step.result);
      const int terms = slot_of({Value::Kind::step, static_cast<int>(results_.size()) - 1}, wide);
      emit({.kind = TileCall::Kind::sum, .compute = wide, .operands = {terms}, .total = sums_++});
    }
  }

  int slot_of(const Value& value, DType compute) {
    if (value.kind == Value::Kind::constant) return constant(value.number, compute);
    const auto [known, is_new] = converted_.try_emplace({value.kind, value.index, compute}, 0);
    if (is_new)
      known->second = value.kind == Value::Kind::input ? load(value.index, compute)
                                                       : converted(results_[value.index], compute);
    return known->second;
  }

  int load(int input, DType compute) {
    const TensorSpec& spec = signature_.inputs[input];
    if (is_direct(spec, compute)) return input;
    const Walk walk = Walk::over(spec.shape, spec);
    const std::int64_t period = spec.shape.elements() / walk.extent[walk.rank - 1];
    const bool repeats = direct_ && walk.stride[walk.rank - 1] == 0 && period <= longest_period;
    return emit({TileCall::Kind::load,
                 compute,
                 {input},
                 -1,
                 tile_load(spec.dtype, compute),
                 walk,
                 repeats ? period : 0});
  }

  int converted(const Held& held, DType compute) {
    if (held.dtype == float32 && compute == float32 && size_of(held.rounded_to) == 2) {
      const int kind = *link_kind(held.rounded_to == bfloat16 ? "ToBFloat16" : "ToFloat16", float32, 0);
      return emit({.kind = TileCall::Kind::chain,
                   .compute = float32,
                   .operands = {held.slot},
                   .links = {{kind, -1}}});
    }
    const int slot = held.rounded_to == held.dtype ? held.slot
                                                   : emit({TileCall::Kind::narrow,
                                                           held.dtype,
                                                           {held.slot},
                                                           -1,
                                                           tile_store(held.rounded_to, held.dtype)});
    return held.rounded_to == compute
               ? slot
               : emit({TileCall::Kind::widen, compute, {slot}, -1, tile_load(held.rounded_to, compute)});
  }

  int constant(Scalar number, DType compute) {
    const auto bits =
        is_floating(compute) ? std::bit_cast<std::int64_t>(number.as<double>()) : number.as<std::int64_t>();
    const auto [known, is_new] = constants_.try_emplace({compute, bits}, slots_);
    if (!is_new) return known->second;
    Tile& tile = program_.constants.emplace_back();
    with_compute_type(
        compute, [&]<class T>(T) { std::fill_n(reinterpret_cast<T*>(&tile), tile_size, number.as<T>()); });
    return slots_++;
  }

  const Signature& signature_;
  bool direct_;
  TileProgram& program_;
  int slots_, sums_ = 0;
  std::vector<Held> results_;
  std::map<std::pair<DType, std::int64_t>, int> constants_;
  std::map<std::tuple<Value::Kind, int, DType>, int> converted_;
};

/// Returns `call` as a link that takes the running value as operand number `position`, if it can be one.
std::optional<Link> as_link(const TileCall& call, int position) {
  if (call.kind == TileCall::Kind::chain && call.links.size() == 1) return call.links[0];
  const auto kind =
      call.kind == TileCall::Kind::apply ? link_kind(call.name, call.compute, position) : std::nullopt;
  if (!kind) return std::nullopt;
  return Link{*kind, call.operands.size() > 1 ? call.operands[1 - position] : -1};
}

void form_chains(std::vector<TileCall>& calls, int first_tile, int slots) {
  std::vector<int> reads(slots);
  for (const TileCall& call : calls)
    for_each_operand(call, [&](int slot) {
      if (slot >= 0) ++reads[slot];
    });

  std::vector<TileCall> joined;
  for (TileCall& call : calls) {
    // A chain may be moved after later loads, because loads change nothing that it reads.
    const auto last = std::find_if(joined.rbegin(), joined.rend(),
                                   [](const TileCall& c) { return c.kind != TileCall::Kind::load; });
    std::optional<Link> link;
    if (last != joined.rend() && last->result >= first_tile && reads[last->result] == 1 &&
        (last->kind == TileCall::Kind::chain || as_link(*last, 0))) {
      const auto position = std::ranges::find(call.operands, last->result) - call.operands.begin();
      if (position < std::ssize(call.operands)) link = as_link(call, static_cast<int>(position));
    }
    if (link) {
      call.kind = TileCall::Kind::chain;
      call.links =
          last->kind == TileCall::Kind::chain ? std::move(last->links) : std::vector{*as_link(*last, 0)};
      call.links.push_back(*link);
      call.operands = {last->operands[0]};
      joined.erase(std::next(last).base());
    }
    joined.push_back(std::move(call));
  }
  calls = std::move(joined);
}

/// Renumbers the scratch slots so that they reuse tiles, and returns the number of tiles needed.
int share_tiles(std::vector<TileCall>& calls, int first_tile, int slots) {
  std::vector<std::size_t> last_use(slots);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    for_each_operand(calls[i], [&](int slot) {
      if (slot >= 0) last_use[slot] = i;
    });
    if (calls[i].result >= 0) last_use[calls[i].result] = i;
  }
  std::vector<int> tile_of(slots);
  std::vector<int> unused;
  std::vector<std::vector<int>> freed_after(calls.size());
  int tiles = 0;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    TileCall& call = calls[i];
    for_each_operand(call, [&](int& slot) { slot = slot >= first_tile ? tile_of[slot] : slot; });
    if (call.result >= first_tile) {
      if (unused.empty() || call.period > 0) unused.push_back(first_tile + tiles++);
      if (call.period > 0)
        tiles += static_cast<int>((call.period + tile_size - 1) * size_of(call.compute) / sizeof(Tile));
      if (call.period == 0) freed_after[last_use[call.result]].push_back(unused.back());
      call.result = tile_of[call.result] = unused.back();
      unused.pop_back();
    }
    unused.insert(unused.end(), freed_after[i].begin(), freed_after[i].end());
  }
  return tiles;
}

}  // namespace

TileProgram::TileProgram(const Fused& op, const Signature& signature, bool direct) {
  const int slots = Translation(op, signature, direct, *this).slots();
  form_chains(calls, first_tile, slots);
  tiles = share_tiles(calls, first_tile, slots);
}

}  // namespace tare
