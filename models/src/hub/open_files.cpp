#include "hub/open_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <tare/core/runtime.h>
#include <unistd.h>

#include <cerrno>

namespace tare::models {
namespace {

bool is_deleted(const Descriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && status.st_nlink == 0;
}

}  // namespace

Descriptor::Descriptor(std::filesystem::path path) : path_(std::move(path)) {
  std::filesystem::create_directories(path_.parent_path());
  descriptor_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  check(descriptor_);
}

Descriptor::~Descriptor() { close(descriptor_); }

void Descriptor::check(long result) const {
  if (result >= 0) return;
  const std::error_code error(errno, std::generic_category());
  throw std::filesystem::filesystem_error("cannot write", path_, error);
}

FileLock::FileLock(const std::filesystem::path& path, std::string_view notice) {
  // Python may delete the lock file when it releases the lock. A lock on a deleted file excludes nobody, so
  // retry in that case.
  do {
    file_.emplace(path);
    if (flock(file_->get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno == EWOULDBLOCK) write_log(LogLevel::info, notice);
      file_->check(TEMP_FAILURE_RETRY(flock(file_->get(), LOCK_EX)));
    }
  } while (is_deleted(*file_));
}

PartialFile::PartialFile(std::filesystem::path destination)
    : destination_(std::move(destination)),
      file_(destination_.string() + ".incomplete"),
      size_(std::filesystem::file_size(path())) {}

PartialFile::~PartialFile() {
  if (size_ == 0) unlink(path().c_str());
}

void PartialFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const long written = TEMP_FAILURE_RETRY(write(file_.get(), bytes.data(), bytes.size()));
    file_.check(written);
    size_ += written;
    bytes.remove_prefix(written);
  }
}

void PartialFile::clear() {
  file_.check(ftruncate(file_.get(), 0));
  size_ = 0;
}

void PartialFile::publish() {
  file_.check(fsync(file_.get()));
  std::filesystem::rename(path(), destination_);
}

}  // namespace tare::models
