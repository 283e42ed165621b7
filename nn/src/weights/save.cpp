#include <tare/core/autograd.h>

#include "dispatch/mode.h"
#include "program/recorder.h"
#include "runtime/fail.h"
#include "tensor/impl.h"
#include "weights/header.h"
#include "weights/layout.h"

namespace tare::nn {
namespace {

void require_shapes(const Module& model) {
  std::string names;
  for (const NamedParameter& named : ModuleState::of(model).all_parameters()) {
    if (!named.parameter.is_built()) names += text("{}'{}'", names.empty() ? "" : ", ", named.name);
  }
  if (!names.empty()) {
    fail<ValueError>(
        "save: there is no shape yet for {}; call the model, or its summary(), once before saving", names);
  }
}

DType type_of(const Entry& entry) { return entry.parts.empty() ? int64 : entry.parts[0].parameter.dtype(); }

TensorInfo describe(const Entry& entry) {
  TensorInfo tensor{entry.name, type_of(entry)};
  for (const Part& part : entry.parts) {
    const Shape& shape = part.parameter.shape();
    if (const std::string why = part.obstacle(shape); !why.empty())
      fail<ValueError>("save: cannot convert '{}' to PyTorch's layout: {}", part.name, why);
    if (&part == entry.parts.data()) {
      tensor.shape = part.shape_in_file(shape);
    } else {
      tensor.shape[0] += shape[0];
    }
  }
  return tensor;
}

void write(const ReplacementFile& file, const Tensor& x) {
  const Tensor dense = x.contiguous();
  if (dense.elements() > 0) file.write({TensorImpl::of(dense).data(), spec_of(dense).bytes()});
}

}  // namespace

void save(const Module& model, const std::string& path, const SaveOptions& options) {
  Recorder::refuse("saves weights");
  const Scoped eager(current_mode(), Mode::eager);
  const NoGrad no_grad;
  const OwnerScope owner(memory::Kind::data);  // Outside the cap: a full device is a good time to save.
  require_shapes(model);

  std::vector<Entry> entries = entries_of(model, options.layout);
  std::erase_if(entries, [](const Entry& entry) { return !entry.is_saved; });
  // Widest first, so that each tensor is aligned though there may be no gaps.
  std::ranges::stable_sort(entries, std::greater(),
                           [](const Entry& entry) { return size_of(type_of(entry)); });
  std::vector<TensorInfo> tensors;
  for (const Entry& entry : entries) tensors.push_back(describe(entry));
  const std::string header = encode_header(tensors, options);

  ReplacementFile file(path);
  file.write(std::as_bytes(std::span(header)));
  for (const Entry& entry : entries) {
    if (entry.parts.empty()) write(file, zeros({}, {int64, Device::cpu()}));
    for (const Part& part : entry.parts) write(file, part.to_file(value_on_host(part.parameter)));
  }
  file.commit();
}

}  // namespace tare::nn
