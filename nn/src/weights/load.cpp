#include "files/host_tensor.h"
#include "program/recorder.h"
#include "runtime/fail.h"
#include "weights/checksums.h"
#include "weights/file.h"

namespace tare::nn {
namespace {

std::span<std::byte> bytes_of(const Tensor& dense) {
  return dense.elements() == 0 ? std::span<std::byte>() : data::memory_of(dense);
}

/// Of the parameter's type and layout.
Tensor read_value(const SourceFile& file, const Header& header, const Source& source) {
  TensorInfo stored = header.info.tensors[source.tensor];
  Shape& shape = stored.shape;
  std::uint64_t offset = header.offsets[source.tensor];
  if (source.rows) {
    offset += *source.rows->start * shape.slice(1, shape.rank()).elements() * size_of(stored.dtype);
    shape[0] = *source.rows->stop - *source.rows->start;
  }
  return source.part.to_model(read_tensor(file, stored, offset))
      .to(source.part.parameter.dtype())
      .contiguous();
}

/// Makes a checkpoint look like a weights file.
void hide_extras(Header& header, LoadOptions& options) {
  constexpr std::string_view unbuilt = "tare.unbuilt.";
  const Header whole = std::exchange(header, {.layout = header.layout});
  for (std::size_t i = 0; i < whole.offsets.size(); ++i) {
    const TensorInfo& tensor = whole.info.tensors[i];
    if (tensor.name.starts_with(unbuilt)) {
      std::string& literal = options.skip.emplace_back();
      for (const char c : tensor.name.substr(unbuilt.size())) literal += {'\\', c};
    } else if (!tensor.name.starts_with(reserved_prefix)) {
      header.info.tensors.push_back(tensor);
      header.offsets.push_back(whole.offsets[i]);
    }
  }
}

}  // namespace

Mode FileWork::eager_unless_recording(std::string_view what) {
  Recorder::refuse(what);
  return Mode::eager;
}

Tensor read_tensor(const SourceFile& file, const TensorInfo& tensor, std::uint64_t offset) {
  // Kernels rely on a bool being 0 or 1, which the conversion from bytes sees to.
  const Tensor raw = empty(tensor.shape, {tensor.dtype == boolean ? uint8 : tensor.dtype, Device::cpu()});
  file.read(offset, bytes_of(raw));
  return raw.to(tensor.dtype);
}

ShardedTable::Source read_table(const SourceFile& file, const TensorInfo& tensor, std::uint64_t offset,
                                const ShardedTable& like) {
  return like.held([&](std::int64_t first, std::int64_t count) {
    TensorInfo rows = tensor;
    rows.shape[0] = count;
    return read_tensor(file, rows, offset + first * rows.shape[1] * size_of(rows.dtype)).to(like.dtype());
  });
}

StagedWeights::StagedWeights(const Module& model, const SourceFile& file, Header header, LoadOptions options)
    : device_(options.device ? *options.device : device_of(model)) {
  if (header.is_checkpoint) {
    verify_checksums(file, header);
    hide_extras(header, options);
  }
  const std::vector<Source> sources = match(model, file.path(), header, options);
  for (const Source& source : sources) {
    const Parameter& parameter = source.part.parameter;
    if (const auto& table = table_of(parameter)) {
      tables_[table] =
          read_table(file, header.info.tensors[source.tensor], header.offsets[source.tensor], *table);
      continue;
    }
    const std::string& name = header.info.tensors[source.tensor].name;
    const Tensor value = read_value(file, header, source);
    const auto first = staged_.find(&ParameterState::of(parameter));
    if (first == staged_.end()) {
      const bool is_new = !existing_value(parameter).defined();
      staged_.emplace(&ParameterState::of(parameter),
                      Staged{parameter, is_new ? new_value(parameter, value, device_) : value, is_new, name});
      continue;
    }
    const Tensor earlier = first->second.value.to(Device::cpu());
    if (earlier.shape() != value.shape() || !std::ranges::equal(bytes_of(earlier), bytes_of(value))) {
      fail<ValueError>(
          "load: '{}' and '{}' differ in {}, but are one parameter of the model; leave one out with `skip`",
          first->second.name_in_file, name, file.path());
    }
  }
}

Tensor StagedWeights::destination(const Parameter& parameter) const {
  const auto found = staged_.find(&ParameterState::of(parameter));
  return found != staged_.end() && found->second.is_new ? found->second.value : existing_value(parameter);
}

void StagedWeights::commit() const {
  for (const auto& [state, staged] : staged_)
    (staged.is_new ? adopt : assign)(staged.parameter, staged.value);
  for (const auto& [table, rows] : tables_) table->replace(rows);
}

WeightsInfo load(const Module& model, const std::string& path, const LoadOptions& options) {
  const FileWork work("loads weights");
  const SourceFile file(path);
  Header header = read_header(file);
  StagedWeights(model, file, header, options).commit();
  return std::move(header.info);
}

}  // namespace tare::nn
