#include "support/files.h"

#include <zlib.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "files/files.h"

namespace tare::test {

Folder::Folder() : path_(std::filesystem::temp_directory_path() / "tare-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

Folder::~Folder() {
  std::error_code ignored;
  // `./run fuzz` starts from the files that tests make.
  if (const char* seeds = std::getenv("TARE_KEEP_TEST_FILES")) {  // NOLINT(concurrency-mt-unsafe)
    using enum std::filesystem::copy_options;
    std::filesystem::copy(path_, seeds / std::filesystem::path(path_).filename(), recursive | skip_symlinks,
                          ignored);
  }
  std::filesystem::remove_all(path_, ignored);
}

std::string Folder::write(const std::string& name, const std::string& content) const {
  const std::filesystem::path file = path_ + "/" + name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

std::string Folder::read(const std::string& name) const { return read_file(path_ + "/" + name); }

FullDisk::FullDisk(std::size_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
  getrlimit(RLIMIT_FSIZE, &usual_);
  const rlimit small{bytes, usual_.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
}

FullDisk::~FullDisk() {
  setrlimit(RLIMIT_FSIZE, &usual_);
  std::signal(SIGXFSZ, handler_);
}

std::string gzipped(std::string content) {
  constexpr int gzip_window = 31;
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, content.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(content.data());
  stream.avail_in = content.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace tare::test
