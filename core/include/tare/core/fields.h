// Named tensors, for the inputs or outputs of a model that has more than one.
//
//   Fields in{{"text", words}, {"numbers", table}};
//   Tensor text = in["text"];
#pragma once

#include <tare/core/tensor.h>

#include <functional>
#include <string_view>

namespace tare {

/// An ordered collection of named tensors. A single tensor needs no name, and converts to and from Fields
/// implicitly.
class TARE_API Fields {
 public:
  /// A tensor and its name.
  struct Field {
    std::string name;
    Tensor tensor;
  };

  Fields() = default;
  /// Creates a single field with an empty name, or no field if `tensor` is undefined.
  Fields(const Tensor& tensor);
  /// Creates fields in the given order. Throws a ValueError if a name repeats or a tensor is undefined.
  Fields(std::initializer_list<Field> fields);

  /// Returns the only tensor, whatever its name, or an undefined tensor if there are no fields. Throws a
  /// TypeError if there are several.
  operator Tensor() const;
  /// Returns the tensor called `name`. If there is none, throws a ValueError that lists the fields.
  Tensor operator[](std::string_view name) const;
  /// Returns whether there is a field called `name`.
  bool contains(std::string_view name) const;
  /// Replaces the field called `name`, or appends it if it is new.
  Fields& set(const std::string& name, const Tensor& tensor);

  /// Returns fields with the same names, in which each tensor is replaced by `function(tensor)`.
  Fields map(const std::function<Tensor(const Tensor&)>& function) const;
  /// Returns the fields with every tensor on `device`.
  [[nodiscard]] Fields to(Device device) const;
  /// Returns the batch size, which is the extent of the first axis. Throws a ShapeError if the tensors
  /// disagree on it.
  std::int64_t samples() const;

  bool empty() const { return fields_.empty(); }
  std::size_t size() const { return fields_.size(); }
  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }

 private:
  std::vector<Field> fields_;
};

/// Formats the names, types and shapes of the fields, without their values.
TARE_API std::string to_string(const Fields& fields);

}  // namespace tare
