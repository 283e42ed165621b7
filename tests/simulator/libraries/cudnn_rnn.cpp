// The passes of cuDNN's RNNs, and the order in which they may use a reserve space.
#include <cmath>

#include "simulator/libraries/cudnn_rnn_call.h"

using namespace tare::simulator;

cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                        cudnnForwardMode_t fwdMode, cudnnRNNDataDescriptor_t xDesc,
                                        size_t* workSpaceSize, size_t* reserveSpaceSize) {
  return cudnn_call("cudnnGetRNNTempSpaceSizes", [&] {
    const auto use = use_handle(handle);
    const RnnCall call(rnnDesc, xDesc, fwdMode);
    if (workSpaceSize != nullptr) *workSpaceSize = call.workspace_bytes();
    if (reserveSpaceSize != nullptr) *reserveSpaceSize = call.reserve_bytes();
  });
}

cudnnStatus_t cudnnRNNForward(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc, cudnnForwardMode_t fwdMode,
                              const int32_t devSeqLengths[], cudnnRNNDataDescriptor_t xDesc, const void* x,
                              cudnnRNNDataDescriptor_t yDesc, void* y, cudnnTensorDescriptor_t hDesc,
                              const void* hx, void* hy, cudnnTensorDescriptor_t cDesc, const void* cx,
                              void* cy, size_t weightSpaceSize, const void* weightSpace, size_t workSpaceSize,
                              void* workSpace, size_t reserveSpaceSize, void* reserveSpace) {
  constexpr const char* name = "cudnnRNNForward";
  return cudnn_call(name, [&] {
    const auto use = use_handle(handle);
    const RnnCall call(rnnDesc, xDesc, fwdMode);
    call.check_y(yDesc);
    call.check_state(hDesc);
    if (call.network.is_lstm) call.check_state(cDesc);
    const double padding = to_read<DataDescriptor>(yDesc).padding_fill.value_or(NAN);
    const Operand weights = call.weights(weightSpace, weightSpaceSize);
    const Operand input = call.x("x", x), first_h = call.h("hx", hx), first_c = call.c("cx", cx);
    const Operand output = call.y("y", y), last_h = call.h("hy", hy), last_c = call.c("cy", cy);
    const Footprint footprint{{weights, input, first_h, first_c},
                              {output, last_h, last_c, call.reserve(reserveSpace, reserveSpaceSize)},
                              call.workspace(workSpace, workSpaceSize)};

    call.submit(name, use->stream, devSeqLengths, footprint, [=] {
      Values outputs(output.count(), padding), tape(call.tape_size());
      const State last =
          call.forward(load(weights, call.network.product_bits), load(input),
                       {call.load_state(first_h), call.load_state(first_c)}, outputs, tape.data());
      if (fwdMode == CUDNN_FWD_MODE_TRAINING) {
        const Reserve reserve = call.view_reserve(reserveSpace);
        store(reserve.tape, tape);
        reserve.stamp() = call.stamp(Pass::forward);
      }
      store(output, outputs);
      store(last_h, last.h);
      store(last_c, last.c);
    });
  });
}

