// The numbered checkpoints of one Trainer.
#pragma once

#include <tare/nn/checkpoints.h>

#include "files/files.h"
#include "replica/ranks.h"

namespace tare::nn {

/// It makes the folder, and keeps other trainers and processes out of it. Of several ranks, the chief manages
/// it.
class CheckpointFolder {
 public:
  CheckpointFolder(const CheckpointOptions& options, Ranks& ranks);

  /// The same for all ways to spell it.
  const std::string& path() const { return path_; }
  std::optional<std::string> latest() const;

  bool is_due_at_step(std::int64_t steps) const;
  bool is_due_at_epoch(std::int64_t epochs) const { return epochs % options_.every_epochs == 0; }
  /// Calls `write` with the next path, and only then removes old files.
  void add(const std::function<void(const std::string& path)>& write);

  /// Where the state is kept with which call number `call` of fit(), from 0, ended. add() never removes that
  /// file.
  std::string end_of_call(std::size_t call) const;
  /// Makes the latest checkpoint that file too.
  void keep_latest_as_end_of(std::size_t call) const;
  /// For a program that calls fit() in a loop: of the ends of `calls` calls, it keeps the first eight and the
  /// last few.
  void thin_out_ends(std::size_t calls) const;

 private:
  using Clock = std::chrono::steady_clock;

  CheckpointOptions options_;
  Ranks& ranks_;
  std::string path_;
  Descriptor lock_{-1};
  Clock::time_point last_saved_ = Clock::now();
};

/// Also for options without a folder.
void check(const CheckpointOptions& options);

}  // namespace tare::nn
