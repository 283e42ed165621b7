#include "replica/collectives.h"

#include <array>
#include <numeric>

#include "autograd/node.h"
#include "autograd/subview.h"
#include "base/fail.h"
#include "dispatch/elementwise.h"
#include "profile/watch.h"
#include "replica/context.h"
#include "replica/samples.h"
#include "tensor/impl.h"

namespace tare {
namespace {

using Kind = Collective::Kind;

struct CollectiveOp : Op {
  Traits traits() const override {
    return {.differentiable = false,
            .crosses_devices = takes_host_counts,
            .capturable = false,
            .is_collective = is_needed};
  }

  bool takes_host_counts = false;
  bool is_needed = MicroBatches::needs_collectives();
};

struct Communicate : CollectiveOp {
  explicit Communicate(Kind kind) : kind(kind) {}

  std::string_view name() const override {
    constexpr std::array names = {"all_reduce",     "broadcast",  "all_gather",
                                  "reduce_scatter", "all_to_all", "barrier"};
    return names[static_cast<std::size_t>(kind)];
  }
  void attributes(Attributes& list) const override {
    list.add("label", label).add("root", root).add("overlaps", overlaps).add("needed", is_needed);
  }
  bool takes_parts() const { return kind == Kind::reduce_scatter || kind == Kind::all_to_all; }

  Specs infer(const Specs& inputs) const override {
    if (kind == Kind::barrier) return {TensorSpec::dense({}, uint8)};  // An op without outputs is not run.
    const auto& [dtype, shape, strides, offset] = inputs[0];
    const bool sums = kind == Kind::all_reduce || kind == Kind::reduce_scatter;
    if (sums && dtype != float32 && dtype != float64 && dtype != int64)
      fail<TypeError>("{}: got {}, expected float32, float64 or int64", name(), dtype);
    if (takes_parts() && (shape.rank() == 0 || shape[0] != replicas))
      fail<ShapeError>("{}: got {}, expected a part for each of {} replicas", name(), shape, replicas);
    if (kind == Kind::all_gather) return {TensorSpec::dense(join({replicas}, shape), dtype)};
    return {TensorSpec::dense(kind == Kind::reduce_scatter ? shape.slice(1, shape.rank()) : shape, dtype)};
  }

  Kind kind;
  int replicas = replica_count();
  int root = 0;
  bool overlaps = false;
  std::string label;
};

/// (parts, counts, received) -> received, in place.
struct ExchangeRows : CollectiveOp {
  ExchangeRows(std::string_view label, bool is_reply) : label(label), is_reply(is_reply) {
    takes_host_counts = true;
  }

  std::string_view name() const override { return "exchange_rows"; }
  void attributes(Attributes& list) const override {
    list.add("label", label).add("reply", is_reply).add("needed", is_needed);
  }
  Specs infer(const Specs& inputs) const override { return {inputs[2]}; }

  std::string_view label;
  bool is_reply;
};

/// Whole tensors -> their summed parts (sum_parts), or the gathered tensors (gather_parts).
struct OnParts : CollectiveOp {
  OnParts(Kind kind, std::string label) : kind(kind), label(std::move(label)) {}

  std::string_view name() const override { return kind == Kind::sum_parts ? "reduce_scatter" : "all_gather"; }
  void attributes(Attributes& list) const override { list.add("label", label).add("needed", is_needed); }
  Specs infer(const Specs& inputs) const override {
    Specs outputs;
    for (const TensorSpec& whole : inputs) {
      const Shape part{owned_part(whole.shape.elements(), replica, replicas).count};
      outputs.push_back(TensorSpec::dense(kind == Kind::sum_parts ? part : whole.shape, whole.dtype));
    }
    return outputs;
  }