cudnnStatus_t cudnnRNNBackwardData_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                      const int32_t devSeqLengths[], cudnnRNNDataDescriptor_t yDesc,
                                      const void* y, const void* dy, cudnnRNNDataDescriptor_t xDesc, void* dx,
                                      cudnnTensorDescriptor_t hDesc, const void* hx, const void* dhy,
                                      void* dhx, cudnnTensorDescriptor_t cDesc, const void* cx,
                                      const void* dcy, void* dcx, size_t weightSpaceSize,
                                      const void* weightSpace, size_t workSpaceSize, void* workSpace,
                                      size_t reserveSpaceSize, void* reserveSpace) {
  constexpr const char* name = "cudnnRNNBackwardData_v8";
  return cudnn_call(name, [&] {
    const auto use = use_handle(handle);
    const RnnCall call(rnnDesc, xDesc, CUDNN_FWD_MODE_TRAINING);
    call.check_y(yDesc);
    call.check_state(hDesc);
    if (call.network.is_lstm) call.check_state(cDesc);
    const Operand weights = call.weights(weightSpace, weightSpaceSize);
    const Operand output = call.y("y", y), first_h = call.h("hx", hx), first_c = call.c("cx", cx);
    const Operand d_output = call.y("dy", dy), d_last_h = call.h("dhy", dhy), d_last_c = call.c("dcy", dcy);
    const Operand d_input = call.x("dx", dx), d_first_h = call.h("dhx", dhx), d_first_c = call.c("dcx", dcx);
    const Footprint footprint{{weights, output, first_h, first_c, d_output, d_last_h, d_last_c},
                              {d_input, d_first_h, d_first_c, call.reserve(reserveSpace, reserveSpaceSize)},
                              call.workspace(workSpace, workSpaceSize)};

    call.submit(name, use->stream, devSeqLengths, footprint, [=] {
      const Reserve reserve = call.view_reserve(reserveSpace);
      if (reserve.stamp() != call.stamp(Pass::forward)) {
        violation(name + std::string(": the reserve space is not fresh from training this problem forward"));
      }
      Values d_inputs(d_input.count(), NAN);  // The padding fill is promised only for y.
      Values tape = load(reserve.tape);
      const State d_first = call.backward_data(
          load(weights, call.network.product_bits), {call.load_state(first_h), call.load_state(first_c)},
          load(output), load(d_output), {call.load_state(d_last_h), call.load_state(d_last_c)}, d_inputs,
          tape.data());
      store(reserve.tape, tape);
      reserve.stamp() = call.stamp(Pass::backward_data);
      store(d_input, d_inputs);
      store(d_first_h, d_first.h);
      store(d_first_c, d_first.c);
    });
  });
}

cudnnStatus_t cudnnRNNBackwardWeights_v8(cudnnHandle_t handle, cudnnRNNDescriptor_t rnnDesc,
                                         cudnnWgradMode_t addGrad, const int32_t devSeqLengths[],
                                         cudnnRNNDataDescriptor_t xDesc, const void* x,
                                         cudnnTensorDescriptor_t hDesc, const void* hx,
                                         cudnnRNNDataDescriptor_t yDesc, const void* y,
                                         size_t weightSpaceSize, void* dweightSpace, size_t workSpaceSize,
                                         void* workSpace, size_t reserveSpaceSize, void* reserveSpace) {
  constexpr const char* name = "cudnnRNNBackwardWeights_v8";
  return cudnn_call(name, [&] {
    const auto use = use_handle(handle);
    require(addGrad == CUDNN_WGRAD_MODE_ADD, "weight gradients can only be added",
            CUDNN_STATUS_NOT_SUPPORTED);
    const RnnCall call(rnnDesc, xDesc, CUDNN_FWD_MODE_TRAINING);
    call.check_y(yDesc);
    call.check_state(hDesc);
    const Operand input = call.x("x", x), first_h = call.h("hx", hx), output = call.y("y", y);
    const Operand d_weights = call.weights(dweightSpace, weightSpaceSize);
    const Footprint footprint{{input, first_h, output},
                              {d_weights, call.reserve(reserveSpace, reserveSpaceSize)},
                              call.workspace(workSpace, workSpaceSize)};

    call.submit(name, use->stream, devSeqLengths, footprint, [=] {
      const Reserve reserve = call.view_reserve(reserveSpace);
      if (reserve.stamp() != call.stamp(Pass::backward_data)) {
        violation(name +
                  std::string(": the reserve space has not been through backward data for this problem"));
      }
      Values gradient = load(d_weights);
      call.backward_weights(load(input), call.load_state(first_h), load(output), load(reserve.tape).data(),
                            gradient);
      store(d_weights, gradient);
    });
  });
}
