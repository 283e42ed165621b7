// Includes all of Tare's public interface. Names in a `detail` namespace, and types that these headers
// declare without defining, are private.
//
//   #include <tare/tare.h>
//   using namespace tare;   // but not tare::nn as well: nn::relu, nn::tanh and others would clash
#pragma once

#if __cplusplus < 202002L
#error "Tare needs C++20; compile with -std=c++20"
#endif

#include <tare/core/autograd.h>
#include <tare/core/compile.h>
#include <tare/core/dlpack.h>
#include <tare/core/error.h>
#include <tare/core/fields.h>
#include <tare/core/memory.h>
#include <tare/core/op.h>
#include <tare/core/precision.h>
#include <tare/core/profiler.h>
#include <tare/core/runtime.h>
#include <tare/core/tensor.h>
#include <tare/data/audio.h>
#include <tare/data/csv.h>
#include <tare/data/dataset.h>
#include <tare/data/files.h>
#include <tare/data/image.h>
#include <tare/data/json_lines.h>
#include <tare/data/labelled_image.h>
#include <tare/data/mnist.h>
#include <tare/data/npy.h>
#include <tare/data/sources.h>
#include <tare/data/standardize.h>
#include <tare/data/text.h>
#include <tare/data/tfrecord.h>
#include <tare/data/vocabulary.h>
#include <tare/distributed/mirrored.h>
#include <tare/distributed/multi_worker.h>
#include <tare/models/datasets.h>
#include <tare/models/encoder.h>
#include <tare/models/generate.h>
#include <tare/nn/attention.h>
#include <tare/nn/callbacks.h>
#include <tare/nn/convolutions.h>
#include <tare/nn/detection.h>
#include <tare/nn/embedding.h>
#include <tare/nn/kv_cache.h>
#include <tare/nn/layers.h>
#include <tare/nn/lora.h>
#include <tare/nn/normalization.h>
#include <tare/nn/quantize.h>
#include <tare/nn/recurrent.h>
#include <tare/nn/rotary.h>
#include <tare/nn/runs.h>
#include <tare/nn/search.h>
#include <tare/nn/tensorboard.h>
#include <tare/nn/trainer.h>
#include <tare/nn/weights.h>
#include <tare/onnx/onnx.h>
#include <tare/ops/assemble.h>
#include <tare/ops/attention.h>
#include <tare/ops/boxes.h>
#include <tare/ops/conv.h>
#include <tare/ops/ctc.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>
#include <tare/ops/random.h>
#include <tare/ops/reduce.h>
#include <tare/ops/resample.h>
#include <tare/ops/select.h>
#include <tare/ops/sequence.h>
#include <tare/ops/signal.h>
#include <tare/ops/softmax.h>
#include <tare/ops/sort.h>
#include <tare/ops/view.h>
