// Convolution through oneDNN. Activations stay channels-last. Only the filters are reordered, in the
// workspace, to the layout that oneDNN asks for.
#include <array>
#include <oneapi/dnnl/dnnl.hpp>

#include "base/fail.h"
#include "conv/cpu.h"
#include "host/parallel.h"
#include "memory/heap.h"

namespace tare {
namespace {

using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;
constexpr auto f32 = dnnl::memory::data_type::f32;

const dnnl::engine& engine() {
  static const auto* engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

dnnl::primitive_attr scratch_from_us() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

// The next two functions hide all the differences between oneDNN 2 and 3.
auto c_descriptor(const Desc& desc) {
#if DNNL_VERSION_MAJOR >= 3
  return desc.get();
#else
  return &desc.data;
#endif
}

/// Returns a function that makes a primitive descriptor. A backward pass needs the forward pass's descriptor
/// as `hint`.
template <class Primitive, class... Hint>
auto describer(const Hint&... hint) {
  return [&](const auto&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(engine(), arguments..., hint..., scratch_from_us());
#else
    return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), scratch_from_us(),
                                              engine(), hint...);
#endif
  };
}

struct Argument {
  const Desc& desc;
  void* data;
};

/// Runs a primitive through the C interface, because the C++ one needs a hash map of shared pointers for
/// every call.
void execute(const dnnl::primitive& primitive, std::initializer_list<std::pair<int, Argument>> list) {
  thread_local const dnnl::stream stream(engine());
  std::array<dnnl_exec_arg_t, 5> arguments{};
  int count = 0;
  dnnl_status_t status = dnnl_success;
  for (const auto& [role, argument] : list) {
    if (argument.desc.get_size() == 0 || status != dnnl_success) continue;
    arguments.at(count).arg = role;
    status = dnnl_memory_create(&arguments[count++].memory, c_descriptor(argument.desc), engine().get(),
                                argument.data);
  }
  if (status == dnnl_success)
    status = dnnl_primitive_execute(primitive.get(), stream.get(), count, arguments.data());
  for (int i = 0; i < count; ++i) dnnl_memory_destroy(arguments[i].memory);
  if (status != dnnl_success)
    fail<DeviceError>("conv2d: oneDNN failed with status {}", static_cast<int>(status));
}

class OneDnnConvolution final : public Kernel {
 public:
  OneDnnConvolution(Convolution op, bool has_bias) : op_(std::move(op)) {
    const LibraryThreads threads;
    const auto& [batch, channels, rows, columns] = op_.window;
    x_ = Desc({batch, channels, rows.input, columns.input}, f32, Tag::nhwc);
    y_ = Desc({batch, op_.filters, rows.output, columns.output}, f32, Tag::nhwc);
    Dims filter{op_.filters / op_.groups, channels / op_.groups, rows.taps, columns.taps};
    if (op_.groups > 1) filter.insert(filter.begin(), op_.groups);
    w_ = Desc(filter, f32, op_.groups > 1 ? Tag::gohwi : Tag::ohwi);
    if (has_bias) bias_ = Desc({op_.filters}, f32, Tag::x);

    const dnnl::primitive_desc chosen = describe(Desc(filter, f32, Tag::any));
    convolution_ = dnnl::primitive(chosen);
    scratch_ = chosen.scratchpad_desc();
    packed_ =
        op_.pass == Convolution::Pass::filter_gradient ? chosen.diff_weights_desc(0) : chosen.weights_desc(0);
    std::size_t scratch_bytes = scratch_.get_size();
    if (packed_ != w_) {
      const bool unpacks = op_.pass == Convolution::Pass::filter_gradient;
      const dnnl::reorder::primitive_desc reorder(engine(), unpacks ? packed_ : w_, engine(),
                                                  unpacks ? w_ : packed_, scratch_from_us());
      reorder_ = dnnl::reorder(reorder);
      reorder_scratch_ = reorder.scratchpad_desc();
      scratch_offset_ = round_up(packed_.get_size());
      scratch_bytes = std::max(scratch_bytes, reorder_scratch_.get_size());
    }
    workspace_bytes = scratch_offset_ + scratch_bytes;
  }

  void run(const Launch& launch) const override {
    const LibraryThreads threads;
    const auto [x, w, y] = op_.roles(launch);
    void* scratch = static_cast<std::byte*>(launch.workspace) + scratch_offset_;
    const Argument plain{w_, w};
    const Argument packed{packed_, reorder_ ? launch.workspace : w};
    const auto reorder = [&](const Argument& from, const Argument& to) {
      if (reorder_)
        execute(
            reorder_,
            {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}, {DNNL_ARG_SCRATCHPAD, {reorder_scratch_, scratch}}});
    };

    const std::pair<int, Argument> scratchpad{DNNL_ARG_SCRATCHPAD, {scratch_, scratch}};
    if (op_.pass == Convolution::Pass::filter_gradient) {
      execute(convolution_, {{DNNL_ARG_SRC, {x_, x}},
                             {DNNL_ARG_DIFF_DST, {y_, y}},
                             {DNNL_ARG_DIFF_WEIGHTS, packed},
                             scratchpad});
      reorder(packed, plain);
    } else if (op_.pass == Convolution::Pass::input_gradient) {
      reorder(plain, packed);
      execute(convolution_, {{DNNL_ARG_DIFF_DST, {y_, y}},
                             {DNNL_ARG_WEIGHTS, packed},
                             {DNNL_ARG_DIFF_SRC, {x_, x}},
                             scratchpad});
    } else {
      reorder(plain, packed);
      execute(convolution_, {{DNNL_ARG_SRC, {x_, x}},
                             {DNNL_ARG_WEIGHTS, packed},
                             {DNNL_ARG_BIAS, {bias_, launch.inputs.back()}},
                             {DNNL_ARG_DST, {y_, y}},
                             scratchpad});
    }
  }

 private:
  dnnl::primitive_desc describe(const Desc& filter) const {
    const auto& [batch, channels, rows, columns] = op_.window;
    const auto with_window = [&](const auto& make, const auto&... leading) {
      return make(leading..., Dims{rows.stride, columns.stride},
                  Dims{rows.dilation - 1, columns.dilation - 1}, Dims{rows.before, columns.before},
                  Dims{rows.after, columns.after});
    };
    constexpr auto direct = dnnl::algorithm::convolution_direct;
    auto forward = with_window(describer<dnnl::convolution_forward>(), dnnl::prop_kind::forward_training,
                               direct, x_, filter, bias_, y_);
    if (op_.pass == Convolution::Pass::input_gradient) {
      return with_window(describer<dnnl::convolution_backward_data>(forward), direct, x_, filter, y_);
    }
    if (op_.pass == Convolution::Pass::filter_gradient) {
      return with_window(describer<dnnl::convolution_backward_weights>(forward), direct, x_, filter, y_);
    }
    return forward;
  }

  Convolution op_;
  Desc x_, w_, y_, bias_, packed_, scratch_, reorder_scratch_;
  dnnl::primitive convolution_, reorder_;
  std::size_t scratch_offset_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> onednn_convolution(const Convolution& op, bool has_bias) {
  try {
    return std::make_unique<OneDnnConvolution>(op, has_bias);
  } catch (const dnnl::error& error) {
    fail<DeviceError>("{}: oneDNN refused images of {}: {}", op.settings(), op.window.input_shape(),
                      error.what());
  }
}

}  // namespace tare
