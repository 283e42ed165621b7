// Writes NPY and NPZ files.
#include <tare/data/npy.h>
#include <tare/ops/view.h>
#include <zip.h>

#include <list>

#include "base/fail.h"
#include "base/owner.h"
#include "files/files.h"
#include "formats/npy/header.h"
#include "tensor/tracer.h"
#include "text/printable.h"

namespace tare::data {
namespace {

/// The bytes of an NPY file, a few megabytes at a time, so that no tensor is ever copied whole.
class NpyPieces {
 public:
  NpyPieces(const Tensor& x, std::uint64_t position)
      : dtype_(x.dtype() == bfloat16 ? float32 : x.dtype()),
        header_(encode_npy_header(x.shape(), dtype_, position)),
        rest_(std::as_bytes(std::span(header_))) {
    if (x.elements() > 0) waiting_.push_back(x.detach());
  }
  NpyPieces(const NpyPieces&) = delete;
  NpyPieces& operator=(const NpyPieces&) = delete;

  /// Returns the next piece, or an empty span at the end.
  std::span<const std::byte> next(std::size_t most = SIZE_MAX) {
    if (rest_.empty() && !waiting_.empty()) fetch();
    const std::size_t count = std::min(most, rest_.size());
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

 private:
  void fetch() {
    constexpr std::int64_t most_elements = 1 << 20;
    Tensor x = waiting_.back();
    waiting_.pop_back();
    while (x.elements() > most_elements) {
      while (x.shape()[0] == 1) x = x[0];
      const Tensors halves = split(x, {x.shape()[0] / 2});
      waiting_.push_back(halves[1]);
      x = halves[0];
    }
    if (x.dtype() != dtype_) x = x.to(Device::cpu()).to(dtype_);
    buffer_.resize(x.elements() * size_of(dtype_));
    x.copy_to_memory(buffer_.data(), buffer_.size());
    rest_ = buffer_;
  }

  DType dtype_;
  std::string header_;
  std::span<const std::byte> rest_;
  Tensors waiting_;  ///< A stack of the parts that remain to be written.
  std::vector<std::byte> buffer_;
};

/// libzip pulls each member from a callback and pushes the archive to another, all within zip_close().
class NpzWriter {
 public:
  explicit NpzWriter(const std::string& path) : path_(path), file_(path), zip_(nullptr, zip_discard) {
    zip_source_t* sink = source([this](auto... arguments) { return store(arguments...); });
    zip_.reset(zip_open_from_source(sink, ZIP_CREATE | ZIP_TRUNCATE, nullptr));
    if (zip_ != nullptr) return;
    zip_source_free(sink);
    fail<FileError>("{}: cannot start a zip archive", path_);
  }

  void add(const std::string& name, const Tensor& x, bool compress) {
    constexpr int level = 6;          // NumPy's.
    constexpr int first_date = 0x21;  // 1 January 1980, so that equal arrays give equal files.
    zip_source_t* member =
        source([this, x, compress](auto... arguments) { return supply(x, compress, arguments...); });
    const zip_int64_t index = zip_file_add(zip_.get(), (name + ".npy").c_str(), member, ZIP_FL_ENC_UTF_8);
    if (index < 0) {
      zip_source_free(member);
      fail<ValueError>("write_npz: got the name '{}', expected UTF-8 text, given once", printable(name));
    }
    check(zip_set_file_compression(zip_.get(), index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE, level));
    check(zip_file_set_dostime(zip_.get(), index, 0, first_date, 0));
  }

  void commit() {
    check(zip_close(zip_.get()));
    std::ignore = zip_.release();
    file_.commit();
  }

 private:
  using Callback = std::function<zip_int64_t(zip_source_cmd_t, void*, zip_uint64_t)>;

  /// Wraps a callback as a libzip source. Exceptions must not cross libzip, so they are saved for check().
  zip_source_t* source(const Callback& callback) {
    callbacks_.emplace_back([this, callback](zip_source_cmd_t command, void* data, zip_uint64_t size) {
      if (command == ZIP_SOURCE_ERROR) return zip_error_to_data(&failed_, data, size);
      try {
        return callback(command, data, size);
      } catch (...) {
        error_ = std::current_exception();
        return zip_int64_t{-1};
      }
    });
    const auto call = [](void* state, void* data, zip_uint64_t size, zip_source_cmd_t command) {
      return (*static_cast<Callback*>(state))(command, data, size);
    };
    zip_source_t* made = zip_source_function_create(call, &callbacks_.back(), nullptr);
    if (made == nullptr) throw std::bad_alloc();
    return made;
  }

  void check(int status) const {
    if (status == 0) return;
    if (error_) std::rethrow_exception(error_);
    fail<FileError>("{}: cannot write the file: {}", path_, zip_strerror(zip_.get()));
  }

  zip_int64_t store(zip_source_cmd_t command, void* data, zip_uint64_t size) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_TELL_WRITE: return position_;
      case ZIP_SOURCE_SEEK_WRITE:
        position_ = zip_source_seek_compute_offset(position_, end_, data, size, &failed_);
        return position_ < 0 ? -1 : 0;
      case ZIP_SOURCE_WRITE:
        file_.write_at(position_, {static_cast<const std::byte*>(data), size});
        position_ += static_cast<zip_int64_t>(size);
        end_ = std::max(end_, position_);
        return static_cast<zip_int64_t>(size);
      default: return 0;
    }
  }

  // libzip opens a member when the output is at the member's offset, so the NPY header can be padded to align
  // the elements. The member's size is unknown until then, which makes libzip reserve room for a zip64 size.
  zip_int64_t supply(const Tensor& x, bool compress, zip_source_cmd_t command, void* data,
                     zip_uint64_t size) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_OPEN: pieces_.emplace(x, compress ? 0 : position_); return 0;
      case ZIP_SOURCE_READ: {
        const std::span<const std::byte> piece = pieces_->next(size);
        std::ranges::copy(piece, static_cast<std::byte*>(data));
        return std::ssize(piece);
      }
      default: return 0;
    }
  }

  std::string path_;
  ReplacementFile file_;
  zip_int64_t position_ = 0, end_ = 0;
  std::optional<NpyPieces> pieces_;
  zip_error_t failed_{ZIP_ER_WRITE, 0, nullptr};
  std::exception_ptr error_;
  std::list<Callback> callbacks_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_;
};

/// Makes a write run eagerly and outside the memory cap, so that saving works even when the device is full.
struct Writing {
  Writing() { stop_tracing("writes a file"); }
  const OwnerScope owner{memory::Kind::data};
};

}  // namespace

void write_npy(const std::string& path, const Tensor& x) {
  const Writing writing;
  NpyPieces pieces(x, 0);
  ReplacementFile file(path);
  for (auto piece = pieces.next(); !piece.empty(); piece = pieces.next()) file.write(piece);
  file.commit();
}

void write_npz(const std::string& path, const Fields& arrays, const NpzWriteOptions& options) {
  constexpr std::size_t longest_name = 60'000;
  if (arrays.empty()) fail<ValueError>("write_npz: got no arrays for {}", path);
  const Writing writing;
  NpzWriter writer(path);
  for (const auto& [name, x] : arrays) {
    if (name.size() > longest_name || name.find('\0') != std::string::npos) {
      fail<ValueError>("write_npz: got the name '{}', expected at most {} bytes and no NUL", printable(name),
                       longest_name);
    }
    writer.add(name.empty() ? "arr_0" : name, x, options.compress);
  }
  writer.commit();
}

}  // namespace tare::data
