#include "weights/match.h"

#include <unordered_set>

#include "base/fail.h"
#include "model/names.h"
#include "model/state.h"

namespace tare::nn {
namespace {

/// Returns the shape that the entry should have in the file, with -1 for extents that the model takes from
/// the file.
std::optional<Shape> expected_in_file(const Entry& entry) {
  std::optional<Shape> shape = expected_shape(entry.parts[0].parameter);
  if (!shape) return shape;
  for (const Part& part : std::span(entry.parts).subspan(1))
    (*shape)[0] += (*expected_shape(part.parameter))[0];
  return entry.parts[0].shape_in_file(*shape);
}

bool fits(const Shape& given, const std::optional<Shape>& expected) {
  return !expected || std::ranges::equal(given, *expected,
                                         [](std::int64_t a, std::int64_t b) { return a == b || b == -1; });
}

std::string with_blanks(const Shape& shape) {
  std::string list;
  for (const std::int64_t extent : shape)
    list += text("{}{}", list.empty() ? "" : ", ", extent < 0 ? "any" : std::to_string(extent));
  return text("[{}]", list);
}

/// Matches a file against a model, assuming a given layout.
class Matching {
 public:
  Matching(const Module& model, const Header& header, const LoadOptions& options, Layout layout)
      : options_(options) {
    const std::vector<Entry> entries = entries_of(model, layout, options.transpose, options.submodule);
    std::unordered_map<std::string_view, const Entry*> by_name;
    for (const Entry& entry : entries) by_name.emplace(entry.name, &entry);

    for (std::size_t i = 0; i < header.info.tensors.size(); ++i) {
      const TensorInfo& tensor = header.info.tensors[i];
      const std::string name = renamed(tensor.name, options.rename);
      const std::string shown =
          name == tensor.name ? text("'{}'", name) : text("'{}' (as '{}')", tensor.name, name);
      const bool is_wanted = !skips(tensor.name) && !skips(name);
      if (const auto found = by_name.find(name); found != by_name.end()) {
        for (const Part& part : found->second->parts) settle(part);
        if (is_wanted) take(i, tensor, shown, *found->second);
      } else if (is_wanted) {
        problems.push_back(text("unexpected: {}, {} {}", shown, tensor.dtype, tensor.shape));
      }
    }
    if (!options.allow_missing) find_missing(entries);
  }

  std::vector<Source> sources;
  std::vector<std::string> problems;
  bool reorders = false;  ///< Whether any value is reordered when it is loaded.

 private:
  bool skips(const std::string& name) const { return matches_any(options_.skip, name); }

  /// Marks the parameter as accounted for. Returns false if it already was.
  bool settle(const Part& part) { return settled_.insert(&ParameterState::of(part.parameter)).second; }

  void take(std::size_t index, const TensorInfo& tensor, const std::string& shown, const Entry& entry) {
    std::int64_t end = 0;
    for (const Part& part : entry.parts) {
      Source source{index, part};
      if (entry.parts.size() > 1) {
        const std::int64_t start = std::exchange(end, end + (*expected_shape(part.parameter))[0]);
        source.rows = Slice{start, end};
      }
      if (skips(part.name)) continue;
      reorders |= part.is_reordered();
      if (const std::string why = difference(tensor, entry, source); !why.empty()) {
        problems.push_back(text("mismatched: {}: {}", shown, why));
        return;
      }
      sources.push_back(source);
    }
  }

  static std::string difference(const TensorInfo& tensor, const Entry& entry, const Source& source) {
    const Parameter& parameter = source.part.parameter;
    if (tensor.dtype == uint8 && tensor.stored_type != "U8")
      return text("got {}, which Tare cannot read; convert it to {}", tensor.stored_type, parameter.dtype());
    if (tensor.dtype != parameter.dtype() && !(is_floating(tensor.dtype) && is_floating(parameter.dtype())))
      return text("got {} ({} in the file), expected {}", tensor.dtype, tensor.stored_type,
                  parameter.dtype());
    if (const auto expected = expected_in_file(entry); !fits(tensor.shape, expected))
      return text("got {}, expected {}", tensor.shape, with_blanks(*expected));
    if (source.rows) {
      Shape own = tensor.shape;
      own[0] = *source.rows->stop - *source.rows->start;
      if (const auto expected = expected_shape(parameter); !fits(own, expected))
        return text("got {} for '{}', expected {}", own, source.part.name, with_blanks(*expected));
    }
    return source.part.obstacle(tensor.shape);
  }

  void find_missing(const std::vector<Entry>& entries) {
    for (const Entry& entry : entries) {
      for (const Part& part : entry.parts) {
        if (skips(entry.name) || skips(part.name)) settle(part);
      }
    }
    for (const Entry& entry : entries) {
      if (entry.is_saved &&
          std::ranges::count_if(entry.parts, [&](const Part& part) { return settle(part); }) > 0)
        problems.push_back(text("missing: '{}'", entry.name));
    }
  }

  const LoadOptions& options_;
  std::unordered_set<const ParameterState*> settled_;
};

void require_stated_epsilons(const std::vector<Source>& sources, const std::string& path) {
  for (const Source& source : sources) {
    if (!ParameterState::of(source.part.parameter).has_default_epsilon) continue;
    fail<ValueError>(
        "load: {} is from PyTorch and does not store the epsilon of the normalisation layer that has '{}'; "
        "give that layer {{.epsilon = 1e-5}}, which is PyTorch's default, or the value that it was trained "
        "with",
        path, source.part.name);
  }
}

}  // namespace

std::vector<Source> match(const Module& model, const std::string& path, const Header& header,
                          const LoadOptions& options) {
  if (header.layout && options.layout && header.layout != options.layout) {
    fail<ValueError>(
        "load: got Layout::{}, but {} says that it has Layout::{}; leave out the option `layout`",
        *options.layout, path, *header.layout);
  }
  const Layout layout = header.layout.value_or(options.layout.value_or(Layout::tare));
  Matching matching(model, header, options, layout);

  std::string advice;
  if (!header.layout) {
    const Layout other = layout == Layout::tare ? Layout::pytorch : Layout::tare;
    const Matching rival(model, header, options, other);
    if (rival.problems.size() < matching.problems.size()) {
      advice = text("\nIt fits better with {{.layout = nn::Layout::{}}}.", other);
    } else if (!options.layout && matching.problems.empty() && rival.reorders) {
      fail<ValueError>(
          "load: {} does not state its layout. Its shapes fit both layouts, which would give different "
          "weights; pass {{.layout = nn::Layout::pytorch}} if it is from PyTorch, or else {{.layout = "
          "nn::Layout::tare}}",
          path);
    }
  }
  if (matching.problems.empty()) {
    if (layout == Layout::pytorch && !header.is_from_tare) require_stated_epsilons(matching.sources, path);
    return std::move(matching.sources);
  }

  std::string list;
  for (const std::string& problem : matching.problems) list += "\n  " + problem;
  if (advice.empty())
    advice = "\nThe options `submodule`, `rename` and `skip` load part of a file or of a model.";
  fail<ValueError>("load: {} does not fit the model, which is unchanged:{}{}", path, list, advice);
}

}  // namespace tare::nn
