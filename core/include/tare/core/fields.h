// Named tensors, in order: the inputs or outputs of a model that has several. One tensor needs no name, and
// converts to and from Fields by itself.
//
//   Fields in{{"text", words}, {"numbers", table}};
//   Tensor text = in["text"];
#pragma once

#include <tare/core/tensor.h>

#include <functional>
#include <string_view>

namespace tare {

class TARE_API Fields {
 public:
  struct Field {
    std::string name;
    Tensor tensor;
  };

  Fields() = default;
  /// One field with an empty name, or none if the tensor is undefined.
  Fields(const Tensor& tensor);
  Fields(std::initializer_list<Field> fields);

  /// The only tensor, whatever its name; undefined if there is none. With several it is an error.
  operator Tensor() const;
  /// A name that is missing is an error, which lists those there are.
  Tensor operator[](std::string_view name) const;
  bool contains(std::string_view name) const;
  /// Replaces a field, or adds it at the end.
  Fields& set(const std::string& name, const Tensor& tensor);

  /// The same names, for `function` of each tensor.
  Fields map(const std::function<Tensor(const Tensor&)>& function) const;
  [[nodiscard]] Fields to(Device device) const;
  /// The extent of the first axis, which all must share.
  std::int64_t samples() const;

  bool empty() const { return fields_.empty(); }
  std::size_t size() const { return fields_.size(); }
  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }

 private:
  std::vector<Field> fields_;
};

/// Names, types and shapes, without values.
TARE_API std::string to_string(const Fields& fields);

}  // namespace tare
