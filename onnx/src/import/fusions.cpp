// Exporters decompose attention, norms and some activations into simpler ops. The patterns here replace those
// with Tare's fused ops. Shapes are known only at run time, so each replacement checks them then, and falls
// back on the original nodes if the shapes do not suit the fused op.
#include <tare/nn/functions.h>
#include <tare/ops/attention.h>
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include <cmath>
#include <numbers>

#include "dispatch/elementwise.h"
#include "import/pattern.h"
#include "model/omissions.h"
#include "normalize/normalize.h"

namespace tare::onnx {
namespace {

using Maybe = std::optional<Replacement>;

std::vector<int> slots_of(const Match& match, std::initializer_list<std::string_view> names) {
  std::vector<int> slots;
  for (const std::string_view name : names) slots.push_back(match[name]);
  return slots;
}

/// Matches `y * weight + bias`, `y * weight`, or just `y`.
Pattern scaled_and_shifted(const Pattern& y) {
  const Pattern scaled = y * initializer("weight");
  return (scaled + initializer("bias")) | scaled | y;
}

/// Returns an input as a vector with one number for each position along an axis of `x`. The vector is filled
/// with `otherwise` if the input is absent, and is undefined if the input does not broadcast along that axis
/// only.
Tensor along_axis(const Call& call, std::size_t input, const Value& x, int axis, double otherwise) {
  const std::int64_t extent = x.shape()[axis];
  const TensorOptions wide{compute_type(x.dtype()), x.stored().device()};
  if (!call.has(input)) return full({extent}, otherwise, wide);
  const Value& given = call.inputs[input];
  const int from_end = axis - x.rank();
  if (given.rank() > x.rank() || given.rank() < -from_end || given.shape()[from_end] != extent ||
      given.stored().elements() != extent)
    return {};
  return (given.rank() == 1 ? call.plain(input) : flatten(call.plain(input))).to(wide.dtype);
}

/// Returns the single axis that all the means in a match reduce, if there is one. GlobalAveragePool counts as
/// a mean over axis 2, which is right for an input with three axes.
std::optional<std::int64_t> axis_of_means(const Program& program, const Match& match) {
  std::optional<std::int64_t> axis;
  for (const Step* step : match.steps) {
    std::vector<double> axes{2};
    if (step->is_plain("ReduceMean")) {
      const Attribute *listed = step->node->find("axes"), *keeps = step->node->find("keepdims");
      axes = listed != nullptr ? std::vector<double>(listed->integer_list.begin(), listed->integer_list.end())
                               : program.numbers_in(step->input(1));
      if (axes.size() != 1 || !(std::abs(axes[0]) <= Shape::max_rank) ||
          (keeps != nullptr && keeps->integer_list[0] == 0))
        return std::nullopt;
    } else if (!step->is_plain("GlobalAveragePool")) {
      continue;
    }
    if (axis && *axis != static_cast<std::int64_t>(axes[0])) return std::nullopt;
    axis = static_cast<std::int64_t>(axes[0]);
  }
  return axis;
}

void fuse_layer_norms(Program& program, bool centres) {
  const auto mean = [](const Pattern& of) {
    return Pattern("ReduceMean", {of}) | Pattern("GlobalAveragePool", {of});
  };
  const auto square = [](const Pattern& of) { return Pattern("Pow", {of, 2}) | of * of; };
  const Pattern x = any_value("x"), centred = centres ? x - mean(x) : x;
  // Keras also subtracts the squared mean of the centred values, which is 0 apart from rounding.
  const Pattern corrected("Max", {mean(square(centred)) - square(mean(centred)), initializer("least")});
  const Pattern deviation(
      "Sqrt", {(centres ? mean(square(centred)) | corrected : mean(square(x))) + initializer("epsilon")});
  const Pattern factor = Pattern("Reciprocal", {deviation}) | 1 / deviation,
                by_keras = centred * (factor * initializer("weight"));
  const Pattern norm = (by_keras + initializer("bias")) | by_keras |
                       scaled_and_shifted(centred / deviation | centred * factor);
  rewrite(program, norm, [&](const Match& match) -> Maybe {
    const std::optional<std::int64_t> axis = axis_of_means(program, match);
    const std::vector<double> epsilon = program.numbers_in(match["epsilon"]);
    if (!axis || epsilon.size() != 1 || (!centres && match["bias"] >= 0)) return std::nullopt;
    if (match["least"] >= 0 && program.numbers_in(match["least"]) != std::vector{0.0}) return std::nullopt;
    const bool needs_three_axes = match.step("GlobalAveragePool") != nullptr;
    return Replacement{slots_of(match, {"x", "weight", "bias", "epsilon"}), [=](const Call& call) -> Values {
                         const Value input = call[0];
                         if (!is_floating(input.dtype()) || (needs_three_axes && input.rank() != 3) ||
                             call.inputs[3].rank() > input.rank())
                           return {};
                         const Tensor weight = along_axis(call, 1, input, input.axis(*axis), 1);
                         const Tensor bias =
                             centres ? along_axis(call, 2, input, input.axis(*axis), 0) : Tensor();
                         if (!weight.defined() || (centres && !bias.defined())) return {};
                         const Order order = input.order_ending_in(*axis);
                         return {{layer_norm(input.in_order(order), weight, bias, epsilon[0]), order}};
                       }};
  });
}

/// PyTorch writes GroupNorm as an InstanceNormalization of [batch, groups, the rest].
void fuse_group_norms(Program& program) {
  const Pattern grouped("Reshape", {any_value("x"), initializer("groups")});
  const Pattern normal("InstanceNormalization", {grouped, initializer("ones"), initializer("zeros")});
  rewrite(program, scaled_and_shifted(Pattern("Reshape", {normal, static_value("shape")})),
          [&](const Match& match) -> Maybe {
            const auto holds_only = [&](std::string_view name, double number) {
              const Value& constant = program.slots[match[name]].constant;
              return constant.defined() && std::ranges::count(constant.stored().to_vector<double>(),
                                                              number) == constant.stored().elements();
            };
            const std::vector<double> to = program.numbers_in(match["groups"]);
            if (to.size() != 3 || to[0] != 0 || !(to[1] >= 1 && to[1] < 1e9) || to[2] != -1 ||
                !holds_only("ones", 1) || !holds_only("zeros", 0))
              return std::nullopt;
            const Attribute* given = match.step("InstanceNormalization")->node->find("epsilon");
            const double epsilon = given != nullptr ? given->real_list[0] : 1e-5;
            const auto groups = static_cast<std::int64_t>(to[1]);
            return Replacement{
                slots_of(match, {"x", "weight", "bias", "shape"}), [=](const Call& call) -> Values {
                  const Value x = call[0];
                  if (x.rank() < 3 || !is_floating(x.dtype()) || x.shape()[1] % groups != 0 ||
                      !std::ranges::equal(call.integers(3), x.shape()))
                    return {};
                  const Tensor weight = along_axis(call, 1, x, 1, 1), bias = along_axis(call, 2, x, 1, 0);
                  if (!weight.defined() || !bias.defined()) return {};
                  const Order order = channels_last_order(x.rank());
                  return {{group_norm(x.in_order(order), groups, weight, bias, epsilon), order}};
                }};
          });
}

void fuse_activation(Program& program, const Pattern& pattern, const nn::Activation& activation) {
  rewrite(program, pattern, [&](const Match& match) -> Maybe {
    return Replacement{{match["x"]}, [activation](const Call& call) -> Values {
                         const Value x = call[0];
                         return x.rank() > 0 ? Values{x.with(activation(x.stored()))} : Values();
                       }};
  });
}

void fuse_activations(Program& program) {
  const Pattern x = any_value("x");
  const auto half_of_product = [&](const Pattern& gate) {
    return x * gate * 0.5 | x * (gate * 0.5) | x * 0.5 * gate;
  };
  const Pattern scaled = x / std::numbers::sqrt2 | x * (1 / std::numbers::sqrt2);
  const Pattern cubic = x + (Pattern("Pow", {x, 3}) | x * x * x) * 0.044715;
  fuse_activation(program, half_of_product(Pattern("Erf", {scaled}) + 1), nn::gelu);
  fuse_activation(program, half_of_product(Pattern("Tanh", {cubic * std::sqrt(2 / std::numbers::pi)}) + 1),
                  nn::gelu_tanh);
  fuse_activation(program, x * Pattern("Sigmoid", {x}), nn::silu);
}

/// Exporters write stochastic depth and Dropout2d as a random mask divided by the keep probability. Like
/// Dropout, these masks must apply only in training.
void fuse_random_masks(Program& program) {
  const Pattern draw =
      (Pattern("RandomUniformLike", {any_value("like")}) | Pattern("RandomUniform", std::vector<Pattern>()))
          .named("draw");
  const Pattern kept = static_value("kept"), divisor = static_value("divisor");
  const Pattern below("Less", {draw, Pattern("CastLike", {kept, draw}) | kept});
  const Pattern mask =
      Pattern("Cast", {below}) | Pattern("CastLike", {below}) | Pattern("Floor", {draw + kept});
  const Pattern x = any_value("x");
  rewrite(program, x * (mask / divisor) | x / divisor * mask | x * mask / divisor,
          [](const Match& match) -> Maybe {
            return Replacement{
                slots_of(match, {"x", "kept", "divisor"}), [](const Call& call) -> Values {
                  const auto is_number = [&](std::size_t i) {
                    return call.inputs[i].is_known() && call.inputs[i].stored().elements() == 1;
                  };
                  const bool drops =
                      is_number(1) && is_number(2) && std::abs(call.reals(1)[0] - call.reals(2)[0]) < 1e-3;
                  return drops && !nn::acts_as_in_training() ? Values{call.inputs[0]} : Values();
                }};
          });
}

/// To swap the last two axes of attention's keys, PyTorch reshapes to three axes, transposes and reshapes
/// back. Running those nodes would copy the keys twice.
void fuse_swaps(Program& program) {
  const Pattern stacked("Reshape", {any_value("x"), static_value("stacked")});
  rewrite(program, Pattern("Reshape", {Pattern("Transpose", {stacked}), static_value("shape")}),
          [](const Match& match) -> Maybe {
            const Attribute* permutation = match.step("Transpose")->node->find("perm");
            if (permutation == nullptr || permutation->integer_list != Integers{0, 2, 1}) return std::nullopt;
            return Replacement{slots_of(match, {"x", "stacked", "shape"}), [](const Call& call) -> Values {
                                 const Value x = call[0];
                                 const Shape s = x.shape();
                                 if (x.rank() != 4 || call.integers(1) != Integers{-1, s[2], s[3]} ||
                                     call.integers(2) != Integers{s[0], s[1], s[3], s[2]})
                                   return {};
                                 return {x.transposed({0, 1, 3, 2})};
                               }};
          });
}

/// Computes softmax(mask(query * keys * scale) + bias) * values. The mask replaces a score with `filler`
/// where `shown` is false or `hidden` is true.
struct FusedAttention {
  enum Input : std::uint8_t {
    query,
    keys,
    values,
    bias,
    shown,
    hidden,
    filler,
    ratio,
    divisor,
    first_factor
  };

