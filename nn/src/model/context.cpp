#include "model/context.h"

#include <tare/nn/attention.h>
#include <tare/nn/convolutions.h>
#include <tare/nn/embedding.h>
#include <tare/nn/layers.h>
#include <tare/nn/normalization.h>
#include <tare/nn/recurrent.h>

namespace tare::nn {
namespace {

template <class... Types>
bool is_one_of(const std::type_info& type) {
  return ((type == typeid(Types)) || ...);
}

}  // namespace

thread_local constinit CallContext this_call;

void note_user_code() {
  UserCodeWatch* watch = this_call.user_code;
  if (watch == nullptr) return;
  if (watch->stops) throw UserCodeWatch::Found();
  watch->has_found = true;
}

// Lambda types cannot be listed by name, but a mangled name starts with the enclosing namespace.
bool is_built_in(const std::type_info& function) {
  const std::string_view name = function.name();
  return name.substr(std::min(name.find_first_not_of("ZNK"), name.size())).starts_with("4tare2nn");
}

// A layer that is missing from this list still works, but steps that use it are traced at every call.
bool is_built_in(const Module& module) {
  return is_one_of<Sequential, Dense, Lambda, Flatten, Reshape, Dropout, PReLU, Conv1D, Conv2D,
                   Conv1DTranspose, Conv2DTranspose, MaxPool1D, MaxPool2D, AveragePool1D, AveragePool2D,
                   GlobalMaxPool, GlobalAveragePool, UpSampling1D, UpSampling2D, BatchNorm, LayerNorm,
                   RMSNorm, Normalization, Embedding, EmbeddingBag, ShardedEmbedding, ShardedEmbeddingBag,
                   Conv3D, Conv3DTranspose, MaxPool3D, AveragePool3D, AdaptiveMaxPool, AdaptiveAveragePool,
                   UpSampling3D, Resizing, GroupNorm, InstanceNorm, GRU, LSTM, Attention, AdditiveAttention,
                   MultiHeadAttention>(typeid(module));
}

void detail::note_call(const std::type_info& function) {
  if (this_call.user_code != nullptr && !is_built_in(function)) note_user_code();
}

}  // namespace tare::nn
