// Defines and runs ops, including custom ones. An Op describes what is computed. A Kernel computes it on one
// type of device, writing into buffers that it is given. dispatch() finds the kernel for an op and runs it.
//
//   struct Twice : Op {
//     std::string_view name() const override { return "twice"; }
//     Specs infer(const Specs& in) const override { return {TensorSpec::dense(in[0].shape, in[0].dtype)}; }
//     AxisMap axes(const Signature& s, int) const override {
//       return AxisMap::kept(s.inputs[0].shape.rank());
//     }
//     void attributes(Attributes&) const override {}   // this op has no settings
//   };
//   struct TwiceOnCpu : Kernel {
//     TwiceOnCpu(const Twice&, const Signature& signature);   // picks a method, sets workspace_bytes
//     void run(const Launch& launch) const override;
//   };
//   const KernelFor<Twice, TwiceOnCpu> registration(DeviceType::cpu);
//   Tensor y = dispatch(Twice(), {x})[0];
#pragma once

#include <tare/core/autograd.h>
#include <tare/core/status.h>
#include <tare/core/tensor.h>

#include <concepts>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <variant>
#include <vector>

namespace tare {

/// The type, shape and layout of a tensor, without its values or its device.
struct TARE_API TensorSpec {
  DType dtype = float32;
  Shape shape = {};
  Strides strides = {};
  /// The position of the first element, counted in elements from the start of the tensor's block of memory.
  /// Blocks are aligned to 256 bytes.
  std::int64_t offset = 0;

  /// Returns the spec of a contiguous, row-major tensor. Throws a ShapeError if an extent is negative or the
  /// size is too large.
  static TensorSpec dense(const Shape& shape, DType dtype);
  /// Returns whether the elements are in row-major order without gaps.
  bool is_contiguous() const;
  /// Returns the number of elements times the size of one element.
  std::size_t bytes() const { return static_cast<std::size_t>(shape.elements()) * size_of(dtype); }
  /// Returns the largest power of two, up to 16, that divides the address of the first element.
  std::size_t alignment() const;
};
/// The specs of an op's inputs or outputs, in order.
using Specs = std::vector<TensorSpec>;

/// Properties of an op that dispatch() and the compiler rely on. Op::traits() returns them.
struct Traits {
  /// Set this to false if no gradient flows through the op, or if the op's caller attaches the gradient.
  bool differentiable = true;
  /// The op's kernels handle arbitrary strides. If false, dispatch() makes the inputs contiguous first.
  bool strided = false;
  /// Some operands may be on the CPU while the others are on the GPU that runs the op.
  bool crosses_devices = false;
  /// If the kernel can report a value as out of range, the name of that value for the IndexError, such as
  /// "label". See StatusWord.
  std::string_view checks = {};
  /// The kernels work correctly if the first input and the first output are the same buffer.
  bool may_overwrite_input = false;
  /// Several calls with equal attributes and types may be merged into one call, whose lists of inputs and
  /// outputs are those of the calls, concatenated in order.
  bool batches = false;
  /// The GPU kernel's launches may be captured in a CUDA graph, and replayed without calling Kernel::run().
  bool capturable = true;
  /// Running the kernel again gives the same outputs and has no side effects, so the compiler may recompute
  /// the outputs instead of keeping them.
  bool repeatable = true;
  /// The op exchanges data with other replicas. It therefore runs on all replicas in the same order, even if
  /// its result is unused.
  bool is_collective = false;
  /// Op::gradient() depends only on the op's attributes and tensors, so a Trainer can reuse the traced
  /// backward pass instead of calling it at every step.
  bool fixed_gradient = false;
  /// The op costs about as much as a copy, so the compiler may recompute its first output instead of keeping
  /// it.
  bool cheap = false;
  /// Op::gradient() uses only differentiable ops on Saved inputs and outputs, so it can itself be
  /// differentiated. If false, second derivatives need Op::decomposition().
  bool twice_differentiable = false;
};

/// The device and the tensor specs that a kernel is prepared for.
struct Signature {
  Device device = {};
  Specs inputs = {};
  Specs outputs = {};
  /// True if memory is short. A kernel with a choice of algorithms should then use the one with the smallest
  /// workspace rather than the fastest one.
  bool saves_workspace = false;
};

/// Describes what an op does with each axis of one input. Tare uses the map to track which axes hold the
/// samples of a batch, padding and channels.
///
/// - A kept axis becomes an axis of the result, position for position, and no position along it affects
///   another.
/// - A reduced axis is summed or otherwise reduced away.
/// - A mixed axis is any other axis: positions along it may affect one another.
///
/// An axis of the result that no input axis maps to is new.
class TARE_API AxisMap {
 public:
  /// The values that mark an axis as mixed or reduced, in place of an axis of the result.
  static constexpr int mixed = -1, reduced = -2;

