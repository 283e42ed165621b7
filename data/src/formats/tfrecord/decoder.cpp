#include "formats/tfrecord/decoder.h"

#include <tare/ops/view.h>

#include "base/fail.h"
#include "files/host_tensor.h"
#include "formats/tfrecord/arrange.h"
#include "text/printable.h"

namespace tare::data {
namespace {

std::string lengths_name(std::string_view name) { return std::string(name) + ".lengths"; }

bool has(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

/// Each sample gets its own copy of a default, because a later stage may modify it.
Tensor copy_of(const Tensor& x) {
  Tensor copy = host_tensor(x.shape(), x.dtype());
  std::ranges::copy(memory_of(x), memory_of(copy).begin());
  return copy;
}

Tensor shaped_default(const std::string& name, const Tensor& x, const Shape& wanted) {
  const auto allows = [](std::int64_t extent, std::int64_t actual) {
    return extent == -1 || extent == actual;
  };
  if (x.dtype() == uint8 || std::ranges::equal(wanted, x.shape(), allows)) return x;
  if (const auto shape = fitted(wanted, x.elements())) return reshape(x, *shape);
  if (x.elements() == 1 && std::ranges::count(wanted, -1) == 0) return broadcast_to(reshape(x, {}), wanted);
  fail<ShapeError>("tfrecords: the default for '{}' is {}, which does not fit its shape {}", name, x.shape(),
                   wanted);
}

}  // namespace

ExampleOptions prepared(const ExampleOptions& options) {
  const auto require_chosen = [&](const std::string& name, const char* what) {
    const auto chosen = [&](const std::string& each) { return name == each || name == lengths_name(each); };
    for (const auto* names : {&options.inputs, &options.targets, &options.weights}) {
      if (options.inputs.empty() || std::ranges::any_of(*names, chosen)) return;
    }
    fail<ValueError>("tfrecords: got a {} for '{}', which is not among the inputs, targets or weights", what,
                     name);
  };
  for (const auto& [name, shape] : options.shapes) {
    require_chosen(name, "shape");
    if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < -1; }))
      fail<ShapeError>("tfrecords: got the shape {} for '{}', expected sizes of at least 0, or -1", shape,
                       name);
  }
  const Scoped eager(this_thread.mode, Mode::eager);
  const OwnerScope owner(nullptr, memory::Kind::data);
  ExampleOptions result = options;
  for (const auto& [name, given] : options.defaults) {
    require_chosen(name, "default");
    const DType dtype = given.dtype() == uint8 ? uint8 : is_floating(given.dtype()) ? float32 : int64;
    Tensor x = given.detach().to(Device::cpu()).to(dtype);
    if (options.shapes.contains(name)) x = shaped_default(name, x, options.shapes.at(name));
    result.defaults.set(name, x.clone());
  }
  return result;
}

Sample ExampleDecoder::decode(std::span<const std::byte> record) {
  list_features(record, entries_);
  rename_clashes();
  Sample sample;
  for (const std::string& name : options_.inputs) require(name, sample.inputs);
  for (const std::string& name : options_.targets) require(name, sample.targets);
  for (const std::string& name : options_.weights) require(name, sample.weights);
  if (!options_.inputs.empty()) return sample;

  list_other_names();
  for (const std::string_view name : other_names_) {
    if (!add(name, sample.inputs) && options_.shapes.contains(key_)) require(name, sample.inputs);
  }
  return sample;
}

// A SequenceExample may have a feature and a feature list of one name.
void ExampleDecoder::rename_clashes() {
  new_names_.clear();
  for (std::size_t i = entries_.size(); i-- > 1;) {
    if (entries_[i].name == entries_[i - 1].name)
      entries_[i].name = new_names_.emplace_back(std::string(entries_[i].name) + ".list");
  }
  if (new_names_.empty()) return;
  std::ranges::sort(entries_, {}, &FeatureEntry::name);
  if (const auto twice = std::ranges::adjacent_find(entries_, {}, &FeatureEntry::name);
      twice != entries_.end())
    fail<ValueError>("two of its fields would be named '{}'", printable(twice->name));
}

void ExampleDecoder::list_other_names() {
  other_names_.clear();
  for (const FeatureEntry& entry : entries_) other_names_.push_back(entry.name);
  for (const auto& [name, shape] : options_.shapes) other_names_.emplace_back(name);
  for (const auto& [name, x] : options_.defaults) {
    const std::string_view stem = std::string_view(name).substr(0, name.rfind('.'));
    if (name != lengths_name(stem) || !options_.defaults.contains(stem)) other_names_.emplace_back(name);
  }
  if (other_names_.size() > entries_.size()) {
    std::ranges::sort(other_names_);
    other_names_.erase(std::ranges::unique(other_names_).begin(), other_names_.end());
  }
  std::erase_if(other_names_, [&](std::string_view name) {
    return has(options_.targets, name) || has(options_.weights, name);
  });
}

const FeatureEntry* ExampleDecoder::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(entries_, name, {}, &FeatureEntry::name);
  return found != entries_.end() && found->name == name ? &*found : nullptr;
}

bool ExampleDecoder::add(std::string_view name, Fields& fields) {
  key_ = name;
  const FeatureEntry* entry = find(name);
  if (entry == nullptr) return add_default(name, fields);
  try {
    parse_feature(*entry, values_);
    if (!values_.dtype) return add_default(name, fields);
    if (options_.defaults.contains(name) && options_.defaults[name].dtype() != values_.dtype)
      fail<ValueError>("it is {}, but its default is {}", *values_.dtype, options_.defaults[name].dtype());
    const auto shape = options_.shapes.find(key_);
    const auto [values, lengths] =
        arrange(values_, shape == options_.shapes.end() ? nullptr : &shape->second);
    fields.set(key_, values);
    if (!lengths.defined()) return true;
    const std::string companion = lengths_name(name);
    if (find(companion) != nullptr)
      fail<ValueError>("another feature has the name that its lengths would get");
    fields.set(companion, lengths);
    return true;
  } catch (const ValueError& error) {
    fail<ValueError>("the feature '{}': {}", printable(name), error.what());
  }
}

bool ExampleDecoder::add_default(std::string_view name, Fields& fields) const {
  if (!options_.defaults.contains(name)) return false;
  fields.set(std::string(name), copy_of(options_.defaults[name]));
  if (const std::string companion = lengths_name(name); options_.defaults.contains(companion))
    fields.set(companion, copy_of(options_.defaults[companion]));
  return true;
}

void ExampleDecoder::require(std::string_view name, Fields& fields) {
  if (add(name, fields)) return;
  if (find(name) != nullptr)
    fail<ValueError>("the feature '{}' is empty and states no type; give it a default", printable(name));
  std::string all;
  for (const FeatureEntry& entry : entries_) all += text("{}'{}'", all.empty() ? "" : ", ", entry.name);
  fail<ValueError>("there is no feature '{}', nor a default for it; the record has {}", printable(name),
                   all.empty() ? "none" : printable(all));
}

Sample decode_example(std::span<const std::byte> bytes, const ExampleOptions& options) {
  ExampleDecoder decoder(prepared(options));
  try {
    return decoder.decode(bytes);
  } catch (const ValueError& error) {
    fail<FileError>("decode_example: {}", error.what());
  }
}

Fields decode_example(std::span<const std::byte> bytes) { return decode_example(bytes, {}).inputs; }

}  // namespace tare::data
