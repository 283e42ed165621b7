// What the descriptors of products, pointwise operations, reductions and reshapes mean, and how they join.
#include <algorithm>
#include <set>

#include "simulator/libraries/cudnn_descriptor.h"

namespace tare::simulator {
namespace {

constexpr auto shape_mismatch = CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH;

double real_or(const Descriptor& descriptor, cudnnBackendAttributeName_t name, double otherwise) {
  return descriptor.values.contains(name) ? descriptor.at(name).real : otherwise;
}

/// Whether `small` is `large`, but for axes of size 1 and, if `grouped`, heads that each serve a group.
bool serves(const Operand& small, const Operand& large, int axis, bool grouped) {
  const std::int64_t size = small.sizes[axis];
  return size == 1 || size == large.sizes[axis] || (grouped && axis == 1 && large.sizes[axis] % size == 0);
}

class FusionReader {
 public:
  Fusion::Step read(const Descriptor& operation) {
    switch (operation.type) {
      case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: return matmul(operation);
      case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return pointwise(operation);
      case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: return reduction(operation);
      case CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR: return reshape(operation);
      default: refuse(CUDNN_STATUS_NOT_SUPPORTED, "convolutions and norms are only simulated alone");
    }
  }

  /// Puts the steps in an order in which they can run.
  Problem join(std::vector<Fusion::Step> waiting) {
    std::set<int> unmade;
    for (const Fusion::Step& step : waiting) {
      require(unmade.insert(step.output).second, "two operations write one tensor");
      require(fusion_.places[step.output] != Fusion::Place::host, "an output is passed by value");
    }
    Problem problem;
    for (const auto& [id, index] : indices_) {
      if (fusion_.places[index] != Fusion::Place::nowhere) problem.ids.emplace(id, index);
      require(problem.ids.contains(id) || unmade.contains(index), "no operation writes a virtual tensor");
    }
    while (!waiting.empty()) {
      const auto ready = std::ranges::find_if(waiting, [&](const Fusion::Step& step) {
        return std::ranges::none_of(step.inputs, [&](int input) { return unmade.contains(input); });
      });
      require(ready != waiting.end(), "the graph has a cycle");
      unmade.erase(ready->output);
      fusion_.steps.push_back(*ready);
      waiting.erase(ready);
    }
    problem.fusion = fusion_;
    return problem;
  }

 private:
  const Operand& tensor(int index) const { return fusion_.tensors[index]; }

  int add(const Descriptor& operation, cudnnBackendAttributeName_t name, const char* role) {
    const Descriptor& descriptor = operation.part(name);
    const Operand given = read_tensor(descriptor, role);
    const Fusion::Place place = place_of(descriptor);
    require_simulated(given.type != CUDA_R_8U || place == Fusion::Place::nowhere,
                      "only virtual tensors of booleans are simulated");
    const auto [entry, is_new] =
        indices_.emplace(descriptor.integer(CUDNN_ATTR_TENSOR_UNIQUE_ID), fusion_.tensors.size());
    if (is_new) {
      fusion_.tensors.push_back(given);
      fusion_.places.push_back(place);
    }
    const Operand& known = tensor(entry->second);
    require(known.sizes == given.sizes && known.strides == given.strides && known.type == given.type &&
                known.alignment == given.alignment && fusion_.places[entry->second] == place,
            "two different tensors have the same id");
    return entry->second;
  }

  Fusion::Step matmul(const Descriptor& operation) {
    const Descriptor& options = operation.part(CUDNN_ATTR_OPERATION_MATMUL_DESC);
    Fusion::Step step{.kind = Fusion::Kind::matmul,
                      .padding = real_or(options, CUDNN_ATTR_MATMUL_PADDING_VALUE, 0)};
    step.inputs[0] = add(operation, CUDNN_ATTR_OPERATION_MATMUL_ADESC, "a product's A");
    step.inputs[1] = add(operation, CUDNN_ATTR_OPERATION_MATMUL_BDESC, "a product's B");
    step.output = add(operation, CUDNN_ATTR_OPERATION_MATMUL_CDESC, "a product's C");
    const Operand a = tensor(step.inputs[0]), b = tensor(step.inputs[1]), c = tensor(step.output);
    require(a.sizes[2] == c.sizes[2] && b.sizes[3] == c.sizes[3] && a.sizes[3] == b.sizes[2],
            "the matrices of a product disagree in M, N or K", shape_mismatch);
    for (const int axis : {0, 1}) {
      require(serves(a, c, axis, false) && serves(b, c, axis, true) &&
                  c.sizes[axis] == std::max(a.sizes[axis], b.sizes[axis]),
              "the matrices of a product disagree in their batches", shape_mismatch);
    }
    int slot = 1;
    for (const auto name :
         {CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC,
          CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC}) {
      ++slot;
      if (!operation.values.contains(name)) continue;
      step.inputs[slot] = add(operation, name, "a tensor of sequence lengths");
      const Operand& lengths = tensor(step.inputs[slot]);
      require_simulated(
          lengths.type == CUDA_R_32I && lengths.sizes[0] == c.sizes[0] && lengths.count() == c.sizes[0],
          "an override must be int32 and (batch, 1, 1, 1)");
    }
    return step;
  }