  /// Creates a map in which every axis is mixed.
  AxisMap() { to_.fill(mixed); }
  /// Returns a map that keeps the first `count` axes, taking axis `i` to axis `i + shift` of the result. The
  /// remaining axes are mixed.
  static AxisMap kept(int count, int shift = 0);

  /// Maps the input's `axis` to `to`, which is an axis of the result, `mixed` or `reduced`.
  AxisMap& set(int axis, int to) {
    to_[axis] = static_cast<std::int16_t>(to);
    return *this;
  }
  /// Returns the axis of the result that `axis` maps to, or `mixed` or `reduced`.
  int operator[](int axis) const { return to_[axis]; }

 private:
  std::array<std::int16_t, Shape::max_rank> to_{};
};

/// Collects the attributes (settings) of an op, with their names and types. See Op::attributes().
class TARE_API Attributes {
 public:
  using Value = std::variant<std::int64_t, double, std::string_view, std::span<const std::int64_t>>;

  /// Adds an attribute. `value` may be a number, an enumerator, a string, a Shape or a braced list of
  /// integers.
  template <class T = std::initializer_list<std::int64_t>>
  Attributes& add(std::string_view name, const T& value) {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      receive(name, static_cast<std::int64_t>(value));
    } else if constexpr (std::is_floating_point_v<T>) {
      receive(name, static_cast<double>(value));
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      receive(name, std::string_view(value));
    } else {
      receive(name, std::span<const std::int64_t>(value.begin(), value.end()));
    }
    return *this;
  }

  bool are_stated = true;  ///< False if the op does not override Op::attributes().

 protected:
  ~Attributes() = default;
  virtual void receive(std::string_view name, const Value& value) = 0;
};

/// Describes an operation independently of any device: its output shapes, its settings and its gradient.
///
/// To add an op, derive from Op, override at least name() and infer(), register a Kernel with KernelFor, and
/// call dispatch().
class TARE_API Op {
 public:
  virtual ~Op() = default;

  /// Returns the op's name for error messages and profiles. The string must outlive the op, so return a
  /// literal.
  virtual std::string_view name() const = 0;
  /// Adds to `list` every member that a kernel depends on. Steps share a compiled program if their ops have
  /// equal attributes.
  ///
  /// Override this even if the op has no attributes. Otherwise the op's kernel is prepared again at every
  /// step, and is not captured in a CUDA graph.
  virtual void attributes(Attributes& list) const { list.are_stated = false; }
  /// Returns the attributes as text. The text appears in dumps, and is part of the key under which prepared
  /// kernels are cached.
  virtual std::string settings() const;
  /// Returns the op's properties. An op with side effects must declare them here.
  virtual Traits traits() const { return {}; }
  /// Validates the inputs, and returns the specs of the outputs. Output shapes cannot depend on the inputs'
  /// values.
  virtual Specs infer(const Specs& inputs) const = 0;
  /// Returns how the axes of the given input map to the axes of the first output. By default every axis is
  /// mixed, so the op throws if it gets a padded batch, or a batch that is split among replicas or
  /// micro-batches.
  virtual AxisMap axes(const Signature& /*signature*/, int /*input*/) const { return {}; }

  /// Returns the op's backward function. dispatch() calls this after the op has run, if an input needs a
  /// gradient. The default backward function throws a GradientError that names the op.
  virtual Backward gradient(const Tensors& inputs, const Tensors& outputs) const;
  /// Returns a function that computes the op from simpler ops, which is used for second derivatives. If the
  /// op has a decomposition, its inputs are saved for the backward pass.
  virtual Decomposition decomposition() const { return {}; }
  /// Returns the floating-point operations of the op's matrix products, counting a multiply-add as two. Plans
  /// report the total, and use it to estimate the cost of recomputing the op.
  virtual double flops(const Signature& /*signature*/) const { return 0; }

  /// Returns whether the op's kernels work correctly if the given input and output are the same buffer.
  virtual bool may_overwrite(int input, int output) const {
    return traits().may_overwrite_input && input == 0 && output == 0;
  }

  /// Returns an upper bound on the workspace that the op's kernel needs on any GPU, in bytes. Plans use it
  /// when no GPU is present. The default, 4 MiB, holds the partial sums of a thousand thread blocks.
  virtual std::size_t workspace_bound(const Signature& /*signature*/) const { return std::size_t{4} << 20U; }
};

/// Makes `op.gradient()` the backward function of `outputs`. dispatch() does this itself unless
/// Traits::differentiable is false.
TARE_API void attach_gradient(const Op& op, const Tensors& inputs, const Tensors& outputs);

