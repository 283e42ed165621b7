// Stream capture. Captured work does not run: it becomes the nodes of a graph, with the arguments of that
// moment. A replay runs the nodes in any order that their dependencies allow.
#pragma once

#include "simulator/runtime/streams.h"

namespace tare::simulator {

/// Whether the mark belongs to a capture that has not ended.
bool is_open(const CapturedMark& mark);

cudaError_t add_node(CapturedMark& mark, const std::shared_ptr<const Work>& work);
/// Makes a stream wait for a captured event, which draws it into that capture.
cudaError_t follow(CapturedMark& mark, const CapturedMark& event);

/// Invalidates a capture, and returns `error`.
cudaError_t spoil(Capture& capture, cudaError_t error);
cudaError_t spoil(cudaStream_t stream, cudaError_t error);
/// For calls that may wait for the device. Invalidates the captures that forbid them on this thread.
bool spoils_a_capture();

}  // namespace tare::simulator
