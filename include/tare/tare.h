// All of Tare's public interface.
#pragma once

#include <tare/core/autograd.h>
#include <tare/core/compile.h>
#include <tare/core/error.h>
#include <tare/core/fields.h>
#include <tare/core/memory.h>
#include <tare/core/op.h>
#include <tare/core/runtime.h>
#include <tare/core/tensor.h>
#include <tare/data/dataset.h>
#include <tare/data/mnist.h>
#include <tare/nn/layers.h>
#include <tare/nn/trainer.h>
#include <tare/ops/assemble.h>
#include <tare/ops/conv.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/matmul.h>
#include <tare/ops/random.h>
#include <tare/ops/reduce.h>
#include <tare/ops/softmax.h>
#include <tare/ops/sort.h>
#include <tare/ops/view.h>
