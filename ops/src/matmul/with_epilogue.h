#pragma once

#include "fused/op.h"
#include "matmul/op.h"

namespace tare {

/// A matrix product together with an epilogue: a Fused op without sums that reads the product, such as a
/// bias, an activation and a residual connection. The CPU applies the epilogue to each block of the product
/// while the block is in the cache.
///
/// The inputs are a, b and the epilogue's other inputs. The outputs are the epilogue's outputs and then the
/// product, unless the product is computed in the memory of one of those outputs.
struct MatMulWithEpilogue : Op {
  MatMulWithEpilogue(MatMul product, Fused epilogue, const TensorSpec& read, int product_input,
                     int product_output)
      : product(std::move(product)),
        epilogue(std::move(epilogue)),
        read(read),
        product_input(product_input),
        product_output(product_output) {}

  std::string_view name() const override { return product.name(); }
  void attributes(Attributes& list) const override {
    epilogue.attributes(list.add("product as input", product_input).add("in output", product_output));
  }
  Traits traits() const override { return {.differentiable = false, .strided = true}; }
  Specs infer(const Specs& inputs) const override {
    Specs outputs = epilogue.outputs;
    if (product_output == std::ssize(outputs)) outputs.push_back(product.infer(inputs)[0]);
    return outputs;
  }
  double flops(const Signature& signature) const override { return product.flops(of_product(signature)); }

  Signature of_product(const Signature& whole) const {
    return {whole.device, {whole.inputs[0], whole.inputs[1]}, product.infer(whole.inputs)};
  }
  Signature of_epilogue(const Signature& whole) const {
    Specs inputs(whole.inputs.begin() + 2, whole.inputs.end());
    inputs.insert(inputs.begin() + product_input, read);
    return {whole.device, inputs, epilogue.outputs};
  }

  MatMul product;
  Fused epilogue;
  TensorSpec read;  ///< The product, in the epilogue's shape.
  int product_input, product_output;
};

}  // namespace tare
