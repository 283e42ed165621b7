#include "weights/layout.h"

#include <tare/nn/attention.h>
#include <tare/nn/normalization.h>
#include <tare/ops/view.h>

#include <numeric>
#include <unordered_set>

#include "base/fail.h"
#include "model/names.h"

namespace tare::nn {
namespace {

Shape axes_of(const Tensor& x) {
  std::vector<std::int64_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Tensor transposed(const Tensor& x, const Shape& axes) {
  return transpose(x, std::vector<int>(axes.begin(), axes.end()));
}

/// Views the last axis as a matrix of the given shape, and transposes that matrix.
Tensor regrouped(const Tensor& x, const Shape& matrix) {
  return reshape(swapaxes(reshape(x, join(x.shape().slice(0, x.rank() - 1), matrix)), -1, -2), x.shape());
}

const ModuleState* descend(const ModuleState* module, std::string_view path, std::string_view whole) {
  if (path.empty()) return module;
  const std::string_view first = path.substr(0, path.find('.'));
  std::string known;
  for (const auto& [name, child] : module->children) {
    if (name == first)
      return descend(child.get(), path.substr(std::min(first.size() + 1, path.size())), whole);
    known += text(" '{}'", name);
  }
  fail<ValueError>("load: the model has no submodule '{}'; in place of '{}' it has:{}", whole, first,
                   known.empty() ? " no layers" : known);
}

/// Follows every path, so a shared layer is listed under each of its names.
struct Listing {
  void add(const ModuleState& module, const std::string& prefix) {
    const std::size_t first = entries.size();
    for (const auto& [name, parameter] : module.parameters) {
      const ParameterState& state = ParameterState::of(parameter);
      Part part{prefix + name, parameter};
      if (is_pytorch) part.is_filter = state.options.is_filter;
      if (readers.contains(&state)) part.channels = readers.at(&state);
      entries.push_back({part.name, {part}, seen.insert(&state).second || is_pytorch});
    }
    for (const auto& [name, child] : module.children) add(*child, prefix + name + '.');
    if (is_pytorch && module.is_a(typeid(BatchNorm))) entries.push_back({prefix + "num_batches_tracked", {}});
    if (is_pytorch && module.is_a(typeid(MultiHeadAttention))) add_attention(first, prefix);
  }

  /// Adds PyTorch's names for the entries from `first` on.
  void add_attention(std::size_t first, const std::string& prefix) {
    const auto parts_named = [&](std::initializer_list<const char*> names) {
      std::vector<Part> parts;
      for (const char* name : names) {
        const auto own = std::span(entries).subspan(first);
        const auto found = std::ranges::find(own, prefix + name, &Entry::name);
        if (found == own.end()) continue;  // A layer without biases.
        found->is_saved = false;
        parts.push_back(found->parts[0]);
      }
      return parts;
    };
    const auto offer = [&](const char* name, const std::vector<Part>& parts, bool is_saved = true) {
      if (!parts.empty()) entries.push_back({prefix + name, parts, is_saved});
    };
    const std::vector<Part> weights = parts_named({"query.weight", "key.weight", "value.weight"});
    const bool is_packed = std::ranges::all_of(weights, [&](const Part& part) {
      return expected_shape(part.parameter) == expected_shape(weights[0].parameter);
    });
    offer("in_proj_weight", weights, is_packed);
    offer("q_proj_weight", {weights[0]}, !is_packed);
    offer("k_proj_weight", {weights[1]}, !is_packed);
    offer("v_proj_weight", {weights[2]}, !is_packed);
    offer("in_proj_bias", parts_named({"query.bias", "key.bias", "value.bias"}));
    offer("out_proj.weight", parts_named({"output_weight"}));
    offer("out_proj.bias", parts_named({"output_bias"}));
  }

  bool is_pytorch = false;
  FlattenedReaders readers = {};
  std::unordered_set<const ParameterState*> seen = {};
  std::vector<Entry> entries = {};
};

}  // namespace

Shape Part::shape_in_file(Shape in_model) const {
  if (is_transposed && in_model.rank() == 2) return {in_model[1], in_model[0]};
  if (!is_filter || in_model.rank() < 3) return in_model;
  const std::int64_t inputs = in_model[-1];
  in_model.erase(-1);
  in_model.insert(1, inputs);
  return in_model;
}

Shape Part::shape_in_model(Shape in_file) const {
  if (is_transposed) return shape_in_file(in_file);
  if (!is_filter || in_file.rank() < 3) return in_file;
  const std::int64_t inputs = in_file[1];
  in_file.erase(1);
  in_file.push_back(inputs);
  return in_file;
}

std::string Part::obstacle(const Shape& shape) const {
  if (is_transposed && shape.rank() != 2) return "the option `transpose` matches it, but it is not a matrix";
  if (channels == unknown_channels) {
    return "it may read flattened images, which PyTorch orders channels first. Tare can reorder the weight "
           "only if one Sequential holds the convolution, the Flatten and the Dense. Use such a Sequential, "
           "or replace the Flatten with flatten(transpose(x, {0, 3, 1, 2}), 1), which needs no reordering";
  }
  if (channels == 1 || shape[-1] % channels == 0) return "";
  return text("it has {} columns, expected a multiple of the {} channels before the Flatten", shape[-1],
              channels);
}

Tensor Part::to_file(const Tensor& x) const {
  if (is_filter || is_transposed) return transposed(x, shape_in_file(axes_of(x)));
  return channels == 1 ? x : regrouped(x, {x.shape()[-1] / channels, channels});
}

Tensor Part::to_model(const Tensor& x) const {
  if (is_filter) return transposed(x, shape_in_model(axes_of(x)));
  return channels == 1 ? x : regrouped(x, {channels, x.shape()[-1] / channels});
}

std::vector<Entry> entries_of(const Module& model, Layout layout, std::span<const std::string> transposed,
                              std::string_view submodule) {
  ModuleState& root = ModuleState::of(model);
  root.learn_type(model);
  Listing listing{layout == Layout::pytorch};
  if (listing.is_pytorch) listing.readers = flattened_readers(root);
  listing.add(*descend(&root, submodule, submodule), "");
  for (Entry& entry : listing.entries) {
    for (Part& part : entry.parts) {
      part.is_of_pytorch = listing.is_pytorch;
      part.is_transposed = matches_any(transposed, entry.name);
      const std::optional<Shape> shape = expected_shape(part.parameter);
      const bool is_plain =
          entry.parts.size() == 1 && !part.is_reordered() && table_of(part.parameter) == nullptr;
      if (part.is_transposed && (!is_plain || (shape && shape->rank() != 2)))
        fail<ValueError>("the option `transpose` matches '{}', which is not a plain matrix", entry.name);
    }
  }
  return std::move(listing.entries);
}

std::optional<Shape> expected_shape(const Parameter& parameter) {
  return parameter.is_built() ? parameter.shape() : ParameterState::of(parameter).options.shape;
}

}  // namespace tare::nn
