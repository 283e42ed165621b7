// The folder that holds the numbered checkpoints of one Trainer.
#pragma once

#include <tare/nn/checkpoints.h>

#include "files/files.h"
#include "replica/ranks.h"

namespace tare::nn {

/// Creates the folder, and locks it against other trainers and processes. With several ranks, rank 0 manages
/// it.
class CheckpointFolder {
 public:
  CheckpointFolder(const CheckpointOptions& options, Ranks& ranks);

  /// Returns the canonical path.
  const std::string& path() const { return path_; }
  std::optional<std::string> latest() const;

  bool is_due_at_step(std::int64_t steps) const;
  bool is_due_at_epoch(std::int64_t epochs) const { return epochs % options_.every_epochs == 0; }
  /// Calls `write` with the next path, and only then removes old files.
  void add(const std::function<void(const std::string& path)>& write);

  /// Returns the path of the file with the final state of the given call of fit(), counting from 0. add()
  /// never removes that file.
  std::string end_of_call(std::size_t call) const;
  /// Links or copies the latest checkpoint to end_of_call(call).
  void keep_latest_as_end_of(std::size_t call) const;
  /// Bounds the end_of_call() files of a program that calls fit() in a loop. Of `calls` calls, it keeps the
  /// first eight and the last `keep`.
  void thin_out_ends(std::size_t calls) const;

 private:
  using Clock = std::chrono::steady_clock;

  CheckpointOptions options_;
  Ranks& ranks_;
  std::string path_;
  Descriptor lock_{-1};
  Clock::time_point last_saved_ = Clock::now();
};

/// Throws a ValueError for invalid options. It also applies to options without a folder.
void check(const CheckpointOptions& options);

}  // namespace tare::nn