  Values operator()(const Call& call) const {
    const Shape q = call.inputs[query].shape(), k = call.inputs[keys].shape(),
                v = call.inputs[values].shape();
    const int rank = q.rank();
    if (rank < 3 || rank > 4 || (axis != -1 && axis != rank - 1) || k.rank() != rank || v.rank() != rank)
      return {};
    const Shape batch = q.slice(0, rank - 2), scores = join(batch, {q[-2], k[-1]});
    if (k != join(batch, {q[-1], v[-2]}) || v.slice(0, rank - 2) != batch ||
        std::min({q[-1], v[-1], v[-2]}) == 0)
      return {};
    for (std::size_t i = bias; i < call.inputs.size(); ++i) {
      if (call.has(i) &&
          !(i < filler ? fits(call.inputs[i].shape(), scores) : is_number(call.inputs[i], rank)))
        return {};
    }
    const auto number = [&](std::size_t i, double otherwise) {
      return call.has(i) ? call.number(i).as<double>() : otherwise;
    };
    // A very negative filler gives its score no weight, so it is equivalent to Tare's mask.
    const double low = number(filler, -HUGE_VAL);
    if (!(low <= -1e9) || (!std::isinf(low) && call.has(bias)) || !is_floating(call.inputs[query].dtype()))
      return {};

    DotProductAttentionOptions options{.scale = 1 / number(divisor, 1)};
    for (std::size_t i = first_factor; i < call.inputs.size(); ++i) *options.scale *= number(i, 1);
    if (!std::isfinite(*options.scale)) return {};
    if (const double rate = number(ratio, usual_ratio); rate != 0 && nn::acts_as_in_training())
      options.dropout = rate;
    const auto with_heads = [&](std::size_t i) {
      return rank == 3 ? call[i].expanded_to(3).expanded(1) : call[i];
    };
    if (call.has(bias)) options.bias = with_heads(bias).plain();
    Tensor queries = with_heads(query).in_order({0, 2, 1, 3});
    if (call.has(filler)) {
      const Value given = with_heads(call.has(shown) ? shown : hidden).expanded_to(4);
      options.mask = call.has(shown) ? given.plain() : logical_not(given.plain());
    }
    if (!std::isinf(low)) {  // With a finite filler, a fully masked query has equal scores.
      const Tensor sees_any = any(options.mask, -1, {.keepdims = true});
      queries = where(swapaxes(sees_any, 1, 2), queries, 0);
      options.mask = logical_or(options.mask, logical_not(sees_any));
    }
    const Tensor y = dot_product_attention(queries, with_heads(keys).in_order({0, 3, 1, 2}),
                                           with_heads(values).in_order({0, 2, 1, 3}), options);
    return {rank == 3 ? Value(squeeze(y, 2)) : Value(y, {0, 2, 1, 3})};
  }

