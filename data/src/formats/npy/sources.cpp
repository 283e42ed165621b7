// Data sets over NPY and NPZ files: one source for each file, joined end to end.
#include <tare/data/npy.h>

#include <map>

#include "base/fail.h"
#include "formats/npy/archive.h"
#include "formats/npy/mapped_source.h"
#include "pipeline/records.h"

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

Array array_of(Archive& archive, const std::string& name, const SourceFile* to_verify) {
  const Archive::Member& member = archive.member(name);
  if (!member.is_deflated) return array_of(archive.stored(member, to_verify), archive.where(member));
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

Arrays arrays_in(Archive& archive, const NpzOptions& names, const SourceFile* to_verify) {
  Arrays arrays;
  for (const auto& [listed, part] : roles) {
    for (const std::string& name : names.*listed) {
      if (!arrays.contains(name)) arrays.emplace(name, array_of(archive, name, to_verify));
    }
  }
  return arrays;
}

struct NpyFiles {
  explicit NpyFiles(const Files& files) {
    const auto array_at = [](const std::string& path) {
      return array_of(StoredArray(FileBytes::map(path)), path);
    };
    const auto source = [](const Array& array) {
      return source_of(array.where, {{"", array}}, {.inputs = {""}});
    };
    for (const std::string& path : files.paths()) {
      const FileStamp stamp = FileStamp::of(path);
      Array& array = arrays.emplace_back(array_at(path));
      require_like_rows(array, arrays.front());
      sources.push_back(mapped_source(path, stamp, source(array), [=] { return source(array_at(path)); }));
      array.rows = {};
    }
  }

  std::vector<Array> arrays;  ///< Only the metadata; `rows` is cleared.
  std::vector<Dataset> sources;
};

std::vector<std::string> arrays_not_named(const Archive& archive, const NpzOptions& names) {
  std::vector<std::string> others;
  for (const Archive::Member& member : archive.members()) {
    if (std::ranges::count(names.targets, member.name) + std::ranges::count(names.weights, member.name) == 0)
      others.push_back(member.name);
  }
  return others;
}

}  // namespace

Dataset from_npy(const Files& inputs) { return concatenate(NpyFiles(inputs).sources); }

Dataset from_npy(const Files& inputs, const Files& targets) {
  const NpyFiles input_files(inputs), target_files(targets);
  const std::vector<Array>&x = input_files.arrays, &y = target_files.arrays;
  // If paired files differ in their number of rows, they are misaligned, even when the totals agree.
  for (std::size_t i = 0; x.size() == y.size() && i < x.size(); ++i) require_as_many_rows(y[i], x[i]);
  const Dataset all_inputs = concatenate(input_files.sources),
                all_targets = concatenate(target_files.sources);
  if (all_inputs.size() != all_targets.size()) {
    fail<FileError>(
        "from_npy: the inputs, starting with {}, have {} rows, but the targets, starting with {}, have {}",
        x[0].where, all_inputs.size(), y[0].where, all_targets.size());
  }
  return zip(all_inputs, all_targets);
}

Dataset from_npz(const Files& files, const NpzOptions& options) {
  NpzOptions names = options;
  Arrays first;
  std::vector<Dataset> parts;
  for (const std::string& path : files.paths()) {
    const FileStamp stamp = FileStamp::of(path);
    const SourceFile file(path);
    Archive archive(FileBytes::map(path), options.limits);
    if (names.inputs.empty()) names.inputs = arrays_not_named(archive, options);
    if (names.inputs.empty()) fail<FileError>("{}: it has no array left to use as the inputs", path);
    const Arrays arrays = arrays_in(archive, names, &file);
    std::size_t deflated = 0;
    for (const auto& [name, array] : arrays) {
      require_as_many_rows(array, arrays.at(names.inputs[0]));
      require_like_rows(array, first.try_emplace(name, array).first->second);
      deflated += archive.member(name).is_deflated ? 1 : 0;
    }
    const std::function reopen = [path, names] {
      Archive again(FileBytes::map(path));
      return source_of(path, arrays_in(again, names, nullptr), names);
    };
    const Dataset source = source_of(path, arrays, names);
    parts.push_back(deflated == arrays.size()
                        ? source
                        : mapped_source(path, stamp, source, deflated == 0 ? reopen : nullptr));
  }
  return concatenate(parts);
}

}  // namespace tare::data
