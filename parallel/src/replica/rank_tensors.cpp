#include "replica/rank_tensors.h"

#include "base/fail.h"
#include "tensor/axes.h"
#include "tensor/impl.h"

namespace tare {

Tensors gather_tensors(Ranks& ranks, std::string_view purpose, const Tensor& x) {
  const OwnerScope owner(memory::Kind::data);
  const Tensor own = x.detach().to(Device::cpu());
  if (!ranks.are_several()) return {own};
  const Tensor dense = own.contiguous();
  const std::string what = text("{}, of {}", purpose, x.dtype());
  const auto shapes = ranks.gather(what, std::vector(x.shape().begin(), x.shape().end()));
  const auto* first = reinterpret_cast<const char*>(TensorImpl::of(dense).data());
  const auto values = ranks.gather(what, std::string(first, first + spec_of(dense).bytes()));
  const Tensors lengths =
      x.lengths().defined() ? gather_tensors(ranks, purpose, x.lengths()) : Tensors(ranks.count());

  Tensors all;
  for (int rank = 0; rank < ranks.count(); ++rank) {
    const Tensor& part = all.emplace_back(Tensor::from_memory(values[rank].data(), shapes[rank], x.dtype()));
    TensorImpl::of(attach_lengths(part, lengths[rank])).squashed_by = TensorImpl::of(x).squashed_by;
  }
  return all;
}

void take_chiefs(Ranks& ranks, std::string_view purpose, const Tensor& x) {
  const OwnerScope owner(memory::Kind::data);
  const Tensor on_host = x.to(Device::cpu());
  std::byte* values = TensorImpl::of(on_host).data();
  ranks.run({Collective::Kind::broadcast, x.dtype(), x.elements(), 0, std::string(purpose)},
            {values, values, nullptr});
  if (!ranks.is_chief()) x.copy_from(on_host);
}

}  // namespace tare
