#include "mirrors.h"

#include "autograd/rows.h"
#include "base/fail.h"
#include "base/thread_state.h"
#include "buckets.h"
#include "mirror.h"
#include "replica/collectives.h"
#include "replica/holders.h"
#include "replica/rank_tensors.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare {

namespace {

/// This mutex also guards Mirrors::all_.
std::mutex& mirrors_mutex = TensorImpl::mirrors_mutex;

bool is_state(const TensorImpl& x) {
  const memory::Kind kind = x.storage->owner().kind;
  return x.storage->has_variable || kind == memory::Kind::parameter || kind == memory::Kind::optimizer_state;
}

Tensor bytes_of(const std::shared_ptr<Storage>& block) {
  return TensorImpl::make(block, TensorSpec::dense({static_cast<std::int64_t>(block->bytes())}, uint8));
}

Tensor copy_on(Device device, const Tensor& x) { return empty(x.shape(), {x.dtype(), device}).copy_from(x); }

Tensor gradient_on(Device device, std::uint64_t maker, const Tensor& gradient) {
  const OwnerScope owner(memory::Kind::gradient);
  const auto copy = [&](const Tensor& x) {
    Tensor own = copy_on(device, x);
    TensorImpl::of(own).maker = maker;
    return own;
  };
  Tensor values = copy(gradient);
  if (const Tensor rows = gradient_rows(gradient); rows.defined()) TensorImpl::of(values).rows = copy(rows);
  return values;
}

bool needs_copies(const TensorImpl& x) {
  return x.storage->is_lasting() && (is_state(x) || !x.storage->device().is_cpu());
}

std::shared_ptr<TensorImpl> copy_in(std::shared_ptr<Storage> block, const TensorImpl& source,
                                    std::uint64_t maker, std::int64_t number) {
  if (source.storage->has_variable) block->has_variable = true;
  auto copy = std::make_shared<TensorImpl>(std::move(block), source.spec);
  copy->is_variable = source.is_variable;
  copy->squashed_by = source.squashed_by;
  copy->labels = source.labels;
  copy->rows = source.rows;
  copy->maker = maker;
  copy->mirror_number = number;
  return copy;
}

struct Imagined {
  std::map<std::shared_ptr<Storage>, std::shared_ptr<Storage>> blocks;
  std::map<std::shared_ptr<TensorImpl>, std::shared_ptr<TensorImpl>> copies;
};

bool is_updated_in_parts(const std::shared_ptr<Mirror>& mirror) {
  return mirror->source_storage->is_updated_in_parts && mirror->source_storage->has_memory();
}

void detach_from_source(const std::shared_ptr<Mirror>& mirror) {
  if (const auto source = mirror->source.lock()) std::erase(source->mirrors, mirror);
}

}  // namespace

Mirrors::Mirrors(std::vector<Device> devices, std::uint64_t first_id, Ranks& ranks)
    : devices_(std::move(devices)),
      first_id_(first_id),
      ranks_(ranks),
      seen_(devices_.size()),
      own_variables_(devices_.size()) {}

Mirrors::~Mirrors() {
  const std::lock_guard lock(mirrors_mutex);
  std::ranges::for_each(living(), detach_from_source);
}

std::vector<std::shared_ptr<Mirror>> Mirrors::living() {
  std::erase_if(all_, [](const auto& mirror) { return mirror.expired(); });
  std::vector<std::shared_ptr<Mirror>> held;
  for (const auto& weak : all_) {
    if (auto mirror = weak.lock()) held.push_back(std::move(mirror));
  }
  return held;
}

Mirrors::Blocks Mirrors::blocks_for(const std::shared_ptr<Storage>& source) {
  Blocks blocks;
  for (const std::shared_ptr<Mirror>& sibling : living()) {
    if (sibling->source_storage != source) continue;
    for (const Mirror::Copy& copy : sibling->copies) blocks.push_back(copy.impl->storage);
    return blocks;
  }
  const Tensor on_host = [&] {
    const OwnerScope passing(memory::Kind::data);
    return bytes_of(source).to(Device::cpu());
  }();
  const OwnerScope owner(source->owner().layer, source->owner().kind);
  for (int replica = 0; replica < std::ssize(devices_); ++replica) {
    const std::string name = replica_name(ranks_.index() + replica, devices_[replica]);
    const Scoped<const std::string*> blamed(this_thread.name, &name);
    const bool is_home = devices_[replica] == source->device() && std::ranges::count(blocks, source) == 0;
    blocks.push_back(is_home ? source : TensorImpl::of(copy_on(devices_[replica], on_host)).storage);
  }
  return blocks;
}

