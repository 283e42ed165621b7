// Who is asking: the layer and the kind of memory that this thread is working on. Blocks, graph nodes and
// error messages all take their attribution from here.
#pragma once

#include <tare/core/memory.h>

#include <map>
#include <string>
#include <string_view>

#include "base/thread_state.h"

namespace tare {

Label intern(std::string_view text);

class OwnerTotals {
 public:
  void add(OwnerTag owner, std::size_t bytes);
  void add(const std::vector<memory::Owner>& owners);
  void remove(OwnerTag owner, std::size_t bytes) { add(owner, -bytes); }
  std::vector<memory::Owner> largest_first() const;

 private:
  std::map<std::pair<std::string_view, memory::Kind>, std::size_t> bytes_;
};

/// A line for each of the first few under `title`, for a message. Empty if there are none.
std::string list_owners(std::string_view title, const std::vector<memory::Owner>& owners,
                        std::size_t most = 5);

class OwnerScope : Scoped<OwnerTag> {
 public:
  OwnerScope(Label layer, memory::Kind kind) : Scoped(this_thread.owner, {layer, kind}) {}
  explicit OwnerScope(memory::Kind kind) : OwnerScope(this_thread.owner.layer, kind) {}
};

}  // namespace tare
