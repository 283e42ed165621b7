// Note [Tracing]
//
// A step's C++ runs at every call, on its real arguments and with its real side effects. Only its ops are
// held back: they are listed here, and their results have no memory yet. The tensors that are still alive at
// the end are the step's results, whether the function returned them, stored them or left them as gradients.
//
// The list is a string of numbers, the key, which is all that decides whether a compiled program fits. Only a
// key that is new is turned into a Program.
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

/// Where a buffer is for one call. Its views start `shift` bytes later than the program says, so that slices
/// of one large tensor share a program.
struct Binding {
  std::shared_ptr<Storage> storage = {};
  std::int64_t shift = 0;
};

class Trace final : public Tracer {
 public:
  enum class Purpose : std::uint8_t {
    run,
    inspect,  ///< It will not be run, so its arguments need no values.
  };

  /// A constant of an element-wise op. Its value is no part of the key, so that it can become an input.
  struct Number {
    /// Of their bits, so that a NaN equals itself.
    bool operator==(const Number& other) const {
      return value.kind() != Scalar::Kind::floating
                 ? value.as<std::int64_t>() == other.value.as<std::int64_t>()
                 : std::bit_cast<std::uint64_t>(value.as<double>()) ==
                       std::bit_cast<std::uint64_t>(other.value.as<double>());
    }

    int instruction, operand;
    Scalar value;
  };

  struct Draws {
    RandomKey first = {};
    std::uint64_t count = 0;
    Tensor position = {};  ///< The first one's in the process's stream. Kernels add it to theirs.
  };

  struct Gradient {
    std::weak_ptr<TensorImpl> of;
    Tensor before;
  };

  /// How far a trace had come. A Shortcut stands in for the rest.
  struct Mark {
    std::size_t words = 0, buffers = 0, numbers = 0, exchanges = 0;
    bool has_drawn = false;
    std::vector<std::uint64_t> graph = {};  ///< All else that decides the backward pass and the results.
  };

  /// The key starts with the state of the thread and a description of `arguments`.
  explicit Trace(std::span<const Tensor> arguments, Purpose purpose = Purpose::run);
  /// Discards it, unless it has run.
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  void record(const std::function<Tensors()>& body);

  /// Before anything was traced.
  const Mark& start() const { return start_; }
  /// Now, when a backward pass from `loss` comes next. Absent if the ops so far do not settle what that does.
  std::optional<Mark> mark_before_backward(const Tensor& loss);

  /// What the function did that made its ops run at once, such as reading a value. Otherwise it is empty.
  std::string_view reason_to_stop() const { return reason_to_stop_; }

  std::span<const std::uint64_t> key() const { return key_; }
  std::span<const std::uint64_t> key_of_call() const { return key().first(start_.words); }
  const std::vector<Number>& numbers() const { return numbers_; }
  /// The instructions whose ops do not state their attributes, with those ops.
  const std::vector<std::pair<int, std::shared_ptr<const Op>>>& opaque_ops() const { return opaque_ops_; }
  Program program() const;

  /// For each buffer. A temporary has no storage.
  const std::vector<Binding>& bindings() const { return bindings_; }
  int buffer_of(const Storage& storage) const;
  bool is_result(int buffer) const { return buffers_[buffer].role == Buffer::Role::result; }
  /// The buffers that it has computed from its arguments or from variables, and that a tensor still shows.
  std::vector<int> kept_results() const;
  int writes_to(int buffer) const { return buffers_[buffer].writes; }
  const std::optional<Draws>& draws() const { return draws_; }
  const std::vector<Gradient>& gradients() const { return gradients_; }
  const std::vector<Exchange>& exchanges() const { return exchanges_; }
  const Tensors& results() const { return results_; }

  /// Runs the ops one by one, as they would have run eagerly.
  void interpret();
  /// Gives values to what the function has stored, other than the buffers that `is_computed` marks.
  void compute_other_results(const std::vector<bool>& is_computed);
  /// A run has failed, perhaps after writing to these buffers.
  void note_failure(std::vector<bool> written);
  /// It has run. Returns what the function did.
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
    std::weak_ptr<Storage> storage;  ///< It also keeps the address from being reused.
    int writes = 0;
  };

  struct TracedOp {
    std::shared_ptr<const Op> op;
    Device device;
    OwnerTag owner;
    bool checks;
    int inputs, outputs;
    std::size_t first_operand;  ///< In the key.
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
  std::vector<TensorSpec> argument_specs_;  // The first of each argument's buffer.
  std::pmr::monotonic_buffer_resource nodes_;
  std::pmr::unordered_map<const void*, int> outside_{
      &nodes_};  // Storages, and tensors whose gradient is watched.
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
