#pragma once

#include "device/backend.h"
#include "device/status_words.h"
#include "device/stream.h"

namespace tare::cuda {

/// A captured CUDA graph. It reports errors to the status word of the thread that captured it, so launch()
/// returns false on a thread with another word.
class CudaGraph final : public Graph {
 public:
  /// See Backend::capture(). The device must be current.
  CudaGraph(CudaStream& main, StatusWords& status, const std::function<void(void*, StatusWord*)>& queue);
  ~CudaGraph() override;
  CudaGraph(const CudaGraph&) = delete;
  CudaGraph& operator=(const CudaGraph&) = delete;

  bool launch() override;

 private:
  CudaStream& main_;
  StatusWords& status_;
  StatusWord* word_;
  cudaGraphExec_t executable_ = nullptr;
};

}  // namespace tare::cuda
