// Note [Tracing]
//
// A step's C++ code runs at every call, on its real arguments and with its real side effects. Only its ops
// are deferred: they are listed in a Trace, and their outputs have no memory yet. The tensors that are still
// alive at the end are the step's results, whether the function returned them, stored them or left them as
// gradients.
//
// The list is encoded as a sequence of numbers, the key. The key decides whether an existing compiled program
// can run the step, so a Program is built only when the key is new.
#pragma once

#include <bit>
#include <deque>
#include <memory_resource>
#include <unordered_map>

#include "program/program.h"
#include "random/keys.h"
#include "replica/context.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare {

/// The memory behind a buffer during one call. The buffer's views start `shift` bytes later than the program
/// says, so that different slices of one large tensor can use the same program.
struct Binding {
  std::shared_ptr<Storage> storage = {};
  std::int64_t shift = 0;
};

class Trace final : public Tracer {
 public:
  enum class Purpose : std::uint8_t {
    run,
    inspect,  ///< The trace will not run, so its arguments need no values.
  };

  /// A constant operand of an element-wise op. Its value is left out of the key, so that a constant that
  /// changes between calls can become an input of the program.
  struct Number {
    /// Compares bit patterns, so that a NaN equals itself.
    bool operator==(const Number& other) const {
      return value.kind() != Scalar::Kind::floating
                 ? value.as<std::int64_t>() == other.value.as<std::int64_t>()
                 : std::bit_cast<std::uint64_t>(value.as<double>()) ==
                       std::bit_cast<std::uint64_t>(other.value.as<double>());
    }

    int instruction, operand;
    Scalar value;
  };

  /// The random keys that the step has drawn from the process's stream.
  struct Draws {
    RandomKey first = {};
    std::uint64_t count = 0;
    Tensor position = {};  ///< The first draw's position in the stream. Kernels add it to their own offset.
  };

  /// A tensor whose gradient the step reads or replaces, and the gradient to restore if the step fails.
  struct Gradient {
    std::weak_ptr<TensorImpl> of;
    Tensor before;
  };

  /// A position in a trace. A Shortcut can replace everything after it.
  struct Mark {
    std::size_t words = 0, buffers = 0, numbers = 0, exchanges = 0;
    bool has_drawn = false;
    /// The autograd graph and the live tensors, which together with the key determine the rest of the step.
    std::vector<std::uint64_t> graph = {};
  };

  /// Starts the key with the thread's settings and a description of `arguments`.
  explicit Trace(std::span<const Tensor> arguments, Purpose purpose = Purpose::run);
  /// If the trace has not run, restores the gradients and the random stream.
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// Calls `body` and records its ops.
  void record(const std::function<Tensors()>& body);

  /// Returns the position before the first op.
  const Mark& start() const { return start_; }
  /// Returns the current position, just before a backward pass from `loss`. Returns nothing if the ops so far
  /// do not fully determine that pass.
  std::optional<Mark> mark_before_backward(const Tensor& loss);

  /// Returns the action that ended tracing early, such as reading a value, or an empty string.
  std::string_view reason_to_stop() const { return reason_to_stop_; }

  std::span<const std::uint64_t> key() const { return key_; }
  /// Returns the start of the key, which describes only the thread's settings and the arguments.
  std::span<const std::uint64_t> key_of_call() const { return key().first(start_.words); }
  const std::vector<Number>& numbers() const { return numbers_; }
  /// Returns the ops that do not report their attributes, each with the index of its instruction.
  const std::vector<std::pair<int, std::shared_ptr<const Op>>>& opaque_ops() const { return opaque_ops_; }
  Program program() const;

  /// Returns the binding of each buffer. Temporaries have no storage.
  const std::vector<Binding>& bindings() const { return bindings_; }
  /// Returns the buffer that represents `storage`, or -1.
  int buffer_of(const Storage& storage) const;
  bool is_result(int buffer) const { return buffers_[buffer].role == Buffer::Role::result; }
  /// Returns the buffers that were computed from arguments or variables, and that a tensor still refers to.
  std::vector<int> kept_results() const;
  int writes_to(int buffer) const { return buffers_[buffer].writes; }
  const std::optional<Draws>& draws() const { return draws_; }
  const std::vector<Gradient>& gradients() const { return gradients_; }
  const std::vector<Exchange>& exchanges() const { return exchanges_; }
  const Tensors& results() const { return results_; }

  /// Runs the ops one by one, as they would have run eagerly.
  void interpret();
  /// Computes the tensors that the function has stored, except the buffers marked in `is_computed`.
  void compute_other_results(const std::vector<bool>& is_computed);
  /// Records that a run failed, possibly after writing to the buffers marked in `written`.
  void note_failure(std::vector<bool> written);
  /// Marks the trace as run, and returns the traced function's return values.
  Tensors finish();

  void add_storage(const std::shared_ptr<Storage>& made) override;
  void add_op(const std::shared_ptr<const Op>& op, Device device, const Tensors& inputs,
              const Tensors& outputs) override;
  void add_node(Node& node, std::span<const Tensor> outputs, bool is_fixed) override;
  void add_draw(RandomKey& key) override;
  void watch_gradient(const Tensor& x) override;
  void stop(std::string_view action) override;

 private:
  struct TracedBuffer {
    Buffer::Role role;
    Device device;
    std::size_t bytes;
    OwnerTag owner;
    const Storage* address;
    std::weak_ptr<Storage> storage;  ///< Also prevents `address` from being reused.
    int writes = 0;
  };

  struct TracedOp {
    std::shared_ptr<const Op> op;
    Device device;
    OwnerTag owner;
    bool checks;
    int inputs, outputs;
    std::size_t first_operand;  ///< The position of the op's first operand in the key.
  };

  int add_buffer(const std::shared_ptr<Storage>& storage, Buffer::Role role);
  void add_arguments(std::span<const Tensor> arguments);
  int buffer_for(const TensorImpl& x);
  int add_operand(const Tensor& x);
  void add_attributes(const std::shared_ptr<const Op>& op);
  void find_results();
  void discard();

  Purpose purpose_;
  std::vector<std::uint64_t> key_;
  Mark start_;
  std::vector<std::uint64_t> graph_;
  std::uint64_t first_node_;
  int nodes_so_far_ = 0;
  bool is_graph_fixed_ = true;
  std::vector<TracedBuffer> buffers_;
  std::vector<Binding> bindings_;
  std::vector<TensorSpec> argument_specs_;  // The first view of each argument buffer.
  std::pmr::monotonic_buffer_resource nodes_;
  // Maps storages from outside the trace to their buffers, and tensors whose gradient is watched to -1.
  std::pmr::unordered_map<const void*, int> outside_{&nodes_};
  std::vector<TracedOp> ops_;
  std::vector<Number> numbers_;
  std::vector<std::pair<int, std::shared_ptr<const Op>>> opaque_ops_;
  std::optional<Draws> draws_;
  std::vector<Gradient> gradients_;
  std::vector<Exchange> exchanges_;
  Tensors results_;
  std::vector<bool> written_by_failure_;
  std::string_view reason_to_stop_;
  bool has_run_ = false;
};

}  // namespace tare
