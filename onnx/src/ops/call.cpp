#include "ops/call.h"

#include <tare/ops/view.h>

#include <cmath>

#include "base/fail.h"
#include "tensor/impl.h"

namespace tare::onnx {
namespace {

ThreadState on_host(ThreadState state) {
  state.mode = Mode::eager;
  state.tracer = nullptr;
  state.dry_run = nullptr;
  state.split = nullptr;
  state.grad = state.training = false;
  state.precision = PrecisionPolicy::full;
  state.device = Device::cpu();
  state.owner.kind = memory::Kind::data;
  return state;
}

template <class T>
std::vector<T> elements_of(const Value& value) {
  if (!value.is_known()) return value.plain().to_vector<T>();
  const OnHost on_host;
  return value.plain().to_vector<T>();
}

Scalar only_element(const Value& value) {
  if (value.stored().elements() != 1)
    fail<ShapeError>("got a tensor of {}, expected one element", value.shape());
  if (value.dtype() == boolean) return static_cast<bool>(elements_of<bool>(value)[0]);
  return is_floating(value.dtype()) ? Scalar(elements_of<double>(value)[0])
                                    : Scalar(elements_of<std::int64_t>(value)[0]);
}

const Value& given(const Call& call, std::size_t input) {
  if (!call.has(input)) fail<ValueError>("{}: input {} is missing", call.node.type, input);
  return call.inputs[input];
}

}  // namespace

OnHost::OnHost() : Scoped(this_thread, on_host(this_thread)) {}

Value known_number(Scalar number, DType dtype) {
  const OnHost on_host;
  Value value = full({}, number, {dtype});
  value.kind = Value::Kind::folded;
  return value;
}

Value on_device(const Value& value, Device device) {
  if (!value.is_known()) return value;
  const Tensor& x = value.stored();
  if (x.elements() == 1) return value.with(full(x.shape(), only_element(value), {x.dtype(), device}));
  if (value.kind == Value::Kind::constant) return value.with(x.to(device));
  // Create a fresh tensor, so that a split batch can detect whether the value depends on the number of
  // samples.
  const Tensor dense = [&] {
    const OnHost on_host;
    return x.contiguous();
  }();
  return value.with(Tensor::from_memory(TensorImpl::of(dense).data(), x.shape(), x.dtype()).to(device));
}

Value Call::operator[](std::size_t input) const {
  return is_folded ? given(*this, input) : on_device(given(*this, input), device);
}

Value Aligned::result(const Tensor& y) const {
  return {Value(y).expanded_to(static_cast<int>(order.size())).stored(), order};
}

Aligned Call::aligned(std::size_t tensors) const {
  // The choice of axis order ignores the sizes, so that a step has the same layout for every batch.
  const auto weight = [](const Value& x) {
    return std::tuple(x.defined() ? x.rank() : -1, !x.is_known(), !std::ranges::is_sorted(x.order()));
  };
  Aligned all{{}, std::ranges::max_element(inputs, {}, weight)->order()};
  const auto takes_type_from = [](const Value& number, const Value& other) {
    return other.defined() && !other.is_known() && other.dtype() != boolean && number.dtype() != boolean &&
           is_floating(other.dtype()) == is_floating(number.dtype());
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Value& x = inputs[i];
    if (!x.defined()) {
      all.operands.emplace_back(Tensor());
    } else if (i >= tensors && x.is_known() && x.stored().elements() == 1 &&
               std::ranges::any_of(inputs, std::bind_front(takes_type_from, x))) {
      all.operands.emplace_back(only_element(x));
    } else if (std::ranges::is_sorted(all.order)) {
      all.operands.emplace_back(plain(i));
    } else {
      all.operands.emplace_back(
          (*this)[i].expanded_to(static_cast<int>(all.order.size())).in_order(all.order));
    }
  }
  return all;
}

Integers Call::integers(std::size_t input) const { return elements_of<std::int64_t>(given(*this, input)); }
std::vector<double> Call::reals(std::size_t input) const { return elements_of<double>(given(*this, input)); }
Scalar Call::number(std::size_t input) const { return only_element(given(*this, input)); }

std::int64_t Call::whole_number(std::size_t input) const {
  const Scalar given = number(input);
  if (given.kind() == Scalar::Kind::floating && !(std::abs(given.as<double>()) < 0x1p63))
    fail<ValueError>("{}: got {} as input {}, expected a whole number", node.type, given, input);
  return given.as<std::int64_t>();
}

std::int64_t Call::integer(std::string_view attribute, std::optional<std::int64_t> otherwise) const {
  if (const Attribute* found = node.find(attribute)) return found->integer_list[0];
  if (!otherwise) fail<ValueError>("{}: the attribute '{}' is missing", node.type, attribute);
  return *otherwise;
}

double Call::real(std::string_view attribute, double otherwise) const {
  const Attribute* found = node.find(attribute);
  return found != nullptr ? found->real_list[0] : otherwise;
}

std::string Call::word(std::string_view attribute, std::string_view otherwise) const {
  const Attribute* found = node.find(attribute);
  return found != nullptr ? found->word_list[0] : std::string(otherwise);
}

Integers Call::integers(std::string_view attribute, const Integers& otherwise) const {
  const Attribute* found = node.find(attribute);
  return found != nullptr ? found->integer_list : otherwise;
}

std::optional<Integers> Call::list(std::string_view attribute, std::size_t input) const {
  if (has(input)) return integers(input);
  return node.find(attribute) != nullptr ? std::optional(integers(attribute, {})) : std::nullopt;
}

DType Call::type(std::string_view attribute, DType otherwise) const {
  return dtype_of_code(integer(attribute, code_of(otherwise))).value();
}

char Operator::role(std::size_t input) const {
  char last = 0;
  for (const char letter : inputs) {
    if (letter == '*') return last;
    if (letter == '|') continue;
    if (input-- == 0) return letter;
    last = letter;
  }
  return 0;
}

const Operator* find_operator(std::string_view type) {
  const auto found = std::ranges::lower_bound(operators(), type, {}, &Operator::type);
  return found != operators().end() && found->type == type ? &*found : nullptr;
}

}  // namespace tare::onnx
