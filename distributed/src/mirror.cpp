#include "mirror.h"

#include <algorithm>
#include <ranges>

namespace tare {

Mirror::Mirror(const std::shared_ptr<TensorImpl>& source, std::uint64_t group, int home,
               std::vector<Copy> copies)
    : source(source), source_storage(source->storage), group(group), home(home), copies(std::move(copies)) {}

void Mirror::note_alike() {
  for (Copy& copy : copies) copy.version = copy.impl->storage->version;
  source_version = source_storage->version;
  may_differ = false;
}

void Mirror::share_memory() const {
  const auto allows_it = [](const Copy& copy) {
    const Storage& block = *copy.impl->storage;
    return block.is_updated_in_parts && !block.is_written_whole && block.device().is_cpu() &&
           !block.is_borrowed() && block.owner().kind == memory::Kind::parameter;
  };
  const std::shared_ptr<TensorImpl> weight = source.lock();
  if (!weight->is_variable || !std::ranges::all_of(copies, allows_it)) return;
  // The home can share its memory with the copies of only one strategy at a time.
  for (const std::shared_ptr<Mirror>& other : weight->mirrors) {
    if (other.get() != this) other->stop_sharing();
  }
  for (const Copy& copy : copies) copy.impl->storage->share(*source_storage);
}

void Mirror::stop_sharing(Storage& block) const {
  for (const Copy& copy : copies) {
    Storage* other = copy.impl != nullptr ? copy.impl->storage.get() : &block;
    if (other != &block && block.data() != nullptr && other->data() == block.data())
      return block.leave(*other);
  }
}

// Goes in reverse so that the home, which is the first copy, need not move.
void Mirror::stop_sharing() const {
  for (const Copy& copy : std::views::reverse(copies)) {
    if (copy.impl != nullptr) stop_sharing(*copy.impl->storage);
  }
}

}  // namespace tare