std::shared_ptr<Mirror> Mirrors::make(const std::shared_ptr<TensorImpl>& source) {
  const Scoped eager(this_thread.mode, Mode::eager);
  if (ranks_.are_several() && is_state(*source)) {
    const Scoped<BatchSplit*> no_part_of_the_step(this_thread.split, nullptr);
    take_chiefs(ranks_, text("the first use of a {} {} tensor", source->spec.dtype, source->spec.shape),
                bytes_of(source->storage));
  }
  const OutsideReplicas outside;
  const Blocks blocks = blocks_for(source->storage);
  const auto found = std::ranges::find(blocks, source->storage);
  int home = found != blocks.end() ? static_cast<int>(found - blocks.begin()) : -1;

  ++made_;
  std::vector<Mirror::Copy> copies;
  for (int replica = 0; replica < std::ssize(devices_); ++replica) {
    const auto copy = copy_in(blocks[replica], *source, first_id_ + replica, made_);
    if (source->grad.defined())
      copy->grad = gradient_on(devices_[replica], first_id_ + replica, source->grad);
    copies.push_back({copy});
  }
  if (source->grad.defined()) source->grad = {};
  if (home < 0 && is_state(*source)) {  // Move the source, so that it sees the replicas' writes.
    home = 0;
    source->move_to(copies[0].impl->storage);
  }
  for (const auto& block : blocks) {
    if (block != source->storage) source->storage->add_follower(block);
  }
  auto mirror = std::make_shared<Mirror>(source, first_id_, home, std::move(copies));
  mirror->note_alike();
  return mirror;
}

std::shared_ptr<Mirror> Mirrors::find_or_make(const std::shared_ptr<TensorImpl>& source) {
  const std::lock_guard lock(mirrors_mutex);
  const auto known = std::ranges::find(source->mirrors, first_id_, &Mirror::group);
  if (known != source->mirrors.end()) return *known;
  stop_if_retired();
  if (source->node != nullptr && this_thread.grad) {
    fail<GradientError>(
        "a {} {} tensor has an autograd graph that was built outside the replicas; compute it inside, or "
        "detach() it",
        source->spec.dtype, source->spec.shape);
  }
  if (!needs_copies(*source)) return nullptr;
  const std::shared_ptr<Mirror> mirror = make(source);
  all_.push_back(mirror);
  return source->mirrors.emplace_back(mirror);
}

const std::shared_ptr<TensorImpl>* Mirrors::imagined_copy_of(const std::shared_ptr<TensorImpl>& source,
                                                             int replica) {
  const std::lock_guard lock(mirrors_mutex);
  const auto real = std::ranges::find(source->mirrors, first_id_, &Mirror::group);
  if (real != source->mirrors.end() && !DryRun::is_for_card()) return &(*real)->copies[replica].impl;
  if (!needs_copies(*source)) return nullptr;

  static const Imagined none;
  Imagined& imagined = this_thread.dry_run->stand_in(none);
  const std::shared_ptr<Storage>& from = source->storage;
  std::shared_ptr<Storage>& block = imagined.blocks[from];
  const bool is_home = std::ranges::find(devices_, from->device()) - devices_.begin() == replica;
  if (block == nullptr && is_home && !DryRun::is_for_card()) block = from;
  if (block == nullptr) {
    const OwnerScope owner(from->owner().layer, from->owner().kind);
    block = std::make_shared<Storage>(this_replica()->device(), from->bytes());
    block->mark_planned();
  }
  constexpr std::int64_t after_real_ones = std::int64_t{1} << 40U;
  std::shared_ptr<TensorImpl>& copy = imagined.copies[source];
  if (copy == nullptr)
    copy = copy_in(block, *source, first_id_ + replica, after_real_ones + std::ssize(imagined.copies));
  return &copy;
}

