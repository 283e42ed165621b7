#include "hub/download.h"

#include <fmt/format.h>
#include <tare/core/bytes.h>

#include <algorithm>
#include <utility>

#include "hub/digests.h"
#include "hub/hub_error.h"
#include "hub/open_files.h"
#include "hub/progress.h"

namespace tare::models {
namespace {

class Download {
 public:
  Download(HubClient& client, const RemoteFile& remote, const std::filesystem::path& destination,
           const std::string& label)
      : client_(client), remote_(remote), file_(destination), progress_(label, remote.size) {}

  void run() {
    check_disk_space();
    receive_with_retries();
    bool is_good = is_intact();
    if (!is_good && has_resumed_) {  // The damage may be in the bytes from an earlier attempt.
      file_.clear();
      receive_with_retries();
      is_good = is_intact();
    }
    if (!is_good) {
      file_.clear();
      throw HubError(
          "the download does not match the hub's checksum, so it is truncated or damaged; it was discarded");
    }
    file_.publish();
    progress_.finish();
  }

 private:
  /// Resuming needs a digest, which is the only proof that pieces from several responses belong together.
  bool can_resume() const { return is_digest(remote_.etag); }
  bool is_intact() const { return !is_digest(remote_.etag) || has_digest(file_.path(), remote_.etag); }

  void check_disk_space() const {
    std::error_code unknown;
    const std::filesystem::space_info disk = std::filesystem::space(file_.path(), unknown);
    const Bytes needed = Bytes(remote_.size.value_or(0)) - Bytes(file_.size());
    // Some network file systems report zero for everything.
    if (unknown || disk.capacity == 0 || needed <= Bytes(disk.available)) return;
    throw HubError(fmt::format(
        "it needs {}, but the disk of {} has {} free; make room, or set HF_HOME to another folder",
        to_string(needed), file_.path().parent_path().string(), to_string(Bytes(disk.available))));
  }

  /// Keeps retrying as long as the attempts make progress.
  void receive_with_retries() {
    std::uint64_t furthest = 0;
    for (int failures = 0;; back_off(failures)) {
      try {
        receive_rest();
        return;
      } catch (const TransientError& error) {
        failures = file_.size() > furthest ? 0 : failures + 1;
        furthest = std::max(furthest, file_.size());
        if (failures == hub_attempts) give_up(error);
      }
    }
  }

  [[noreturn]] void give_up(const TransientError& error) {
    if (file_.size() == 0) throw error;
    const std::string share = share_of(file_.size(), remote_.size);
    if (!can_resume()) file_.clear();
    throw HubError(fmt::format("the download is truncated at {}: {}; try again{}", share, error.what(),
                               can_resume() ? " to resume it" : ""));
  }

  void receive_rest() {
    if (!can_resume()) file_.clear();
    has_resumed_ = has_resumed_ || file_.size() > 0;
    if (remote_.size && file_.size() >= *remote_.size) return;
    bool is_first = true;
    client_.get(remote_, file_.size(), [&](const HttpResponse& response, std::string_view piece) {
      if (std::exchange(is_first, false)) align_with(response);
      store(piece);
    });
    if (remote_.size && file_.size() < *remote_.size)
      throw TransientError("the server stopped sending before the end of the file");
  }

  /// Discards the partial file unless the response's body starts exactly where the file ends.
  void align_with(const HttpResponse& response) {
    const bool is_partial = response.status == 206;
    const std::string range = response.header("content-range");
    if (is_partial && range.starts_with(fmt::format("bytes {}-", file_.size()))) return;
    file_.clear();
    if (is_partial) throw TransientError("the server sent a different byte range from the one requested");
  }

  void store(std::string_view piece) {
    if (remote_.size && file_.size() + piece.size() > *remote_.size) {
      file_.clear();
      throw HubError(fmt::format("the server sent more than the {} bytes that it announced", *remote_.size));
    }
    progress_.update(file_.size());
    file_.append(piece);
  }

  HubClient& client_;
  const RemoteFile& remote_;
  PartialFile file_;
  DownloadProgress progress_;
  bool has_resumed_ = false;
};

}  // namespace

void download(HubClient& client, const RemoteFile& remote, const std::filesystem::path& destination,
              const std::string& label) {
  Download(client, remote, destination, label).run();
}

}  // namespace tare::models
