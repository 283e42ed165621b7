// The default implementations of Op's methods.
#include <tare/core/op.h>

#include "base/fail.h"

namespace tare {
namespace {

struct AttributeText final : Attributes {
  void receive(std::string_view name, const Value& value) override {
    all += text("{}{} ", all.empty() ? "" : ", ", name);
    std::visit([&](const auto& each) { append(each); }, value);
  }
  void append(const auto& value) { all += text("{}", value); }
  void append(std::span<const std::int64_t> list) {
    for (std::size_t i = 0; i < list.size(); ++i) all += text("{}{}", i == 0 ? "" : "x", list[i]);
  }

  std::string all;
};

}  // namespace

std::string Op::settings() const {
  AttributeText list;
  attributes(list);
  return list.all;
}

Backward Op::gradient(const Tensors& /*inputs*/, const Tensors& /*outputs*/) const {
  return [op = name()](const Tensors&) -> Tensors { fail<GradientError>("{}: the op has no gradient", op); };
}

}  // namespace tare
