#include <tare/nn/layers.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "files/checksum.h"
#include "files/host_tensor.h"
#include "tensor/tracer.h"
#include "weights/checksums.h"
#include "weights/file.h"

namespace tare::nn {
namespace {

/// As the file has its axes.
Shape stored_shape(const WeightsReader& file, const Source& source) {
  Shape shape = file.header().info.tensors[source.tensor].shape;
  if (source.rows) shape[0] = *source.rows->stop - *source.rows->start;
  return shape;
}

/// In flat pieces, of the parameter's type and layout. No layout moves an element to another row.
void read_value(WeightsReader& file, const Source& source, const WeightsReader::Take& take) {
  const Part& part = source.part;
  const Shape shape = stored_shape(file, source);
  const Shape row = shape.rank() > 1 ? shape.slice(1, shape.rank()) : shape;
  const std::int64_t first = source.rows ? *source.rows->start * (shape.rank() > 1 ? row.elements() : 1) : 0;
  file.read(source.tensor, {first, shape.elements(), part.is_reordered() ? row.elements() : 1},
            [&](Tensor piece, std::int64_t before) {
              if (part.is_reordered())
                piece = flatten(part.to_model(reshape(piece, shape.rank() > 1 ? join({-1}, row) : row)));
              take(piece.to(part.parameter.dtype()).contiguous(), before);
            });
}

void read_value_into(WeightsReader& file, const Source& source, const Tensor& target) {
  read_value(file, source, [flat = flatten(target)](const Tensor& piece, std::int64_t before) {
    slice(flat, 0, {before, before + piece.elements()}).copy_from(piece);
  });
}

bool have_one_value(WeightsReader& file, const Source& a, const Source& b) {
  const auto digest = [&](const Source& source) {
    std::uint32_t checksum = 0;
    read_value(file, source, [&](const Tensor& piece, std::int64_t) {
      checksum = crc32_of(data::memory_of(piece), checksum);
    });
    return std::pair(source.part.shape_in_model(stored_shape(file, source)), checksum);
  };
  return digest(a) == digest(b);
}

/// Makes a checkpoint look like a weights file.
void skip_extras(const Header& header, LoadOptions& options) {
  constexpr std::string_view unbuilt = "tare.unbuilt.";
  options.skip.push_back(text("{}*", reserved_prefix));
  for (const TensorInfo& tensor : header.info.tensors) {
    if (!tensor.name.starts_with(unbuilt)) continue;
    std::string& literal = options.skip.emplace_back();
    for (const char c : tensor.name.substr(unbuilt.size())) literal += {'\\', c};
  }
}

}  // namespace

Mode FileWork::eager_after_tracing(std::string_view what) {
  stop_tracing(what);
  return Mode::eager;
}

ShardedTable::Source read_table(WeightsReader& file, std::size_t tensor, const ShardedTable& like) {
  return like.held([&](std::int64_t first, std::int64_t count) {
    Tensor rows = empty({count, like.shape()[1]}, {like.dtype(), Device::cpu()});
    file.read_into(tensor, rows, first * like.shape()[1]);
    return rows;
  });
}

StagedWeights::StagedWeights(const Module& model, WeightsReader& file, LoadOptions options)
    : file_(file), device_(options.device ? *options.device : device_of(model)) {
  const Header& header = file.header();
  if (header.is_checkpoint) skip_extras(header, options);
  for (const Source& source : match(model, file.path(), header, options)) stage(source);
  for (std::size_t i = 0; header.is_checkpoint && i < header.extents.size(); ++i) file.verify(i);
}

void StagedWeights::stage(const Source& source) {
  const Parameter& parameter = source.part.parameter;
  if (const auto& table = table_of(parameter)) {
    tables_[table] = read_table(file_, source.tensor, *table);
    return;
  }
  const auto [place, is_first] = staged_.try_emplace(&ParameterState::of(parameter), Staged{source, {}});
  auto& [first, value] = place->second;
  if (!is_first) {
    if (have_one_value(file_, first, source)) return;
    const std::vector<TensorInfo>& tensors = file_.header().info.tensors;
    fail<ValueError>(
        "load: '{}' and '{}' differ in {}, but are one parameter of the model; leave one out with `skip`",
        tensors[first.tensor].name, tensors[source.tensor].name, file_.path());
  }
  if (existing_value(parameter).defined()) return file_.verify(source.tensor);
  value = new_value(parameter, source.part.shape_in_model(stored_shape(file_, source)), device_);
  read_value_into(file_, source, value);
}

Tensor StagedWeights::destination(const Parameter& parameter) const {
  const auto found = staged_.find(&ParameterState::of(parameter));
  return found != staged_.end() && found->second.value.defined() ? found->second.value
                                                                 : existing_value(parameter);
}

void StagedWeights::commit() const {
  for (const auto& [state, staged] : staged_) {
    const Parameter& parameter = staged.source.part.parameter;
    staged.value.defined() ? adopt(parameter, staged.value)
                           : read_value_into(file_, staged.source, existing_value(parameter));
    ParameterState::of(parameter).is_from_later_call = false;
    const Part& part = staged.source.part;
    const Header& header = file_.header();
    const std::shared_ptr<ModuleState> layer = state->module.lock();
    ParameterState::of(parameter).has_pytorch_order =
        part.is_of_pytorch ? !part.is_reordered() && parameter.shape().rank() == 2 && layer != nullptr &&
                                 layer->is_a(typeid(Dense))
                           : header.in_pytorch_order.contains(header.info.tensors[staged.source.tensor].name);
  }
  for (const auto& [table, rows] : tables_) table->replace(rows);
}

WeightsInfo load(const Module& model, const std::string& path, const LoadOptions& options) {
  const FileWork work("loads weights");
  WeightsReader file(path);
  StagedWeights(model, file, options).commit();
  return file.header().info;
}

}  // namespace tare::nn
