// Loading a file's weights into a model, and comparing a model with a file.
#include <tare/nn/layers.h>
#include <tare/ops/view.h>

#include <cstring>

#include "base/fail.h"
#include "files/checksum.h"
#include "files/host_tensor.h"
#include "model/names.h"
#include "model/quantized.h"
#include "tensor/tracer.h"
#include "weights/checksums.h"
#include "weights/file.h"

namespace tare::nn {
namespace {

/// Returns the shape of `source`, with its axes in the file's order.
Shape stored_shape(const WeightsReader& file, const Source& source) {
  Shape shape = file.header().info.tensors[source.tensor].shape;
  if (source.rows) shape[0] = *source.rows->stop - *source.rows->start;
  return shape;
}

/// Passes the value to `take` in flat pieces of type `dtype`. They are converted to the parameter's layout,
/// except that the caller must apply any transposition.
void read_value(WeightsReader& file, const Source& source, DType dtype, const WeightsReader::Take& take,
                bool in_whole_rows = false) {
  constexpr std::int64_t rows_to_transpose = 64;  // A minimum, so that whole cache lines are written.
  const Part& part = source.part;
  const Shape shape = stored_shape(file, source);
  const Shape row = shape.rank() > 1 ? shape.slice(1, shape.rank()) : shape;
  const std::int64_t first = source.rows ? *source.rows->start * (shape.rank() > 1 ? row.elements() : 1) : 0;
  const std::int64_t unit = part.is_transposed                     ? rows_to_transpose * row[0]
                            : part.is_reordered() || in_whole_rows ? row.elements()
                                                                   : 1;
  file.read(source.tensor, {first, shape.elements(), unit}, [&](Tensor piece, std::int64_t before) {
    if (part.is_reordered())
      piece = flatten(part.to_model(reshape(piece, shape.rank() > 1 ? join({-1}, row) : row)));
    take(piece.to(dtype).contiguous(), before);
  });
}

void read_value_into(WeightsReader& file, const Source& source, const Tensor& target);

/// Reads a matrix in float32, and calls `take` with each group of whole rows and the index of its first row.
void read_rows(WeightsReader& file, const Source& source, const WeightsReader::Take& take) {
  const Shape shape = source.part.shape_in_model(stored_shape(file, source));
  if (source.part.is_transposed) {
    const Tensor whole = empty(shape, {float32, Device::cpu()});
    read_value_into(file, source, whole);
    return take(whole, 0);
  }
  const auto take_piece = [&](const Tensor& piece, std::int64_t before) {
    take(reshape(piece, {-1, shape[1]}), before / shape[1]);
  };
  read_value(file, source, float32, take_piece, true);
}

void read_value_into(WeightsReader& file, const Source& source, const Tensor& target) {
  if (is_quantized(target))
    return read_rows(file, source,
                     [&](const Tensor& rows, std::int64_t first) { quantize_into(target, first, rows); });
  const bool turns = source.part.is_transposed;
  const Tensor place = turns ? target : flatten(target);
  const std::int64_t each = turns ? target.shape()[0] : 1;
  read_value(file, source, target.dtype(), [&](const Tensor& piece, std::int64_t before) {
    slice(place, -1, {before / each, (before + piece.elements()) / each})
        .copy_from(turns ? transpose(reshape(piece, {-1, each})) : piece);
  });
}

DType type_in(const WeightsReader& file, const Source& source) {
  return file.header().info.tensors[source.tensor].dtype;
}

bool have_one_value(WeightsReader& file, const Source& a, const Source& b) {
  const auto digest = [&](const Source& source) {
    std::uint32_t checksum = 0;
    read_value(file, source, source.part.parameter.dtype(), [&](const Tensor& piece, std::int64_t) {
      checksum = crc32_of(data::memory_of(piece), checksum);
    });
    return std::pair(source.part.shape_in_model(stored_shape(file, source)), checksum);
  };
  return digest(a) == digest(b);
}

bool have_same_bytes(const Tensor& a, const Tensor& b) {
  return std::memcmp(data::memory_of(a).data(), data::memory_of(b).data(), data::memory_of(b).size()) == 0;
}

bool rounds_to(WeightsReader& file, const Source& source, const Tensor& quantized) {
  bool is_equal = true;
  read_rows(file, source, [&](const Tensor& rows, std::int64_t first) {
    is_equal = is_equal && have_same_bytes(rounded_to_8_bits(rows),
                                           rows_on_host(quantized, {first, first + rows.shape()[0]}));
  });
  return is_equal;
}

/// Returns whether quantizing the stored value to 8 bits would leave it unchanged.
bool has_8_bits(WeightsReader& file, const Source& source) {
  bool is_exact = true;
  read_rows(file, source, [&](const Tensor& rows, std::int64_t /*first*/) {
    is_exact = is_exact && have_same_bytes(rounded_to_8_bits(rows), rows);
  });
  return is_exact;
}

bool has_value_of(WeightsReader& file, const Source& source) {
  const Parameter& parameter = source.part.parameter;
  if (table_of(parameter) == nullptr && !existing_value(parameter).defined()) return false;
  if (const Tensor value = existing_value(parameter); value.defined() && is_quantized(value))
    return rounds_to(file, source, value);
  Tensor own = value_on_host(parameter);
  if (own.dtype() != type_in(file, source)) own = own.to(parameter.dtype());
  const Tensor flat = flatten(source.part.is_transposed ? transpose(own) : own).contiguous();
  bool is_equal = true;
  read_value(file, source, own.dtype(), [&](const Tensor& piece, std::int64_t before) {
    is_equal = is_equal && have_same_bytes(slice(flat, 0, {before, before + piece.elements()}), piece);
  });
  return is_equal;
}

/// Makes a checkpoint look like a weights file.
void skip_extras(const Header& header, LoadOptions& options) {
  constexpr std::string_view unbuilt = "tare.unbuilt.";
  options.skip.push_back(text("{}*", reserved_prefix));
  for (const TensorInfo& tensor : header.info.tensors) {
    if (!tensor.name.starts_with(unbuilt)) continue;
    options.skip.push_back(as_pattern(tensor.name.substr(unbuilt.size())));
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
  // Read only after all tensors are allocated, so that the system can back small neighbours with one huge
  // page.
  for (const Staged* staged : new_values_) read_value_into(file, staged->source, staged->value);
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
        "load: '{}' and '{}' differ in {}, but they are the same parameter in the model; leave one out with "
        "`skip`",
        tensors[first.tensor].name, tensors[source.tensor].name, file_.path());
  }
  const Tensor old = existing_value(parameter);
  const DType dtype = type_in(file_, source);
  // A checkpoint is restored exactly, so a weight that was trained after quantization is not quantized again.
  const bool is_rounded = stays_in_8_bits(ParameterState::of(parameter)) &&
                          (!file_.header().is_checkpoint || has_8_bits(file_, source));
  if (old.defined() &&
      (is_quantized(old) ? is_rounded : old.dtype() == parameter.dtype() || old.dtype() == dtype))
    return file_.verify(source.tensor);
  value = new_value(parameter, source.part.shape_in_model(stored_shape(file_, source)),
                    is_rounded ? uint8 : dtype, old.defined() ? old.device() : device_);
  new_values_.push_back(&place->second);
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

std::vector<std::string> differences(const Module& model, const std::string& path,
                                     const LoadOptions& options) {
  const FileWork work("compares weights");
  WeightsReader file(path);
  LoadOptions own = options;
  if (file.header().is_checkpoint) skip_extras(file.header(), own);
  std::vector<std::string> names;
  for (const Source& source : match(model, path, file.header(), own)) {
    if (!has_value_of(file, source)) names.push_back(source.part.name);
  }
  return names;
}

WeightsInfo load(const Module& model, const std::string& path, const LoadOptions& options) {
  const FileWork work("loads weights");
  WeightsReader file(path);
  StagedWeights(model, file, options).commit();
  return file.header().info;
}

}  // namespace tare::nn
