#include "simulator/libraries/cudnn_rnn_descriptors.h"

#include <algorithm>
#include <limits>

namespace tare::simulator {
namespace {

constexpr int most_steps = 65535;

struct DropoutDescriptor {
  static constexpr const char* kind = "cuDNN dropout descriptor";
  bool is_set = false;
};

template <class Object, class Token>
cudnnStatus_t create(const char* name, Token* descriptor) {
  return cudnn_call(name, [&] {
    require(descriptor != nullptr, "there is nowhere to put the descriptor");
    *descriptor = static_cast<Token>(Registry<Object>::add(std::make_shared<Object>()));
  });
}

template <class Object>
cudnnStatus_t destroy(const char* name, void* descriptor) {
  return cudnn_call(name, [&] {
    if (descriptor != nullptr) Registry<Object>::remove(descriptor);
  });
}

int product_bits(cudnnDataType_t type, cudnnDataType_t precision, cudnnMathType_t math) {
  require(math <= CUDNN_FMA_MATH, "no such math type");
  const bool is_narrow = type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16;
  require_simulated(
      precision == type ? type != CUDNN_DATA_BFLOAT16 : is_narrow && precision == CUDNN_DATA_FLOAT,
      "the math precision does not go with the data type");
  return type == CUDNN_DATA_FLOAT && math != CUDNN_FMA_MATH ? tf32_bits
                                                            : significand_bits(element_type(type));
}

}  // namespace

RnnDescriptor rnn_on_device(cudnnRNNDescriptor_t descriptor) {
  RnnDescriptor rnn = to_read<RnnDescriptor>(descriptor);
  if (!is_ampere_or_later(current_device())) {
    require(rnn.type != CUDNN_DATA_BFLOAT16, "bfloat16 needs compute capability 8.0",
            CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH);
    rnn.network.product_bits = significand_bits(element_type(rnn.type));
  }
  const bool is_widened = rnn.type == CUDNN_DATA_FLOAT && settings().wide_sums;
  rnn.network.storage = is_widened ? CUDA_R_64F : element_type(rnn.type);
  return rnn;
}

}  // namespace tare::simulator

using namespace tare::simulator;

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* tensorDesc) {
  return create<TensorDescriptor>("cudnnCreateTensorDescriptor", tensorDesc);
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensorDesc) {
  return destroy<TensorDescriptor>("cudnnDestroyTensorDescriptor", tensorDesc);
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc, cudnnDataType_t dataType,
                                         int nbDims, const int dimA[], const int strideA[]) {
  return cudnn_call("cudnnSetTensorNdDescriptor", [&] {
    require(nbDims >= 2, "a tensor needs at least two axes");
    require_simulated(nbDims <= CUDNN_DIM_MAX, "the tensor has too many axes");
    require(dimA != nullptr && strideA != nullptr, "the sizes or strides are null");
    std::int64_t count = 1;
    for (int axis = 0; axis < nbDims; ++axis) {
      require(dimA[axis] > 0, "a size is not positive");
      count *= dimA[axis];
      require_simulated(count <= std::numeric_limits<int>::max(), "the tensor has too many elements");
    }
    to_write<TensorDescriptor>(tensorDesc) = {
        dataType, {dimA, dimA + nbDims}, {strideA, strideA + nbDims}, true};
  });
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc, int nbDimsRequested,
                                         cudnnDataType_t* dataType, int* nbDims, int dimA[], int strideA[]) {
  return cudnn_call("cudnnGetTensorNdDescriptor", [&] {
    const auto& tensor = to_write<TensorDescriptor>(tensorDesc);  // One that was never set has no axes.
    require(nbDims != nullptr, "there is nowhere to put the number of axes");
    *nbDims = static_cast<int>(tensor.sizes.size());
    const int count = std::min(nbDimsRequested, *nbDims);
    if (dataType != nullptr) *dataType = tensor.type;
    if (dimA != nullptr) std::copy_n(tensor.sizes.begin(), count, dimA);
    if (strideA != nullptr) std::copy_n(tensor.strides.begin(), count, strideA);
  });
}

cudnnStatus_t cudnnCreateDropoutDescriptor(cudnnDropoutDescriptor_t* dropoutDesc) {
  return create<DropoutDescriptor>("cudnnCreateDropoutDescriptor", dropoutDesc);
}

cudnnStatus_t cudnnDestroyDropoutDescriptor(cudnnDropoutDescriptor_t dropoutDesc) {
  return destroy<DropoutDescriptor>("cudnnDestroyDropoutDescriptor", dropoutDesc);
}

cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t dropoutDesc, cudnnHandle_t handle,
                                        float dropout, void* states, size_t stateSizeInBytes,
                                        unsigned long long /*seed*/) {
  return cudnn_call("cudnnSetDropoutDescriptor", [&] {
    use_handle(handle);
    require_simulated(dropout == 0 && states == nullptr && stateSizeInBytes == 0, "dropout is not simulated");
    Registry<DropoutDescriptor>::find(dropoutDesc)->is_set = true;
  });
}

cudnnStatus_t cudnnCreateRNNDescriptor(cudnnRNNDescriptor_t* rnnDesc) {
  return create<RnnDescriptor>("cudnnCreateRNNDescriptor", rnnDesc);
}

cudnnStatus_t cudnnDestroyRNNDescriptor(cudnnRNNDescriptor_t rnnDesc) {
  return destroy<RnnDescriptor>("cudnnDestroyRNNDescriptor", rnnDesc);
}

