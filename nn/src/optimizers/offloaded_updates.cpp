#include "optimizers/offloaded_updates.h"

#include "tensor/impl.h"

namespace tare::nn {
namespace {

constexpr int buffer_count = Offloader::buffer_count;

class StateTransferKernel final : public Kernel {
 public:
  StateTransferKernel(StateTransfer op, const Signature& /*signature*/) : op_(std::move(op)) {}

  void run(const Launch& launch) const override {
    const std::shared_ptr<Offloader> offloader(op_.offloader);
    op_.stage == StateTransfer::Stage::start
        ? offloader->start(op_.buffer, launch.out<std::byte>(), op_.stored, op_.fetched)
        : offloader->await(op_.buffer);
  }

 private:
  StateTransfer op_;
};

const KernelFor<StateTransfer, StateTransferKernel> transfer_on_cpu(DeviceType::cpu),
    transfer_on_gpu(DeviceType::cuda);

/// Returns a shard size that all replicas agree on, although the last replica owns a few more elements.
std::int64_t usual_count(const SpreadSlots& slots) {
  return owned_part(slots.own_part().elements.total, 0, slots.placement().holders.parts).count;
}

Tensor stretch_of(const Tensor& flat, std::int64_t first, std::int64_t count) {
  return alias(flat, {flat.dtype(), {count}, {1}, spec_of(flat).offset + first});
}

}  // namespace

void StateTransfer::attributes(Attributes& list) const {
  list.add("offloader", offloader_id).add("buffer", buffer);
  for (const auto& [name, ranges] : {std::pair("stored", &stored), std::pair("fetched", &fetched)}) {
    for (const Offloader::Range& range : *ranges)
      list.add(name, {static_cast<std::int64_t>(range.block), static_cast<std::int64_t>(range.offset),
                      static_cast<std::int64_t>(range.bytes)});
  }
}

OffloadedUpdates::OffloadedUpdates(std::vector<Update> updates) : updates_(std::move(updates)) {
  if (updates_.empty()) return;
  offloader_ = updates_[0].slots->own_part().offloader;
  std::size_t all = 0, largest = 0;
  for (const Update& update : updates_) all += usual_count(*update.slots);
  const auto at_once = static_cast<std::int64_t>(
      round_up((all - 1) / (state_per_staged_byte * buffer_count) + 1, Offloader::granule / sizeof(float)));
  for (const Update& update : updates_) {
    const std::int64_t usual = usual_count(*update.slots);
    for (std::int64_t first = 0; first < usual; first += at_once) {
      const std::int64_t count = first + at_once < usual ? at_once : update.weights.elements() - first;
      pieces_.push_back({&update, first, count});
      largest = std::max(largest, update.slots->own_part().blocks.size() *
                                      round_up(count * size_of(update.weights.dtype())));
    }
  }
  buffers_ = offloader_->buffers(largest);
  for (int piece = 0; piece < buffer_count && piece < std::ssize(pieces_); ++piece)
    swap(piece - buffer_count, piece);
}

Offloader::Ranges OffloadedUpdates::ranges_of(std::int64_t piece) const {
  Offloader::Ranges ranges;
  if (piece < 0 || piece >= std::ssize(pieces_)) return ranges;
  const auto& [update, first, count] = pieces_[piece];
  const std::size_t each = size_of(update->weights.dtype());
  for (const std::size_t block : update->slots->own_part().blocks)
    ranges.push_back({block, first * each, count * each});
  return ranges;
}

void OffloadedUpdates::swap(std::int64_t stored, std::int64_t fetched) const {
  StateTransfer op(StateTransfer::Stage::start, offloader_, static_cast<int>(fetched % buffer_count));
  op.stored = ranges_of(stored);
  op.fetched = ranges_of(fetched);
  const Tensors buffer{buffers_[op.buffer]};
  dispatch(std::move(op), buffer, buffer);
}

// The gradient is an input only to order the op, so that an early update does not wait sooner than it must.
void OffloadedUpdates::await(std::int64_t piece, const Tensor& gradient) const {
  const auto buffer = static_cast<int>(piece % buffer_count);
  dispatch(StateTransfer(StateTransfer::Stage::await, offloader_, buffer), {buffers_[buffer], gradient},
           {buffers_[buffer]});
}

void OffloadedUpdates::run() const {
  for (std::int64_t piece = 0; piece < std::ssize(pieces_); ++piece) {
    const auto& [update, first, count] = pieces_[piece];
    const DType dtype = update->weights.dtype();
    const auto stride = static_cast<std::int64_t>(round_up(count * size_of(dtype)) / size_of(dtype));
    Tensors slots;
    while (slots.size() < update->slots->own_part().blocks.size())
      slots.push_back(
          alias(buffers_[piece % buffer_count], {dtype, {count}, {1}, std::ssize(slots) * stride}));
    await(piece, update->gradient);
    update->apply(stretch_of(update->weights, first, count), slots,
                  stretch_of(update->gradient, first, count));
    swap(piece, piece + buffer_count);
  }
  for (int piece = 0; piece < buffer_count && piece < std::ssize(pieces_); ++piece)
    await(piece, updates_.back().gradient);
}

}  // namespace tare::nn