  Kind kind;
  std::string label;
  int replica = this_replica()->index, replicas = replica_count();
};

/// Waits for started collectives. It takes their tensors as inputs and outputs, so a compiled step neither
/// frees nor reads them earlier.
struct Finish : CollectiveOp {
  std::string_view name() const override { return "finish_collectives"; }
  void attributes(Attributes& /*list*/) const override {}
  Specs infer(const Specs& inputs) const override { return inputs; }
};

Collective collective_for(const Communicate& op, const Signature& signature) {
  if (op.kind == Kind::barrier) return {op.kind, uint8, 0, 0, "a barrier"};
  const TensorSpec& x = signature.inputs[0];
  return {op.kind, x.dtype, x.shape.elements() / (op.takes_parts() ? op.replicas : 1), op.root,
          text("{} of {} {}{}{}", op.name(), x.dtype, x.shape, op.label.empty() ? "" : " ", op.label)};
}

class CommunicateKernel final : public Kernel {
 public:
  CommunicateKernel(const Communicate& op, const Signature& signature)
      : collective_(collective_for(op, signature)), overlaps_(op.overlaps) {}
  CommunicateKernel(const OnParts& op, const Signature& signature)
      : collective_{op.kind, signature.inputs[0].dtype, 0, 0, {}}, overlaps_(op.kind == Kind::sum_parts) {
    std::vector<std::int64_t>& counts = collective_.counts;
    for (const TensorSpec& whole : signature.inputs) counts.push_back(whole.shape.elements());
    collective_.description = text("{} of {} [{}] {}", op.name(), collective_.dtype,
                                   std::reduce(counts.begin(), counts.end()), op.label);
  }

  void run(const Launch& launch) const override {
    Communicator& communicator = *this_replica()->group->communicator;
    communicator.start(this_replica()->local_rank, collective_,
                       {launch.inputs.empty() ? nullptr : launch.inputs[0], launch.outputs[0],
                        launch.status.word, nullptr, nullptr, launch.inputs, launch.outputs});
    if (!overlaps_) communicator.finish(this_replica()->local_rank);
  }

 private:
  Collective collective_;
  bool overlaps_;
};

class ExchangeRowsKernel final : public Kernel {
 public:
  ExchangeRowsKernel(const ExchangeRows& op, const Signature& signature) : op_(op) {
    const auto& [dtype, shape, strides, offset] = signature.inputs[0];
    collective_ = {Kind::all_to_all, dtype, shape.elements() / shape[0], 0,
                   text("an exchange of {}, within {} {}", op.label, dtype, shape)};
    collective_.row_bytes = collective_.part_bytes() / shape[1];
  }

  void run(const Launch& launch) const override {
    const ReplicaContext& own = *this_replica();
    const auto* counts = launch.in<std::int64_t>(1);
    Communicator::Operands operands{launch.inputs[0], launch.outputs[0], launch.status.word, counts,
                                    counts + own.count()};
    if (op_.is_reply) std::swap(operands.sent, operands.received);
    profiling::Span span(profiling::Category::transfer, op_.label);
    for (int peer = 0; peer < own.count(); ++peer)
      span.entry.bytes += peer != own.index ? operands.bytes_to(peer, collective_) : 0;
    own.group->communicator->start(own.local_rank, collective_, operands);
    own.group->communicator->finish(own.local_rank);
  }

