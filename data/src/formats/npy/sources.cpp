// Data sets over NPY and NPZ files: one source for each file, joined end to end.
#include <tare/data/npy.h>

#include <map>

#include "formats/npy/archive.h"
#include "pipeline/records.h"
#include "runtime/fail.h"

namespace tare::data {
namespace {

/// One array of one file, which will be a field.
struct Array {
  std::string where;
  DType dtype;
  Shape shape;
  Rows rows;
};

void require_rows(const std::string& where, const Shape& shape) {
  if (shape.rank() == 0) fail<FileError>("{}: it is a scalar, expected samples along a first axis", where);
}

Array array_of(const StoredArray& array, const std::string& where) {
  require_rows(where, array.header().shape);
  return {where, array.header().encoding.dtype, array.header().shape, array.rows()};
}

Array array_of(Archive& archive, const std::string& name) {
  const Archive::Member& member = archive.member(name);
  if (!member.is_deflated) return array_of(archive.stored(member), archive.where(member));
  const Tensor x = archive.tensor(member);
  require_rows(archive.where(member), x.shape());
  return {archive.where(member), x.dtype(), x.shape(), {x}};
}

void require_like_rows(const Array& a, const Array& b) {
  const auto row = [](const Array& array) { return array.shape.slice(1, array.shape.rank()); };
  if (a.dtype == b.dtype && row(a) == row(b)) return;
  fail<FileError>("{}: its rows are {} {}, but those of {} are {} {}", a.where, a.dtype, row(a), b.where,
                  b.dtype, row(b));
}

void require_as_many_rows(const Array& a, const Array& b) {
  if (a.shape[0] != b.shape[0])
    fail<FileError>("{}: it has {} rows, but {} has {}", a.where, a.shape[0], b.where, b.shape[0]);
}

using Arrays = std::map<std::string, Array>;
constexpr std::array roles = {std::pair(&NpzOptions::inputs, &Batch::inputs),
                              std::pair(&NpzOptions::targets, &Batch::targets),
                              std::pair(&NpzOptions::weights, &Batch::weights)};

Dataset source_of(const std::string& path, const Arrays& arrays, const NpzOptions& names) {
  Batch raw;
  std::string description = "npy";
  for (const auto& [listed, part] : roles) {
    description += " /";
    for (const std::string& name : names.*listed) {
      (raw.*part).set(name, arrays.at(name).rows.raw);
      description += text(" '{}'", name);
    }
  }
  Dataset source = file_source(path, description, raw);
  if (std::ranges::none_of(arrays, [](const auto& each) { return bool(each.second.rows.convert); }))
    return source;
  return converted(source, [arrays](const Batch& rows) {
    Batch batch = rows;
    for (const auto& [listed, part] : roles) {
      for (const auto& [name, x] : rows.*part) {
        if (const auto& convert = arrays.at(name).rows.convert) (batch.*part).set(name, convert(x));
      }
    }
    return batch;
  });
}

std::vector<Array> map_all(const Files& files) {
  std::vector<Array> arrays;
  for (const std::string& path : files.paths()) {
    arrays.push_back(array_of(StoredArray(FileBytes::map(path)), path));
    require_like_rows(arrays.back(), arrays.front());
  }
  return arrays;
}

Dataset joined(const std::vector<Array>& arrays) {
  std::vector<Dataset> parts;
  for (const Array& array : arrays) parts.push_back(source_of(array.where, {{"", array}}, {.inputs = {""}}));
  return concatenate(parts);
}

std::vector<std::string> arrays_not_named(const Archive& archive, const NpzOptions& names) {
  std::vector<std::string> others;
  for (const Archive::Member& member : archive.members()) {
    if (std::ranges::count(names.targets, member.name) + std::ranges::count(names.weights, member.name) == 0)
      others.push_back(member.name);
  }
  return others;
}

}  // namespace

Dataset from_npy(const Files& inputs) { return joined(map_all(inputs)); }

Dataset from_npy(const Files& inputs, const Files& targets) {
  const std::vector<Array> x = map_all(inputs), y = map_all(targets);
  // Files that come in pairs but differ in rows are in the wrong order, even if the totals agree.
  for (std::size_t i = 0; x.size() == y.size() && i < x.size(); ++i) require_as_many_rows(y[i], x[i]);
  const Dataset all_inputs = joined(x), all_targets = joined(y);
  if (all_inputs.size() != all_targets.size()) {
    fail<FileError>("from_npy: the inputs, from {} on, have {} rows, but the targets, from {} on, have {}",
                    x[0].where, all_inputs.size(), y[0].where, all_targets.size());
  }
  return zip(all_inputs, all_targets);
}

Dataset from_npz(const Files& files, const NpzOptions& options) {
  NpzOptions names = options;
  Arrays first;
  std::vector<Dataset> parts;
  for (const std::string& path : files.paths()) {
    Archive archive(FileBytes::map(path), options.limits);
    if (names.inputs.empty()) names.inputs = arrays_not_named(archive, options);
    if (names.inputs.empty()) fail<FileError>("{}: it has no array to be the inputs", path);
    Arrays arrays;
    for (const auto& [listed, part] : roles) {
      for (const std::string& name : names.*listed) {
        if (arrays.contains(name)) continue;
        const Array& array = arrays.emplace(name, array_of(archive, name)).first->second;
        require_as_many_rows(array, arrays.at(names.inputs[0]));
        require_like_rows(array, first.try_emplace(name, array).first->second);
      }
    }
    parts.push_back(source_of(path, arrays, names));
  }
  return concatenate(parts);
}

}  // namespace tare::data
