// All or nothing: whatever can fail, which is reading, converting and allocating, is done before the model is
// touched. What is left is to adopt new tensors, and to copy dense values over old ones.
#include <tare/core/autograd.h>

#include "dispatch/mode.h"
#include "program/recorder.h"
#include "runtime/fail.h"
#include "tensor/impl.h"
#include "weights/match.h"

namespace tare::nn {
namespace {

std::span<std::byte> bytes_of(const Tensor& dense) {
  if (dense.elements() == 0) return {};
  return {TensorImpl::of(dense).data(), spec_of(dense).bytes()};
}

/// Dense, on the host, and of the parameter's type and layout.
Tensor read_value(const SourceFile& file, const Header& header, const Source& source) {
  const TensorInfo& stored = header.info.tensors[source.tensor];
  Shape shape = stored.shape;
  std::uint64_t offset = header.offsets[source.tensor];
  if (source.rows) {
    offset += *source.rows->start * shape.slice(1, shape.rank()).elements() * size_of(stored.dtype);
    shape[0] = *source.rows->stop - *source.rows->start;
  }
  // Kernels rely on a bool being 0 or 1, which the conversion from bytes sees to.
  const Tensor raw = empty(shape, {stored.dtype == boolean ? uint8 : stored.dtype, Device::cpu()});
  file.read(offset, bytes_of(raw));
  return source.part.to_model(raw).to(source.part.parameter.dtype()).contiguous();
}

struct Staged {
  const Source* source;
  Tensor value;
  bool is_new;  ///< `value` is to be the parameter's own. Otherwise it waits on the host.
};

}  // namespace

WeightsInfo load(const Module& model, const std::string& path, const LoadOptions& options) {
  Recorder::refuse("loads weights");
  const Scoped eager(current_mode(), Mode::eager);
  const NoGrad no_grad;
  const OwnerScope owner(memory::Kind::data);  // Outside the cap, which need only hold the model once.
  const SourceFile file(path);
  Header header = read_header(file);
  const std::vector<Source> sources = match(model, path, header, options);
  const Device device = options.device ? *options.device : device_of(model);

  std::vector<Staged> staged;
  std::unordered_map<const ParameterState*, std::size_t> places;
  for (const Source& source : sources) {
    const Parameter& parameter = source.part.parameter;
    const Tensor value = read_value(file, header, source);
    const auto [place, is_first] = places.try_emplace(&ParameterState::of(parameter), staged.size());
    if (is_first) {
      const bool is_new = !existing_value(parameter).defined();
      staged.push_back({&source, is_new ? new_value(parameter, value, device) : value, is_new});
      continue;
    }
    const Staged& first = staged[place->second];
    const Tensor earlier = first.value.to(Device::cpu());
    if (earlier.shape() != value.shape() || !std::ranges::equal(bytes_of(earlier), bytes_of(value))) {
      fail<ValueError>(
          "load: '{}' and '{}' differ in {}, but are one parameter of the model; leave one out with `skip`",
          header.info.tensors[first.source->tensor].name, header.info.tensors[source.tensor].name, path);
    }
  }

  for (const auto& [source, value, is_new] : staged) {
    if (is_new) {
      adopt(source->part.parameter, value);
    } else {
      assign(source->part.parameter, value);
    }
  }
  return std::move(header.info);
}

}  // namespace tare::nn
