// The current owner: the layer and the kind of memory that this thread is working on. Memory blocks, graph
// nodes and error messages are all attributed to it.
#pragma once

#include <tare/core/memory.h>

#include <map>
#include <string>
#include <string_view>

#include "base/thread_state.h"

namespace tare {

/// Returns the process's single, permanent copy of `text`.
Label intern(std::string_view text);

/// Adds up bytes by layer and kind.
class OwnerTotals {
 public:
  void add(OwnerTag owner, std::size_t bytes);
  void add(const std::vector<memory::Owner>& owners);
  void remove(OwnerTag owner, std::size_t bytes) { add(owner, -bytes); }
  std::vector<memory::Owner> largest_first() const;

 private:
  std::map<std::pair<std::string_view, memory::Kind>, std::size_t> bytes_;
};

/// Formats the first `most` owners under `title`, for an error message. Returns "" if there are no owners.
std::string list_owners(std::string_view title, const std::vector<memory::Owner>& owners,
                        std::size_t most = 5);

/// Sets this thread's current owner until the end of the scope.
class OwnerScope : Scoped<OwnerTag> {
 public:
  OwnerScope(Label layer, memory::Kind kind) : Scoped(this_thread.owner, {layer, kind}) {}
  explicit OwnerScope(memory::Kind kind) : OwnerScope(this_thread.owner.layer, kind) {}
};

}  // namespace tare
