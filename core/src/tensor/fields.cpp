#include <tare/core/fields.h>

#include "base/fail.h"

namespace tare {

Fields::Fields(const Tensor& tensor) {
  if (tensor.defined()) set("", tensor);
}

Fields::Fields(std::initializer_list<Field> fields) {
  for (const auto& [name, tensor] : fields) {
    if (contains(name)) fail<ValueError>("Fields: the name '{}' is given twice", name);
    set(name, tensor);
  }
}

Fields::operator Tensor() const {
  if (size() > 1)
    fail<TypeError>("got the fields {} where one tensor is expected; choose one by its name", *this);
  return empty() ? Tensor() : fields_[0].tensor;
}

Tensor Fields::operator[](std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &Field::name);
  if (found == fields_.end()) fail<ValueError>("there is no field named '{}' in {}", name, *this);
  return found->tensor;
}

bool Fields::contains(std::string_view name) const {
  return std::ranges::count(fields_, name, &Field::name) > 0;
}

Fields& Fields::set(const std::string& name, const Tensor& tensor) {
  if (!tensor.defined()) fail<ValueError>("Fields: got an undefined tensor for '{}'", name);
  if (const auto found = std::ranges::find(fields_, name, &Field::name); found != fields_.end()) {
    found->tensor = tensor;
  } else {
    fields_.push_back({name, tensor});
  }
  return *this;
}

Fields Fields::map(const std::function<Tensor(const Tensor&)>& function) const {
  Fields mapped = *this;
  for (auto& [name, tensor] : mapped.fields_) {
    tensor = function(tensor);
    if (!tensor.defined()) fail<ValueError>("Fields: got an undefined tensor for '{}'", name);
  }
  return mapped;
}

Fields Fields::to(Device device) const {
  return map([&](const Tensor& x) { return x.to(device); });
}

std::int64_t Fields::samples() const {
  const auto differs = [&](const Field& field) {
    return field.tensor.rank() == 0 || field.tensor.shape()[0] != fields_[0].tensor.shape()[0];
  };
  if (empty() || std::ranges::any_of(fields_, differs))
    fail<ShapeError>("got {}, expected tensors with the same number of samples along their first axis",
                     *this);
  return fields_[0].tensor.shape()[0];
}

std::string to_string(const Fields& fields) {
  std::string all;
  for (const auto& [name, tensor] : fields) {
    all += text("{}{}{} {}", all.empty() ? "" : ", ", name.empty() ? "" : name + ": ", tensor.dtype(),
                tensor.shape());
  }
  return "{" + all + "}";
}

}  // namespace tare