/// The buffers and the stream for one run of a kernel. Each pointer is the address of a tensor's first
/// element on the kernel's device.
struct Launch {
  std::span<void* const> inputs = {};
  std::span<void* const> outputs = {};
  void* workspace = nullptr;  ///< Scratch memory of at least Kernel::workspace_bytes.
  void* stream = nullptr;     ///< A cudaStream_t on a GPU.
  StatusRef status = {};      ///< Where the kernel reports an index that is out of range.

  /// Returns input `i` as a pointer to `T`.
  template <class T>
  const T* in(std::size_t i) const {
    return static_cast<const T*>(inputs[i]);
  }
  /// Returns output `i` as a pointer to `T`.
  template <class T>
  T* out(std::size_t i = 0) const {
    return static_cast<T*>(outputs[i]);
  }
};

/// Computes an Op on one type of device. A kernel is first prepared (constructed) for a Signature, and may
/// then run many times.
///
/// A kernel must never allocate memory, synchronise, or copy results back to the host. Several threads may
/// run it at once. If every output is empty, the kernel is neither prepared nor run.
class TARE_API Kernel {
 public:
  virtual ~Kernel() = default;
  /// Computes the outputs. On a GPU, it queues the work on Launch::stream.
  virtual void run(const Launch& launch) const = 0;

  std::size_t workspace_bytes = 0;  ///< The scratch memory that run() needs. Set it in the constructor.
  /// The memory that a library such as cuDNN needs to keep from the forward pass for the backward pass. The
  /// op provides it as an extra output.
  std::size_t saved_bytes = 0;
};

/// Selects the element types that Tare converts for a kernel, so that the kernel need not handle them. The
/// operands must be contiguous, and the converted copies are placed in the kernel's workspace.
enum class Widen : std::uint8_t {
  none,    ///< The kernel gets every operand in its own type.
  halves,  ///< The kernel sees bfloat16 and float16 operands as float32.
  all,     ///< As `halves`, and the kernel also sees all integer and boolean operands as int64.
};

/// Options for registering a kernel with KernelFor.
struct KernelOptions {
  /// Reuses a prepared kernel for later calls with the same attributes and signature. Set this if preparing
  /// is slow.
  bool cached = false;
  Widen widen = Widen::none;  ///< The element types that Tare converts for the kernel.
};

/// A function that creates the kernel of `op` for a signature.
using Prepare = std::unique_ptr<Kernel> (*)(const Op& op, const Signature& signature);

/// Constructing this object registers `prepare` as the function that creates an op's kernels on one type of
/// device. KernelFor is simpler for most ops.
struct TARE_API KernelRegistration {
  KernelRegistration(const std::type_info& op, DeviceType device, Prepare prepare,
                     KernelOptions options = {});
};

/// Constructing this object registers `TheKernel` as the kernel of `TheOp` on one type of device. The kernel
/// is created as `TheKernel(op, signature)`. Define the object at namespace scope.
template <std::derived_from<Op> TheOp, std::derived_from<Kernel> TheKernel>
struct KernelFor : KernelRegistration {
  explicit KernelFor(DeviceType device, KernelOptions options = {})
      : KernelRegistration(typeid(TheOp), device, make, options) {}

 private:
  static std::unique_ptr<Kernel> make(const Op& op, const Signature& signature) {
    return std::make_unique<TheKernel>(static_cast<const TheOp&>(op), signature);
  }
};

/// Runs `op` on the device of its inputs, and returns its outputs.
///
/// Without `into`, it allocates the outputs and adds them to the autograd graph. With `into`, it overwrites
/// those tensors, which may also be inputs, and records no gradient.
TARE_API Tensors dispatch(const std::shared_ptr<const Op>& op, const Tensors& inputs,
                          const Tensors& into = {});

/// Runs an op that is passed by value, as in `dispatch(Twice(), {x})`.
template <std::derived_from<Op> TheOp>
Tensors dispatch(TheOp op, const Tensors& inputs, const Tensors& into = {}) {
  return dispatch(std::make_shared<const TheOp>(std::move(op)), inputs, into);
}

enum class Mode : std::uint8_t;

/// Turns on shape inference for the calling thread until the end of the scope. Ops check their inputs and
/// return tensors with the right shapes and types, but compute nothing and allocate no memory.
class TARE_API ShapesOnly {
 public:
  [[nodiscard]] ShapesOnly();
  ~ShapesOnly();
  ShapesOnly(const ShapesOnly&) = delete;
  ShapesOnly& operator=(const ShapesOnly&) = delete;

  /// Returns whether the calling thread is inside a ShapesOnly scope.
  static bool active();

 private:
  Mode previous_;
};

}  // namespace tare