  Fusion::Step pointwise(const Descriptor& operation) {
    const Descriptor& options = operation.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const PointwiseMode& mode = *find_pointwise_mode(options.integer(CUDNN_ATTR_POINTWISE_MODE));
    Fusion::Step step{.kind = Fusion::Kind::pointwise,
                      .mode = mode.mode,
                      .alphas = {real_or(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1),
                                 real_or(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1)}};
    if (mode.mode == CUDNN_POINTWISE_GEN_INDEX) {
      const std::int64_t axis = options.integer(CUDNN_ATTR_POINTWISE_AXIS);
      require(axis >= 0 && axis < 4, "no such axis");
      step.axis = static_cast<int>(axis);
    }
    step.output = add(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, "a pointwise output");
    constexpr std::array names{CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                               CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    for (int i = 0; i < 3; ++i) {
      require(operation.values.contains(names[i]) == (i < mode.inputs),
              "a pointwise operation has the wrong number of inputs");
      if (i >= mode.inputs) continue;
      step.inputs[i] = add(operation, names[i], "a pointwise input");
      for (int axis = 0; axis < 4; ++axis) {
        require(serves(tensor(step.inputs[i]), tensor(step.output), axis, false),
                "a pointwise input does not broadcast to the output", shape_mismatch);
      }
    }
    return step;
  }

  Fusion::Step reduction(const Descriptor& operation) {
    const Descriptor& options = operation.part(CUDNN_ATTR_OPERATION_REDUCTION_DESC);
    Fusion::Step step{.kind = Fusion::Kind::reduction,
                      .mode = static_cast<int>(options.integer(CUDNN_ATTR_REDUCTION_OPERATOR))};
    step.inputs[0] = add(operation, CUDNN_ATTR_OPERATION_REDUCTION_XDESC, "a reduction's input");
    step.output = add(operation, CUDNN_ATTR_OPERATION_REDUCTION_YDESC, "a reduction's output");
    for (int axis = 0; axis < 4; ++axis) {
      require(serves(tensor(step.output), tensor(step.inputs[0]), axis, true),
              "a reduction's output does not suit its input", shape_mismatch);
    }
    return step;
  }

  Fusion::Step reshape(const Descriptor& operation) {
    Fusion::Step step{.kind = Fusion::Kind::transpose};
    step.inputs[0] = add(operation, CUDNN_ATTR_OPERATION_RESHAPE_XDESC, "a reshape's input");
    step.output = add(operation, CUDNN_ATTR_OPERATION_RESHAPE_YDESC, "a reshape's output");
    const Operand &from = tensor(step.inputs[0]), &to = tensor(step.output);
    for (int axis = 0; axis < 4; ++axis) {
      const int source = axis < 2 ? axis : 5 - axis;
      require_simulated(to.sizes[axis] == from.sizes[source] &&
                            (to.sizes[axis] == 1 || to.strides[axis] == from.strides[source]),
                        "only reshapes that swap the last two sizes and strides are simulated");
    }
    return step;
  }

  Fusion fusion_;
  std::map<std::int64_t, int> indices_;  ///< By id.
};

}  // namespace

void check_fusion_part(const Descriptor& descriptor) {
  switch (descriptor.type) {
    case CUDNN_BACKEND_MATMUL_DESCRIPTOR:
      require_simulated(descriptor.integer(CUDNN_ATTR_MATMUL_COMP_TYPE) == CUDNN_DATA_FLOAT,
                        "only products in float32 are simulated");
      break;
    case CUDNN_BACKEND_POINTWISE_DESCRIPTOR: {
      const std::int64_t type = descriptor.integer(CUDNN_ATTR_POINTWISE_MATH_PREC);
      require_simulated(type == CUDNN_DATA_FLOAT || type == CUDNN_DATA_INT32 || type == CUDNN_DATA_BOOLEAN,
                        "only pointwise operations in float32, int32 and booleans are simulated");
      require_simulated(find_pointwise_mode(descriptor.integer(CUDNN_ATTR_POINTWISE_MODE)) != nullptr,
                        "this pointwise mode is not simulated");
      break;
    }
    case CUDNN_BACKEND_REDUCTION_DESCRIPTOR: {
      const std::int64_t mode = descriptor.integer(CUDNN_ATTR_REDUCTION_OPERATOR);
      require_simulated((mode == CUDNN_REDUCE_TENSOR_ADD || mode == CUDNN_REDUCE_TENSOR_MAX) &&
                            descriptor.integer(CUDNN_ATTR_REDUCTION_COMP_TYPE) == CUDNN_DATA_FLOAT,
                        "only sums and maxima in float32 are simulated");
      break;
    }
    default: FusionReader().read(descriptor);
  }
}

Problem read_fusion(const Value& operations) {
  FusionReader reader;
  std::vector<Fusion::Step> steps;
  for (const auto& operation : operations.descriptors) steps.push_back(reader.read(*operation));
  return reader.join(std::move(steps));
}

}  // namespace tare::simulator