  static bool fits(const Shape& given, const Shape& scores) {
    bool all = given.rank() <= scores.rank();
    for (int i = -given.rank(); all && i < 0; ++i) all = given[i] == 1 || given[i] == scores[i];
    return all;
  }
  static bool is_number(const Value& x, int rank) {
    return x.is_known() && x.stored().elements() == 1 && x.rank() <= rank;
  }

  std::int64_t axis;
  double usual_ratio;  ///< The dropout rate to use if no input supplies it.
};

void fuse_attention(Program& program) {
  const auto scaled = [](const Pattern& x, std::string_view factor) { return x * static_value(factor) | x; };
  const Pattern product("MatMul",
                        {scaled(any_value("query"), "of query"), scaled(any_value("keys"), "of keys")});
  const Pattern scores = product / static_value("divisor") | scaled(product, "of scores"),
                filler = static_value("filler");
  const Pattern masked = Pattern("Where", {any_value("shown"), scores, filler}) |
                         Pattern("Where", {any_value("hidden"), filler, scores}) | scores;
  const Pattern weights = Pattern("Softmax", {(masked + any_value("bias")) | masked}).named("weights");
  const Pattern cleaned = Pattern("Where", {Pattern("IsNaN", {weights}), 0, weights}) | weights;
  rewrite(program, Pattern("MatMul", {Pattern("Dropout", {cleaned}) | cleaned, any_value("values")}),
          [&](const Match& match) -> Maybe {
            if (program.slots[match["keys"]].is_static && program.slots[match["values"]].is_static)
              return std::nullopt;  // These are two Dense layers with a softmax between them.
            std::vector<int> inputs =
                slots_of(match, {"query", "keys", "values", "bias", "shown", "hidden", "filler", "",
                                 "divisor", "of query", "of keys", "of scores"});
            const Attribute* axis = match.step("Softmax")->node->find("axis");
            FusedAttention attention{axis != nullptr           ? axis->integer_list[0]
                                     : program.file.opset < 13 ? 1
                                                               : -1,
                                     0};
            if (const Step* dropout = match.step("Dropout")) {
              if (dropout->input(2) >= 0 && !program.slots[dropout->input(2)].is_static) return std::nullopt;
              const Attribute* ratio = dropout->node->find("ratio");
              attention.usual_ratio = ratio != nullptr ? ratio->real_list[0] : 0.5;
              inputs[FusedAttention::ratio] = dropout->input(1);
            }
            return Replacement{inputs, attention};
          });
}

}  // namespace

void fuse(Program& program) {
  fuse_layer_norms(program, true);
  fuse_layer_norms(program, false);
  fuse_group_norms(program);
  fuse_activations(program);
  fuse_random_masks(program);
  fuse_swaps(program);
  fuse_attention(program);
}

}  // namespace tare::onnx
