// Translates convolutions, pooling, matrix products, norms, recurrent layers and attention. Weights are
// written in the layouts of ONNX and PyTorch.
#include <tare/ops/assemble.h>
#include <tare/ops/resample.h>
#include <tare/ops/view.h>

#include <cmath>

#include "attention/op.h"
#include "conv/op.h"
#include "dispatch/elementwise.h"
#include "export/translation.h"
#include "normalize/op.h"
#include "pool/op.h"

namespace tare::onnx {
namespace {

DType wide_type(const Translation& t) { return compute_type(t.dtype(t.out())); }

/// Returns the window attributes of a convolution or pooling op. The padding may vary with the input's size
/// only if it follows Padding::same, which ONNX calls SAME_UPPER.
template <class TheOp>
std::vector<Attribute> window_attributes(const Translation& t, bool has_dilations) {
  const std::vector<Window> windows =
      t.in_each([](const Instruction& at) { return static_cast<const TheOp&>(*at.op).window; });
  const auto both = [&](std::int64_t Slide::* part) {
    std::vector<Integers> each;
    for (const Window& window : windows) each.push_back({window.rows.*part, window.columns.*part});
    return each;
  };
  std::vector attributes{attribute("kernel_shape", Translation::fixed(both(&Slide::taps))),
                         attribute("strides", Translation::fixed(both(&Slide::stride)))};
  if (has_dilations) attributes.push_back(attribute("dilations", Translation::fixed(both(&Slide::dilation))));
  const auto is_same = [](const Slide& s) {
    const std::int64_t total =
        std::max<std::int64_t>((s.input - 1) / s.stride * s.stride + s.taps - s.input, 0);
    return s.dilation == 1 && s.before == total / 2 && s.after == total - total / 2;
  };
  const bool varies = !is_fixed(both(&Slide::before)) || !is_fixed(both(&Slide::after));
  if (varies &&
      std::ranges::all_of(windows, [&](const Window& w) { return is_same(w.rows) && is_same(w.columns); })) {
    attributes.push_back(attribute("auto_pad", "SAME_UPPER"));
    return attributes;
  }
  const Integers before = Translation::fixed(both(&Slide::before)),
                 after = Translation::fixed(both(&Slide::after));
  attributes.push_back(attribute("pads", Integers{before[0], before[1], after[0], after[1]}));
  return attributes;
}

void translate_convolution(Translation& t) {
  const auto& op = static_cast<const Convolution&>(*t.instruction().op);
  const DType dtype = wide_type(t);
  const Tensor filters = t.dtype(t.in(1)) == dtype ? t.weights_in(t.in(1)) : Tensor();
  Names inputs{t.channels_first(t.in(0), 4, dtype),
               filters.defined() ? t.initializer(t.in(1), transpose(filters, {0, 3, 1, 2}))
                                 : t.channels_first(t.in(1), 4, dtype)};
  if (t.in(2) >= 0) inputs.push_back(t.plain(t.in(2), dtype));
  std::vector<Attribute> attributes = window_attributes<Convolution>(t, true);
  attributes.push_back(attribute("group", op.groups));
  const bool is_transposed = op.pass == Convolution::Pass::input_gradient;
  if (is_transposed) {
    attributes.push_back(attribute("output_padding", Translation::fixed(t.in_each([](const Instruction& at) {
                                     const Window& window = static_cast<const Convolution&>(*at.op).window;
                                     const auto extra = [](const Slide& s) {
                                       return s.before + s.input + s.after - 1 - (s.output - 1) * s.stride -
                                              (s.taps - 1) * s.dilation;
                                     };
                                     return Integers{extra(window.rows), extra(window.columns)};
                                   }))));
  }
  t.set(t.graph.node(is_transposed ? "ConvTranspose" : "Conv", inputs, attributes), dtype, true);
}

void translate_pool(Translation& t) {
  const char* type = t.instruction().name == "max_pool2d" ? "MaxPool" : "AveragePool";
  t.set(t.graph.node(type, {t.channels_first(t.in(0), 4, wide_type(t))}, window_attributes<Pool>(t, false)),
        wide_type(t), true);
}

void translate_matmul(Translation& t) {
  const DType dtype = wide_type(t);
  const std::string a = t.plain(t.in(0), dtype);
  const Tensor matrix = t.rank(t.in(1)) == 2 ? t.weights_in(t.in(1)) : Tensor();
  const bool is_dense = matrix.defined() && transpose(matrix).is_contiguous() &&
                        (matrix.dtype() == dtype || size_of(matrix.dtype()) == 2) &&
                        t.dtype(t.in(0)) == dtype;
  std::string y;
  if (is_dense && t.rank(t.in(0)) == 2) {
    y = t.graph.node("Gemm", {a, t.initializer(t.in(1), transpose(matrix))}, {attribute("transB", 1)});
  } else if (is_dense) {
    y = t.graph.node("MatMul", {a, t.graph.node("Transpose", {t.initializer(t.in(1), transpose(matrix))},
                                                {attribute("perm", Integers{1, 0})})});
  } else {
    // An 8-bit weight is stored with an offset of 128.
    const std::string b = t.plain(t.in(1), dtype);
    y = t.graph.node(
        "MatMul", {a, t.dtype(t.in(1)) == uint8 ? t.graph.node("Sub", {b, t.graph.number(128, dtype)}) : b});
  }
  t.set(t.in(2) >= 0 ? t.graph.node("Add", {y, t.plain(t.in(2), dtype)}) : y, dtype);
}

void translate_batch_norm(Translation& t) {
  Names inputs{t.channels_first(t.in(0), t.rank(t.in(0)), wide_type(t))};
  for (std::size_t i = 1; i < 5; ++i) inputs.push_back(t.plain(t.in(i), wide_type(t)));
  t.set(t.graph.node("BatchNormalization", inputs,
                     {real_attribute("epsilon", t.setting(0)), real_attribute("momentum", t.setting(1))}),
        wide_type(t), true);
}

void translate_layer_norm(Translation& t) {
  const auto& op = static_cast<const LayerNormRows&>(*t.instruction().op);
  const DType dtype = wide_type(t);
  GraphBuilder& g = t.graph;
  const std::string x = t.plain(t.in(0), dtype), weight = t.plain(t.in(1));
  if (op.centres)
    return t.set(
        g.node("LayerNormalization", {x, weight, t.plain(t.in(2))}, {real_attribute("epsilon", op.epsilon)}),
        dtype);
  const std::string energy = g.node(
      "Add", {g.node("ReduceMean", {g.node("Mul", {x, x}), g.list({-1})}), g.number(op.epsilon, dtype)});
  t.set(g.node("Mul", {g.node("Div", {x, g.node("Sqrt", {energy})}), weight}), dtype);
}

/// Uses InstanceNormalization, as PyTorch does, because opset 18's GroupNormalization has one weight per
/// group rather than one per channel.
void translate_group_norm(Translation& t) {
  const DType dtype = wide_type(t);
  const int rank = t.rank(t.in(0));
  const auto groups = static_cast<std::int64_t>(t.setting(0));
  GraphBuilder& g = t.graph;
  const std::string x = t.channels_first(t.in(0), rank, dtype);
  const auto for_groups = [&](double value) {
    return g.constant(full({groups}, value, {dtype, Device::cpu()}));
  };
  const std::string normal =
      g.node("InstanceNormalization",
             {g.node("Reshape", {x, g.list({0, groups, -1})}), for_groups(1), for_groups(0)},
             {real_attribute("epsilon", t.setting(1))});
  const std::string scaled =
      g.node("Mul", {g.node("Reshape", {normal, g.node("Shape", {x})}), t.channels_first(t.in(1), rank)});
  t.set(g.node("Add", {scaled, t.channels_first(t.in(2), rank)}), dtype, true);
}

void translate_dropout(Translation& t) {
  const bool is_first = t.is_channels_first(t.in(0));
  const std::string x = is_first ? t.channels_first(t.in(0), t.rank(t.in(0))) : t.plain(t.in(0));
  t.set(
      is_floating(t.dtype(t.in(0))) ? t.graph.node("Dropout", {x, t.graph.number(t.setting(0), float32)}) : x,
      {}, is_first);
}

void translate_resizing(Translation& t) {
  const auto mode = static_cast<Interpolation>(t.setting(0));
  const int rank = t.rank(t.in(0));
  const Sizes from = t.shape(t.in(0)), to = t.shape(t.out()), size(to.begin() + 1, to.end() - 1);
  const std::string x = t.channels_first(t.in(0), rank, wide_type(t));
  if (mode == Interpolation::area) {
    if (std::ranges::count(size, t.same(1)) == std::ssize(size))
      return t.set(t.graph.node("GlobalAveragePool", {x}), wide_type(t), true);
    Integers window;
    for (int axis = 1; axis < rank - 1; ++axis) {
      const std::int64_t inputs = Translation::fixed(from[axis]), outputs = Translation::fixed(to[axis]);
      if (inputs % outputs != 0)
        throw NoOnnxForm{"adaptive_average_pool to a size that does not divide its input's"};
      window.push_back(inputs / outputs);
    }
    return t.set(
        t.graph.node("AveragePool", {x}, {attribute("kernel_shape", window), attribute("strides", window)}),
        wide_type(t), true);
  }
  const bool antialias = t.setting(2) != 0, is_nearest = mode < Interpolation::bilinear;
  std::vector attributes{
      attribute("mode", is_nearest                        ? "nearest"
                        : mode == Interpolation::bilinear ? "linear"
                                                          : "cubic"),
      attribute("coordinate_transformation_mode", mode == Interpolation::nearest ? "asymmetric"
                                                  : t.setting(1) != 0            ? "align_corners"
                                                                                 : "half_pixel"),
      attribute("nearest_mode", mode == Interpolation::nearest ? "floor" : "round_prefer_ceil")};
  if (antialias)
    attributes.insert(attributes.end(), {attribute("antialias", 1), attribute("exclude_outside", 1),
                                         real_attribute("cubic_coeff_a", -0.5)});
  Sizes sizes{to[0], to.back()};
  sizes.insert(sizes.end(), size.begin(), size.end());
  t.set(t.graph.node("Resize", {x, "", "", t.formulas.list(sizes)}, attributes), wide_type(t), true);
}

/// The inputs are x, lengths, state, and four weights for each direction. The outputs are sequence and state.
void translate_recurrent(Translation& t) {
  const bool is_lstm = t.instruction().name == "LSTM";
  const std::size_t directions = (t.instruction().inputs.size() - 3) / 4;
  const std::int64_t units = t.shape(t.in(4))[1][0];
  const DType dtype = wide_type(t);
  GraphBuilder& g = t.graph;
  // Stacks one kind of weight over the directions, with the gates in ONNX's order.
  const auto stacked = [&](std::size_t which) {
    Tensors each;
    for (std::size_t d = 0; d < directions; ++d) {
      const Tensor weights = t.weights_in(t.in(3 + 4 * d + which));
      if (!weights.defined()) throw NoOnnxForm{"a recurrent layer whose weights are computed"};
      const Tensors gate = split(weights.to(dtype), is_lstm ? 4 : 3);
      each.push_back(
          concat(is_lstm ? Tensors{gate[0], gate[3], gate[1], gate[2]} : Tensors{gate[1], gate[0], gate[2]}));
    }
    return stack(each);
  };
  const auto swapped = [&](const std::string& x) {
    return g.node("Transpose", {x}, {attribute("perm", Integers{1, 0, 2})});
  };
  const std::string before = t.plain(t.in(2), dtype), first = swapped(before);
  Names inputs{swapped(t.plain(t.in(0), dtype)), t.initializer(t.in(3), stacked(0), "weight_ih"),
               t.initializer(t.in(4), stacked(1), "weight_hh"),
               t.initializer(t.in(5), concat({stacked(2), stacked(3)}, 1), "bias"),
               t.in(1) >= 0 ? t.plain(t.in(1), int32) : ""};
  const Names states = is_lstm
                           ? g.node("Split", {first}, {attribute("axis", 2), attribute("num_outputs", 2)}, 2)
                           : Names{first};
  inputs.insert(inputs.end(), states.begin(), states.end());
  std::vector attributes{attribute("hidden_size", units),
                         attribute("direction", directions == 2 ? "bidirectional" : "forward")};
  if (!is_lstm) attributes.push_back(attribute("linear_before_reset", 1));
  const Names y = g.node(is_lstm ? "LSTM" : "GRU", inputs, attributes, is_lstm ? 3 : 2);

  t.set(g.node("Reshape",
               {g.node("Transpose", {y[0]}, {attribute("perm", Integers{2, 0, 1, 3})}), g.list({0, 0, -1})}),
        dtype);
  std::string state = swapped(is_lstm ? g.node("Concat", {y[1], y[2]}, {attribute("axis", 2)}) : y[1]);
  if (t.in(1) >= 0) {  // An empty sequence must keep its state, but ONNX Runtime gives zeros.
    const std::string is_empty =
        g.node("Equal", {g.node("Unsqueeze", {t.plain(t.in(1)), g.list({1, 2})}), g.number(0, int64)});
    state = g.node("Where", {is_empty, before, state});
  }
  t.set(state, dtype, false, 1);
}

void translate_attention(Translation& t) {
  using In = DotProductAttention::Input;
  const auto& op = static_cast<const DotProductAttention&>(*t.instruction().op);
  if (op.dropout.rate > 0) throw NoOnnxForm{"attention with dropout"};
  const DType dtype = wide_type(t);
  const Sizes q = t.shape(t.in(In::query)), k = t.shape(t.in(In::key));
  const std::int64_t heads = Translation::fixed(q[2]), group = heads / Translation::fixed(k[2]);
  GraphBuilder& g = t.graph;
  const auto by_head = [&](In which, const Integers& order) {
    const std::string x = g.node("Transpose", {t.plain(t.in(which), dtype)}, {attribute("perm", order)});
    Integers own;
    for (std::int64_t head = 0; head < heads; ++head) own.push_back(head / group);
    return which == In::query || group == 1 ? x : g.node("Gather", {x, g.list(own)}, {attribute("axis", 1)});
  };
  const auto positions = [&](const Size& count, const Integers& other_axes) {
    return g.node("Unsqueeze",
                  {g.node("Range", {g.number(0, int64), t.formulas.scalar(count, int64), g.number(1, int64)}),
                   g.list(other_axes)});
  };
  const std::string targets = positions(q[1], {0, 1, 3}), sources = positions(k[1], {0, 1, 2});
  std::string allowed = t.is_given(t.in(In::mask)) ? t.plain(t.in(In::mask)) : "";
  const auto restrict_to = [&](const std::string& more) {
    allowed = allowed.empty() ? more : g.node("And", {allowed, more});
  };
  if (op.is_causal) restrict_to(g.node("LessOrEqual", {sources, targets}));
  for (const auto& [lengths, steps] : {std::pair(In::query_lengths, targets), {In::key_lengths, sources}}) {
    if (t.is_given(t.in(lengths)))
      restrict_to(g.node("Less", {steps, g.node("Unsqueeze", {t.plain(t.in(lengths)), g.list({1, 2, 3})})}));
  }

  const std::vector<double> scale =
      t.in_each([](const Instruction& at) { return static_cast<const DotProductAttention&>(*at.op).scale; });
  std::string scores =
      g.node("Mul", {g.node("MatMul", {by_head(In::query, {0, 2, 1, 3}), by_head(In::key, {0, 2, 3, 1})}),
                     t.formulas.scalar(scale, dtype)});
  if (!allowed.empty()) scores = g.node("Where", {allowed, scores, g.number(-HUGE_VAL, dtype)});
  if (t.is_given(t.in(In::bias))) scores = g.node("Add", {scores, t.plain(t.in(In::bias), dtype)});
  std::string weights = g.node("Softmax", {scores}, {attribute("axis", -1)});
  const bool may_hide_all =
      std::ranges::any_of(std::array{In::bias, In::mask, In::query_lengths, In::key_lengths},
                          [&](In which) { return t.is_given(t.in(which)); });
  if (may_hide_all) weights = g.node("Where", {g.node("IsNaN", {weights}), g.number(0, dtype), weights});
  t.set(g.node("Transpose", {g.node("MatMul", {weights, by_head(In::value, {0, 2, 1, 3})})},
               {attribute("perm", Integers{0, 2, 1, 3})}),
        dtype);
}

}  // namespace

bool translate_layer(Translation& t) {
  struct Entry {
    void (*translate)(Translation& t);
    /// The op's expected type, or null for a traced call. The name is not enough, since a custom op may have
    /// any name.
    const std::type_info* op = nullptr;
  };
  static const std::map<std::string_view, Entry> table{
      {"GRU", {translate_recurrent}},
      {"LSTM", {translate_recurrent}},
      {"adaptive_average_pool", {translate_resizing}},
      {"attention", {translate_attention, &typeid(DotProductAttention)}},
      {"average_pool2d", {translate_pool, &typeid(Pool)}},
      {"batch_norm", {translate_batch_norm}},
      {"conv2d", {translate_convolution, &typeid(Convolution)}},
      {"conv2d_input_gradient", {translate_convolution, &typeid(Convolution)}},
      {"dropout", {translate_dropout}},
      {"group_norm", {translate_group_norm}},
      {"interpolate", {translate_resizing}},
      {"layer_norm", {translate_layer_norm, &typeid(LayerNormRows)}},
      {"matmul", {translate_matmul}},
      {"max_pool2d", {translate_pool, &typeid(Pool)}},
      {"rms_norm", {translate_layer_norm, &typeid(LayerNormRows)}}};
  const auto found = table.find(t.instruction().name);
  if (found == table.end()) return false;
  const Op* op = t.instruction().op.get();
  const std::type_info* expected = found->second.op;
  if (op == nullptr ? expected != nullptr : expected == nullptr || typeid(*op) != *expected) return false;
  found->second.translate(t);
  return true;
}

}  // namespace tare::onnx
