#include "formats/npy/mapped_source.h"

#include "base/fail.h"

namespace tare::data {
namespace {

constexpr int most_mappings = 16384;
std::atomic<int> mappings = 0;

struct MappedFile {
  MappedFile(std::string path, FileStamp stamp, const Dataset& mapped, std::function<Dataset()> reopen)
      : path(std::move(path)), stamp(stamp), reopen(std::move(reopen)) {
    if (mappings >= most_mappings && this->reopen) return;
    held = mapped;
    ++mappings;
  }
  ~MappedFile() { mappings -= held ? 1 : 0; }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  /// A mapping keeps its inode alive, so it is harmless if a mapped file is deleted or replaced by a rename.
  void require_unchanged() const {
    const FileStamp now = FileStamp::of(path);
    if (now != stamp && (!held || now.inode == stamp.inode))
      fail<FileError>("{}: the file has changed since the data set was created; create the data set again",
                      path);
  }

  std::string path;
  FileStamp stamp;
  std::function<Dataset()> reopen;
  std::optional<Dataset> held;
};

}  // namespace

Dataset mapped_source(const std::string& path, FileStamp stamp, const Dataset& mapped,
                      const std::function<Dataset()>& reopen) {
  const auto file = std::make_shared<const MappedFile>(path, stamp, mapped, reopen);
  Stage stage{"", {}, Stage::of(mapped).extent};
  stage.sign = [own = provenance_of(mapped)](Provenance& provenance) {
    std::ranges::copy(own.stages, std::back_inserter(provenance.stages));
    std::ranges::copy(own.files, std::back_inserter(provenance.files));
  };
  stage.index = [file](const Context& context) -> Reader {
    if (!file->held) {
      return {[file](std::int64_t position) {
        file->require_unchanged();
        const Dataset opened = file->reopen();
        return Stage::of(opened).index({}).get(position);
      }};
    }
    const auto reader = std::make_shared<const Reader>(Stage::of(*file->held).index(context));
    return {[=](std::int64_t position) {
              file->require_unchanged();
              return reader->get(position);
            },
            [=](std::span<Pick> picks, Assembly& batch) {
              file->require_unchanged();
              reader->fill(picks, batch);
            }};
  };
  return Stage::make(std::move(stage));
}

}  // namespace tare::data
