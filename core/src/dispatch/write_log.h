#pragma once

#include <unordered_set>

#include "memory/storage.h"

namespace tare {

/// While it is this thread's, collects the blocks that eager ops write to but that are older than itself.
struct WriteLog {
  static WriteLog*& active();

  void note_write(const Storage* block) {
    if (!made.contains(block)) written.insert(block);
  }

  std::unordered_set<const Storage*> made, written;
};

}  // namespace tare
