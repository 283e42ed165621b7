#include "checkpoints/state_dict.h"

#include "base/fail.h"
#include "text/printable.h"

namespace tare::nn {

StateDict StateDict::within(std::string_view part) const {
  StateDict inner = *this;
  inner.prefix_ += text("{}.", part);
  return inner;
}

void StateDict::put(const std::string& name, const Tensor& tensor) const {
  if (!tensor.defined()) fail<ValueError>("save_checkpoint: '{}{}' is an undefined tensor", prefix_, name);
  all_.tensors[prefix_ + name] = tensor;
}

void StateDict::put(const std::string& name, std::string_view words) const {
  put(name, Tensor::from_memory(words.data(), {std::ssize(words)}, uint8));
}

void StateDict::put(const std::string& name, const std::vector<std::int64_t>& integers) const {
  put(name, Tensor::from(integers));
}

void StateDict::put(const std::string& name, const std::vector<double>& numbers) const {
  put(name, Tensor::from(numbers));
}

void StateDict::put(const Notes& notes) const {
  for (const auto& [name, number] : notes.numbers) put("number." + name, std::vector{number});
  for (const auto& [name, words] : notes.texts) put("text." + name, words);
  for (const auto& [name, tensor] : notes.tensors) put("tensor." + name, tensor);
}

void StateDict::refuse(const std::string& name) const {
  fail<FileError>("{}: the checkpoint is damaged: 'tare.{}' is missing or invalid", path_,
                  data::printable(prefix_ + name));
}

Tensor StateDict::tensor(const std::string& name) const {
  if (!all_.tensors.contains(prefix_ + name)) refuse(name);
  return all_.tensors.at(prefix_ + name);
}

std::shared_ptr<ShardedTable> StateDict::table(const std::string& name) const {
  if (!all_.tables.contains(prefix_ + name)) refuse(name);
  return all_.tables.at(prefix_ + name);
}

Tensor StateDict::tensor(const std::string& name, DType dtype, const Shape& shape) const {
  const Tensor found = tensor(name);
  if (found.shape() != shape || is_floating(found.dtype()) != is_floating(dtype)) refuse(name);
  return found.to(dtype);
}

const Extras::Unread& StateDict::unread(const std::string& name, const Tensor& parameter) const {
  const auto found = all_.unread.find(prefix_ + name);
  if (found == all_.unread.end()) refuse(name);
  const TensorInfo& info = found->second.info;
  if (info.shape != parameter.shape() || !is_floating(info.dtype)) refuse(name);
  return found->second;
}

Tensor StateDict::list(const std::string& name, DType dtype, std::int64_t group, std::int64_t least) const {
  Tensor found = tensor(name);
  if (found.dtype() != dtype || found.elements() % group != 0 || found.elements() < least * group)
    refuse(name);
  return found;
}

std::string StateDict::words(const std::string& name) const {
  const auto bytes = list(name, uint8, 1, 0).to_vector<std::uint8_t>();
  return {bytes.begin(), bytes.end()};
}

std::vector<std::int64_t> StateDict::integers(const std::string& name, std::int64_t group,
                                              std::int64_t least) const {
  return list(name, int64, group, least).to_vector<std::int64_t>();
}

std::vector<double> StateDict::numbers(const std::string& name, std::int64_t group,
                                       std::int64_t least) const {
  return list(name, float64, group, least).to_vector<double>();
}

std::vector<std::string> StateDict::names() const {
  std::vector<std::string> names;
  for (auto next = all_.tensors.lower_bound(prefix_);
       next != all_.tensors.end() && next->first.starts_with(prefix_); ++next)
    names.push_back(next->first.substr(prefix_.size()));
  return names;
}

Notes StateDict::notes() const {
  Notes notes;
  const StateDict numbers = within("number"), texts = within("text"), tensors = within("tensor");
  for (const std::string& name : numbers.names()) notes.numbers[name] = numbers.numbers(name, 1)[0];
  for (const std::string& name : texts.names()) notes.texts[name] = texts.words(name);
  for (const std::string& name : tensors.names()) notes.tensors[name] = tensors.tensor(name);
  return notes;
}

}  // namespace tare::nn
