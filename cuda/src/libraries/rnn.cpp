// GRU and LSTM through cuDNN, one layer per call. cuDNN needs all the weights in one block with its own
// layout, so each call copies the weights into the workspace, and their gradients back out. The copies cost
// little compared with a whole sequence, and they let the parameters remain ordinary tensors.
#include "libraries/cudnn_handle.h"
#include "libraries/owned.h"
#include "memory/heap.h"
#include "recurrent/op.h"

namespace tare::cuda {
namespace {

using Pass = LibraryRecurrence::Pass;

Owned<cudnnTensorStruct> new_tensor() {
  return create(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
}

int narrow(std::int64_t size) { return static_cast<int>(size); }

class RecurrenceByCudnn final : public Kernel {
 public:
  RecurrenceByCudnn(LibraryRecurrence op, const Signature& signature)
      : op_(std::move(op)),
        x_(signature.inputs[0]),
        directions_(narrow(signature.inputs[1].shape[0])),
        units_(narrow(signature.inputs[1].shape[2])),
        cudnn_(Cudnn::of(signature.device)) {
    const cudnnDataType_t type = cudnn_type(x_.dtype);
    cudnn_.query([&](cudnnHandle_t handle) {
      check(cudnnSetDropoutDescriptor(no_dropout_.get(), handle, 0, nullptr, 0, 0),
            "cudnnSetDropoutDescriptor");
    });
    // For float32, cuDNN's default math is TF32. The 16-bit types accumulate in float32.
    const bool is_half = size_of(x_.dtype) == 2;
    const cudnnMathType_t math = is_half           ? CUDNN_TENSOR_OP_MATH
                                 : op_.allows_tf32 ? CUDNN_DEFAULT_MATH
                                                   : CUDNN_FMA_MATH;
    check(cudnnSetRNNDescriptor_v8(
              layer_.get(), CUDNN_RNN_ALGO_STANDARD, op_.cell == RnnCell::gru ? CUDNN_GRU : CUDNN_LSTM,
              CUDNN_RNN_DOUBLE_BIAS, directions_ == 2 ? CUDNN_BIDIRECTIONAL : CUDNN_UNIDIRECTIONAL,
              CUDNN_LINEAR_INPUT, type, is_half ? CUDNN_DATA_FLOAT : type, math, narrow(x_.shape[2]), units_,
              units_, 1, no_dropout_.get(), CUDNN_RNN_PADDED_IO_ENABLED),
          "cudnnSetRNNDescriptor_v8");
    const int extents[] = {directions_, narrow(x_.shape[0]), units_};
    const int strides[] = {extents[1] * units_, units_, 1};
    check(cudnnSetTensorNdDescriptor(state_.get(), type, 3, extents, strides), "cudnnSetTensorNdDescriptor");

    cudnn_.query([&](cudnnHandle_t handle) {
      check(cudnnGetRNNWeightSpaceSize(handle, layer_.get(), &weight_bytes_), "cudnnGetRNNWeightSpaceSize");
      // The sizes must suffice for any lengths, and ragged batches may need more memory than full ones.
      std::vector<int> lengths = lengths_from(nullptr);
      for (const int first : {lengths[0], 1}) {
        lengths[0] = first;
        const Sizes sizes = sizes_for(handle, describe_sequences(x_.shape[2], lengths).get());
        room_ = {std::max(room_.work, sizes.work), std::max(room_.reserve, sizes.reserve)};
      }
    });
    saved_bytes = room_.reserve;
    work_at_ = round_up(weight_bytes_) * (op_.pass == Pass::backward ? 2 : 1);
    workspace_bytes = work_at_ + room_.work;
  }

  void run(const Launch& launch) const override {
    const std::vector<int> lengths = lengths_from(launch.in<std::int64_t>(3));
    const auto xs = describe_sequences(x_.shape[2], lengths);
    const auto ys = describe_sequences(directions_ * units_, lengths);
    cudnn_.queue(launch, [&](cudnnHandle_t handle) {
      if (const Sizes sizes = sizes_for(handle, xs.get());
          sizes.work > room_.work || sizes.reserve > room_.reserve) {
        fail<DeviceError>(
            "cuDNN needs more memory for these sequence lengths than was planned; set TARE_CUDNN_RNN=0");
      }
      const Call call{handle, launch, xs.get(), ys.get(), static_cast<std::byte*>(launch.workspace)};
      clear(call);
      move_weights(call, call.weights, launch.inputs.subspan(LibraryRecurrence::first_weight), true);
      op_.pass == Pass::backward ? backward(call) : forward(call);
    });
  }

 private:
  struct Sizes {
    std::size_t work = 0, reserve = 0;
  };
  struct Call {
    cudnnHandle_t handle;
    const Launch& launch;
    cudnnRNNDataDescriptor_t xs, ys;
    std::byte* weights;  // The start of the workspace.
  };

  cudnnForwardMode_t mode() const {
    return op_.pass == Pass::inference ? CUDNN_FWD_MODE_INFERENCE : CUDNN_FWD_MODE_TRAINING;
  }

  std::vector<int> lengths_from(const std::int64_t* given) const {
    std::vector<int> lengths(x_.shape[0], narrow(x_.shape[1]));
    for (std::size_t i = 0; given != nullptr && i < lengths.size(); ++i)
      lengths[i] = narrow(std::min(given[i], x_.shape[1]));
    return lengths;
  }

  Owned<cudnnRNNDataStruct> describe_sequences(std::int64_t width, const std::vector<int>& lengths) const {
    static double zero = 0;  // All-zero bits are 0 in every dtype.
    auto sequences = create(cudnnCreateRNNDataDescriptor, cudnnDestroyRNNDataDescriptor);
    check(cudnnSetRNNDataDescriptor(sequences.get(), cudnn_type(x_.dtype),
                                    CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED, narrow(x_.shape[1]),
                                    narrow(x_.shape[0]), narrow(width), lengths.data(), &zero),
          "cudnnSetRNNDataDescriptor");
    return sequences;
  }

  Sizes sizes_for(cudnnHandle_t handle, cudnnRNNDataDescriptor_t xs) const {
    Sizes sizes;
    check(cudnnGetRNNTempSpaceSizes(handle, layer_.get(), mode(), xs, &sizes.work, &sizes.reserve),
          "cudnnGetRNNTempSpaceSizes");
    return sizes;
  }

  /// Zeroes the weight and gradient blocks. The weight block may have gaps, and cuDNN accumulates into the
  /// gradient block.
  void clear(const Call& call) const {
    check(cudaMemsetAsync(call.weights, 0, work_at_, static_cast<cudaStream_t>(call.launch.stream)),
          "cudaMemsetAsync");
  }

  /// Copies weights between Tare's tensors and cuDNN's block. Gates that are adjacent in the block are copied
  /// together.
  void move_weights(const Call& call, std::byte* block, std::span<void* const> tensors,
                    bool into_block) const {
    const int gates = gates_of(op_.cell);
    const Owned<cudnnTensorStruct> shapes[] = {new_tensor(), new_tensor()};
    for (int i = 0; i < 4 * directions_; ++i) {
      const bool is_recurrent = i % 2 == 1;
      const bool is_bias = i % 4 >= 2;
      const std::size_t bytes = units_ *
                                (is_bias        ? 1
                                 : is_recurrent ? units_
                                                : x_.shape[2]) *
                                size_of(x_.dtype);
      const auto place_of = [&](int gate) {
        void* places[2] = {};
        check(cudnnGetRNNWeightParams(call.handle, layer_.get(), i / 4, weight_bytes_, block,
                                      gate + (is_recurrent ? gates : 0), shapes[0].get(), &places[0],
                                      shapes[1].get(), &places[1]),
              "cudnnGetRNNWeightParams");
        return static_cast<std::byte*>(places[is_bias ? 1 : 0]);
      };
      for (int first = 0, last = 1; first < gates; first = last++) {
        std::byte* theirs = place_of(first);
        std::byte* ours = static_cast<std::byte*>(tensors[i]) + first * bytes;
        while (last < gates && place_of(last) == theirs + (last - first) * bytes) ++last;
        check(cudaMemcpyAsync(into_block ? theirs : ours, into_block ? ours : theirs, (last - first) * bytes,
                              cudaMemcpyDeviceToDevice, static_cast<cudaStream_t>(call.launch.stream)),
              "cudaMemcpyAsync");
      }
    }
  }

  void forward(const Call& call) const {
    const auto in = call.launch.inputs;
    const auto out = call.launch.outputs;
    check(cudnnRNNForward(call.handle, layer_.get(), mode(), nullptr, call.xs, in[0], call.ys, out[0],
                          state_.get(), in[1], out[1], state_.get(), in[2], out[2], weight_bytes_,
                          call.weights, room_.work, call.weights + work_at_, op_.reserve_bytes, out[3]),
          "cudnnRNNForward");
  }

  void backward(const Call& call) const {
    const auto in = call.launch.inputs;
    const auto given = in.last(5);  // y, dy, dh, dc, reserve
    const auto out = call.launch.outputs;
    std::byte* gradients = call.weights + round_up(weight_bytes_);
    std::byte* work = call.weights + work_at_;
    check(cudnnRNNBackwardData_v8(call.handle, layer_.get(), nullptr, call.ys, given[0], given[1], call.xs,
                                  out[0], state_.get(), in[1], given[2], out[1], state_.get(), in[2],
                                  given[3], out[2], weight_bytes_, call.weights, room_.work, work,
                                  op_.reserve_bytes, out[3]),
          "cudnnRNNBackwardData_v8");
    check(cudnnRNNBackwardWeights_v8(call.handle, layer_.get(), CUDNN_WGRAD_MODE_ADD, nullptr, call.xs, in[0],
                                     state_.get(), in[1], call.ys, given[0], weight_bytes_, gradients,
                                     room_.work, work, op_.reserve_bytes, out[3]),
          "cudnnRNNBackwardWeights_v8");
    move_weights(call, gradients, out.subspan(LibraryRecurrence::first_weight), false);
  }

  LibraryRecurrence op_;
  TensorSpec x_;
  int directions_, units_;
  Cudnn& cudnn_;
  Owned<cudnnDropoutStruct> no_dropout_ = create(cudnnCreateDropoutDescriptor, cudnnDestroyDropoutDescriptor);
  Owned<cudnnRNNStruct> layer_ = create(cudnnCreateRNNDescriptor, cudnnDestroyRNNDescriptor);
  Owned<cudnnTensorStruct> state_ = new_tensor();
  std::size_t weight_bytes_ = 0, work_at_ = 0;
  Sizes room_;
};

std::unique_ptr<Kernel> prepare_recurrence(const Op& op, const Signature& signature) {
  const bool has_bfloat16 = Gpu::of(signature.device).has_bfloat16() && cudnnGetVersion() >= 91300;
  if (signature.inputs[0].dtype == bfloat16 && !has_bfloat16) return nullptr;
  return std::make_unique<RecurrenceByCudnn>(static_cast<const LibraryRecurrence&>(op), signature);
}

const KernelRegistration registration(typeid(LibraryRecurrence), DeviceType::cuda, prepare_recurrence,
                                      {.cached = true});

}  // namespace
}  // namespace tare::cuda