 private:
  ExchangeRows op_;
  Collective collective_{};
};

struct FinishKernel final : Kernel {
  FinishKernel(const Finish& /*op*/, const Signature& /*signature*/) {}
  void run(const Launch& /*launch*/) const override {
    this_replica()->group->communicator->finish(this_replica()->local_rank);
  }
};

const KernelFor<Communicate, CommunicateKernel> on_cpu(DeviceType::cpu), on_gpu(DeviceType::cuda);
const KernelFor<ExchangeRows, ExchangeRowsKernel> rows_on_cpu(DeviceType::cpu), rows_on_gpu(DeviceType::cuda);
const KernelFor<OnParts, CommunicateKernel> parts_on_cpu(DeviceType::cpu), parts_on_gpu(DeviceType::cuda);
const KernelFor<Finish, FinishKernel> finish_on_cpu(DeviceType::cpu), finish_on_gpu(DeviceType::cuda);

Tensor run(const Communicate& op, const Tensor& x) {
  if (x.device() != this_replica()->device()) {
    fail<DeviceError>("{}: got a tensor on {}, expected the replica's device; move it with to(device)",
                      op.name(), x.device());
  }
  const bool in_place = op.kind == Kind::all_reduce || op.kind == Kind::broadcast;
  const WithinShard within_shard;
  const PaddingIgnored padding_ignored;
  Tensor y = dispatch(op, {x}, in_place ? Tensors{x} : Tensors())[0];
  return set_from_shard(with_labels(std::move(y), {}), op.takes_parts());
}

void run(const OnParts& op, const Tensors& inputs, const Tensors& outputs) {
  const WithinShard within_shard;
  const AxesIgnored axes_ignored;
  dispatch(op, inputs, outputs);
}

}  // namespace

void start_all_reduce(const Tensor& x, const std::string& label) {
  Communicate op(Kind::all_reduce);
  op.overlaps = true;
  op.label = label;
  run(op, x);
}

void finish_collectives(const Tensors& started) { dispatch(Finish(), started, started); }

void all_reduce(const Tensor& x) { run(Communicate(Kind::all_reduce), x); }

void broadcast_from(int root, const Tensor& x) {
  Communicate op(Kind::broadcast);
  op.root = root;
  op.label = text("from replica {}", root);
  run(op, x);
}

Tensor sendable(const Tensor& x, DType dtype) {
  const AxesIgnored axes_ignored;
  return empty(x.shape(), {dtype, this_replica()->device()}).copy_from(x.detach().to(dtype));
}

Tensor sum_over_replicas(const Tensor& x) {
  if (this_replica() == nullptr) return x;
  const Tensor total = sendable(x, compute_type(x.dtype()));
  all_reduce(total);
  return note_gradient("sum", x, (is_floating(x.dtype()) ? total.to(x.dtype()) : total).to(x.device()),
                       sum_over_replicas);
}

Tensor all_gather(const Tensor& x) { return run(Communicate(Kind::all_gather), x); }
Tensor reduce_scatter(const Tensor& x) { return run(Communicate(Kind::reduce_scatter), x); }
Tensor all_to_all(const Tensor& x) { return run(Communicate(Kind::all_to_all), x); }

Tensor owned_part_of(const Tensor& x) {
  const TensorSpec& whole = spec_of(x);
  const Shard own =
      owned_part(x.elements(), this_replica() != nullptr ? this_replica()->index : 0, replica_count());
  return alias(x, {whole.dtype, {own.count}, {1}, whole.offset + own.first});
}

void start_summing_parts(const Tensors& wholes, const Tensors& parts, const std::string& label) {
  run(OnParts(Kind::sum_parts, label), wholes, parts);
}

void gather_parts(const Tensors& wholes, const Tensors& results) {
  for (const Tensor& whole : wholes) TensorImpl::of(whole).storage->is_updated_in_parts = true;
  const Scoped in_parts(this_replica()->writes_own_parts, true);
  run(OnParts(Kind::gather_parts, text("for {} updated weights", wholes.size())), wholes, results);
}

bool gathers_parts(const Op& op) {
  const auto* on_parts = dynamic_cast<const OnParts*>(&op);
  return on_parts != nullptr && on_parts->kind == Kind::gather_parts;
}

Tensor exchange_rows(std::string_view label, const Tensor& parts, const Tensor& counts, bool is_reply,
                     Scalar blank) {
  const Tensor received = full(parts.shape(), blank, like(parts));
  return dispatch(ExchangeRows(label, is_reply), {parts.detach(), counts, received}, {received})[0];
}

Tensor gather_rows(const Tensor& x) {
  const WithinShard within_shard;
  const PaddingIgnored padding_ignored;
  const std::vector<std::int64_t> rows = this_replica()->exchange("a gather of rows", x.shape()[0]);
  const auto with_rows = [&](std::int64_t count) {
    return empty(join({count}, x.shape().slice(1, x.rank())), like(x));
  };
  const auto stretch = [](const Tensor& of, std::int64_t first, std::int64_t count) {
    return subview("gather", of, {0, first, count});
  };
  // Every replica pads its rows to the largest count. The padding is never read.
  const std::int64_t most = std::ranges::max(rows);
  const Tensor sent = x.shape()[0] == most ? x.detach() : with_rows(most);
  if (x.shape()[0] < most) stretch(sent, 0, x.shape()[0]).copy_from(x.detach());
  const Tensor parts = all_gather(sent);

  Tensor whole = with_rows(std::reduce(rows.begin(), rows.end()));
  for (std::int64_t replica = 0, first = 0; replica < std::ssize(rows); first += rows[replica++])
    stretch(whole, first, rows[replica]).copy_from(stretch(parts[replica], 0, rows[replica]));
  return whole;
}

void barrier() {
  if (this_replica() == nullptr) return;
  ++this_replica()->barriers;
  dispatch(Communicate(Kind::barrier), {});
}

}  // namespace tare