cudnnStatus_t cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t rnnDesc, cudnnRNNAlgo_t algo,
                                       cudnnRNNMode_t cellMode, cudnnRNNBiasMode_t biasMode,
                                       cudnnDirectionMode_t dirMode, cudnnRNNInputMode_t inputMode,
                                       cudnnDataType_t dataType, cudnnDataType_t mathPrec,
                                       cudnnMathType_t mathType, int32_t inputSize, int32_t hiddenSize,
                                       int32_t projSize, int32_t numLayers,
                                       cudnnDropoutDescriptor_t dropoutDesc, uint32_t auxFlags) {
  return cudnn_call("cudnnSetRNNDescriptor_v8", [&] {
    require(std::min({inputSize, hiddenSize, projSize, numLayers}) > 0, "a size is not positive");
    require((auxFlags & ~CUDNN_RNN_PADDED_IO_ENABLED) == 0, "no such flag");
    require_simulated(algo == CUDNN_RNN_ALGO_STANDARD, "only the standard algorithm is simulated");
    require_simulated(cellMode == CUDNN_GRU || cellMode == CUDNN_LSTM, "only GRU and LSTM are simulated");
    require_simulated(biasMode == CUDNN_RNN_DOUBLE_BIAS, "only double biases are simulated");
    require_simulated(inputMode == CUDNN_LINEAR_INPUT, "only linear input is simulated");
    require_simulated(projSize == hiddenSize, "projections are not simulated");
    require_simulated(numLayers == 1, "only one layer is simulated");
    require(dropoutDesc == nullptr || Registry<DropoutDescriptor>::find(dropoutDesc)->is_set,
            "the dropout descriptor is not set");
    const Network network{
        .is_lstm = cellMode == CUDNN_LSTM,
        .directions = dirMode == CUDNN_BIDIRECTIONAL ? 2 : 1,
        .inputs = inputSize,
        .hidden = hiddenSize,
        .product_bits = product_bits(dataType, mathPrec, mathType),
    };
    to_write<RnnDescriptor>(rnnDesc) = {dataType, network, auxFlags == CUDNN_RNN_PADDED_IO_ENABLED, true};
  });
}

cudnnStatus_t cudnnCreateRNNDataDescriptor(cudnnRNNDataDescriptor_t* rnnDataDesc) {
  return create<DataDescriptor>("cudnnCreateRNNDataDescriptor", rnnDataDesc);
}

cudnnStatus_t cudnnDestroyRNNDataDescriptor(cudnnRNNDataDescriptor_t rnnDataDesc) {
  return destroy<DataDescriptor>("cudnnDestroyRNNDataDescriptor", rnnDataDesc);
}

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t rnnDataDesc, cudnnDataType_t dataType,
                                        cudnnRNNDataLayout_t layout, int maxSeqLength, int batchSize,
                                        int vectorSize, const int seqLengthArray[], void* paddingFill) {
  return cudnn_call("cudnnSetRNNDataDescriptor", [&] {
    const cudaDataType type = element_type(dataType);
    require(std::min({maxSeqLength, batchSize, vectorSize}) > 0, "a size is not positive");
    require_simulated(maxSeqLength <= most_steps, "there are too many steps");
    require(layout <= CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED, "no such layout");
    require_simulated(layout != CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, "the packed layout is not simulated");
    require(seqLengthArray != nullptr, "the lengths are null");
    const Batch batch{layout == CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED,
                      maxSeqLength,
                      {seqLengthArray, seqLengthArray + batchSize}};
    const auto [shortest, longest] = std::ranges::minmax(batch.lengths);
    require(shortest >= 0 && longest <= maxSeqLength, "a length is negative or exceeds the number of steps");
    const auto fill = paddingFill == nullptr ? std::nullopt : std::optional(read_element(type, paddingFill));
    to_write<DataDescriptor>(rnnDataDesc) = {dataType, batch, vectorSize, fill, true};
  });
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                         size_t* weightSpaceSize) {
  return cudnn_call("cudnnGetRNNWeightSpaceSize", [&] {
    const auto use = use_handle(handle);
    require(weightSpaceSize != nullptr, "there is nowhere to put the size");
    *weightSpaceSize = rnn_on_device(rnnDesc).weight_bytes();
  });
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, int32_t pseudoLayer,
                                      size_t weightSpaceSize, const void* weightSpace, int32_t linLayerID,
                                      cudnnTensorDescriptor_t mDesc, void** mAddr,
                                      cudnnTensorDescriptor_t bDesc, void** bAddr) {
  return cudnn_call("cudnnGetRNNWeightParams", [&] {
    const auto use = use_handle(handle);
    const RnnDescriptor rnn = rnn_on_device(rnnDesc);
    require(pseudoLayer >= 0 && pseudoLayer < rnn.network.directions, "no such pseudo-layer");
    require(linLayerID >= 0 && linLayerID < 2 * rnn.network.gates(), "no such linear layer");
    require(weightSpaceSize >= rnn.weight_bytes(), "the weight space is too small");
    const auto describe = [&](cudnnTensorDescriptor_t tensor, void** address, std::int64_t offset,
                              int columns) {
      const int rows = static_cast<int>(rnn.network.hidden);
      if (tensor != nullptr) {
        to_write<TensorDescriptor>(tensor) = {
            rnn.type, {1, rows, columns}, {rows * columns, columns, 1}, true};
      }
      // In integers, because a null weight space asks for offsets.
      const auto start = reinterpret_cast<std::uintptr_t>(weightSpace);
      if (address != nullptr)
        *address = std::bit_cast<void*>(start + offset * element_size(element_type(rnn.type)));
    };
    const Linear linear = rnn.network.linear(pseudoLayer, linLayerID);
    describe(mDesc, mAddr, linear.matrix, static_cast<int>(linear.columns));
    describe(bDesc, bAddr, linear.bias, 1);
  });
}