const std::shared_ptr<TensorImpl>* Mirrors::copy_of(const std::shared_ptr<TensorImpl>& source, int replica) {
  if (source->storage->is_part()) return nullptr;
  if (this_thread.dry_run != nullptr) return imagined_copy_of(source, replica);
  const auto known = seen_[replica].find(source.get());
  std::shared_ptr<Mirror> mirror = known != seen_[replica].end() ? known->second.lock() : nullptr;
  if (mirror == nullptr) {
    mirror = find_or_make(source);
    if (mirror == nullptr) return nullptr;
    seen_[replica][source.get()] = mirror;
  }
  return &mirror->copies[replica].impl;
}

void Mirrors::note_own_variable(const Tensor& x, int replica) {
  own_variables_[replica][&TensorImpl::of(x)] = TensorImpl::pointer(x);
}

void Mirrors::stop_sharing(Storage& block) {
  const std::lock_guard lock(mirrors_mutex);
  for (const std::shared_ptr<Mirror>& mirror : living()) {
    const auto is_it = [&](const Mirror::Copy& copy) {
      return copy.impl != nullptr && copy.impl->storage.get() == &block;
    };
    if (std::ranges::any_of(mirror->copies, is_it)) return mirror->stop_sharing(block);
  }
}

void Mirrors::compare_writes() {
  const std::lock_guard lock(mirrors_mutex);
  std::uint64_t digest = 0;
  for (const std::shared_ptr<Mirror>& mirror : living()) {
    const Mirror::Copy& own = mirror->copies[0];
    if (is_state(*own.impl) && own.writes() > 0)
      digest = 1'000'003 * (1'000'003 * digest + own.impl->mirror_number) + own.writes();
  }
  const std::vector<std::int64_t> all = ranks_.meet("the end of its work", static_cast<std::int64_t>(digest));
  ranks_wrote_alike_ = std::ranges::count(all, all[0]) == std::ssize(all);
}

void Mirrors::agree_on_changes() {
  const auto number_of = [](const Mirror& mirror) { return mirror.copies[0].impl->mirror_number; };
  std::vector<std::int64_t> own;
  for (const std::shared_ptr<Mirror>& mirror : living()) {
    const bool has_changed = mirror->may_differ || mirror->source_storage->version != mirror->source_version;
    if (has_changed && is_state(*mirror->copies[0].impl)) own.push_back(number_of(*mirror));
  }
  const auto all = ranks_.gather("the start of a run", own);
  for (const std::shared_ptr<Mirror>& mirror : living()) {
    if (mirror->home < 0) continue;
    mirror->note_alike();  // Only weights and optimizer state must agree across ranks.
    for (const auto& changed : all) mirror->may_differ |= std::ranges::count(changed, number_of(*mirror)) > 0;
  }
}

void Mirrors::before_run() {
  const std::lock_guard lock(mirrors_mutex);
  has_caught_up_ = false;
  if (ranks_.are_several()) agree_on_changes();
  for (const std::shared_ptr<Mirror>& mirror : living()) {
    const auto source = mirror->source.lock();
    if (source == nullptr) continue;
    mirror->may_differ |= source->storage->version != mirror->source_version;
    if (source->storage != mirror->source_storage || (mirror->may_differ && mirror->home < 0)) {
      detach_from_source(mirror);  // The next use makes new copies.
      continue;
    }
    const bool keeps_gradient = source->grad.defined() &&
                                TensorImpl::pointer(source->grad) == mirror->left_gradient.lock() &&
                                TensorImpl::of(source->grad).storage->version == mirror->left_version;
    for (const Mirror::Copy& copy : mirror->copies) {
      copy.impl->is_variable = source->is_variable;
      if (!keeps_gradient) copy.impl->grad = {};
    }
    if (source->grad.defined() && !keeps_gradient) mirror->new_gradient = source->grad;
    if (source->grad.defined()) source->grad = {};
    if (mirror->may_differ || mirror->new_gradient.defined()) behind_.push_back(mirror);
  }
  for (auto& seen : seen_) std::erase_if(seen, [](const auto& entry) { return entry.second.expired(); });
}

void Mirrors::catch_up(int replica) {
  // A copy in shared memory is already up to date.
  const Scoped keeps_sharing(this_replica()->writes_own_parts, true);
  for (const std::shared_ptr<Mirror>& mirror : behind_) {
    TensorImpl& own = *mirror->copies[replica].impl;
    if (mirror->may_differ) broadcast_from(mirror->home, bytes_of(own.storage));
    if (mirror->new_gradient.defined())
      own.grad = gradient_on(devices_[replica], first_id_ + replica, mirror->new_gradient);
  }
  if (std::ranges::none_of(behind_, is_updated_in_parts)) return;
  backend(devices_[replica]).stream().synchronize();
  this_replica()->group->meet(replica, "the end of a broadcast of weights");
  has_caught_up_ = true;
}

void Mirrors::collect_parts(int stalled) {
  const std::unique_lock lock(mirrors_mutex, std::try_to_lock);
  if (!lock) return;  // The stalled replica holds the lock, so it has not reached an update.
  const auto hangs = [&](int replica) { return replica == stalled && !devices_[replica].is_cpu(); };
  const HostWork work;
  for (const std::shared_ptr<Mirror>& mirror : living()) {
    if (!is_updated_in_parts(mirror) || hangs(mirror->home) || (mirror->may_differ && !has_caught_up_))
      continue;
    for (int replica = 0; replica < std::ssize(devices_); ++replica) {
      const auto part_on = [&](int holder) {
        const TensorImpl& copy = *mirror->copies[holder].impl;
        const Shard part = owned_part(copy.spec.shape.elements(), replica, static_cast<int>(devices_.size()));
        return TensorImpl::make(copy.storage,
                                {copy.spec.dtype, {part.count}, {1}, copy.spec.offset + part.first});
      };
      if (replica != mirror->home && !hangs(replica))
        part_on(mirror->home).copy_from(part_on(replica).to(Device::cpu()));
    }
  }
}

void Mirrors::after_run(bool succeeded) {
  const std::lock_guard lock(mirrors_mutex);
  for (const std::shared_ptr<Mirror>& mirror : std::exchange(behind_, {})) mirror->new_gradient = {};
  for (auto& variables : own_variables_) {
    std::erase_if(variables, [](const auto& entry) { return entry.second.expired(); });
    for (const auto& [address, variable] : variables) {
      if (const auto alive = variable.lock(); alive != nullptr && !succeeded) alive->grad = {};
    }
  }
  for (const std::shared_ptr<Mirror>& mirror : living()) {
    const auto source = mirror->source.lock();
    if (source == nullptr || source->storage->is_released()) continue;
    // Tracing also counts as a write, but at worst that causes a needless broadcast.
    const std::uint64_t writes = mirror->copies[0].writes();
    const bool are_alike =
        std::ranges::count(mirror->copies, writes, &Mirror::Copy::writes) == std::ssize(devices_);
    if (succeeded && mirror->home < 0 && writes > 0)
      bytes_of(source->storage).copy_from(bytes_of(mirror->copies[0].impl->storage));
    if (succeeded && are_alike && (ranks_wrote_alike_ || writes == 0)) {
      mirror->note_alike();
      mirror->share_memory();
    } else {
      mirror->may_differ = true;
    }
    if (!succeeded) {
      for (const Mirror::Copy& copy : mirror->copies) copy.impl->grad = {};
    }
    const TensorImpl& home = *mirror->copies[std::max(mirror->home, 0)].impl;
    if (succeeded && source->is_variable != home.is_variable) source->is_variable = home.is_variable;
    if (!home.grad.defined()) continue;
    source->grad = home.grad;
    mirror->left_gradient = TensorImpl::pointer(home.grad);
    mirror->left_version = TensorImpl::of(home.grad).storage->version;
  }
}

void Mirrors::release(int replica) {
  const std::unique_lock lock(mirrors_mutex, std::try_to_lock);
  if (!lock) return;  // A stalled replica may hold the lock. The copies are then freed with the group.
  for (const std::shared_ptr<Mirror>& mirror : living()) {
    mirror->stop_sharing();
    mirror->copies[replica].impl = nullptr;
  }
}

std::unique_ptr<GradientHook> MirroredGroup::new_gradient_hook() {
  return std::make_unique<GradientBuckets>(bucket_bytes_);
}

}  // namespace tare
