#include "formats/npy/archive.h"

#include <sys/mman.h>
#include <zip.h>

#include <set>

#include "base/fail.h"
#include "base/log.h"
#include "files/checksum.h"
#include "files/input_file.h"
#include "text/printable.h"

namespace tare::data {
namespace {

constexpr std::string_view extension = ".npy";

void require_zip(const FileBytes& file) {
  const std::string_view start(reinterpret_cast<const char*>(file.bytes.data()),
                               std::min(file.bytes.size(), npy_magic.size()));
  if (start.starts_with("PK")) return;
  if (start.size() < 2)
    fail<FileError>("{}: the file is truncated: it has {} bytes", file.where, start.size());
  fail<FileError>("{}: not an NPZ file: it starts with '{}', expected a zip archive{}", file.where,
                  printable(start), start == npy_magic ? "; it is an NPY file, so try read_npy" : "");
}

const char* advice_for(const std::vector<std::string_view>& names) {
  for (const std::string_view name : names) {
    if (name.starts_with("xl/") || name == "content.xml") return "it is a workbook, so export it as CSV";
    if (name.ends_with("data.pkl"))
      return "it is from torch.save, so save it with np.savez or as safetensors";
  }
  return "unpack it, or save the arrays with np.savez";
}

}  // namespace

Archive::Stream::Stream(const Archive& archive, const Member& member)
    : where_(archive.where(member)), file_(zip_fopen_index(archive.zip_.get(), member.index, 0), zip_fclose) {
  if (file_ == nullptr)
    fail<FileError>("{}: the file is damaged: {}", where_, zip_strerror(archive.zip_.get()));
}

std::size_t Archive::Stream::read_some(std::span<std::byte> buffer) {
  constexpr std::size_t most = 1U << 30U;  // libzip counts what it inflates in 32 bits.
  const zip_int64_t count = zip_fread(file_.get(), buffer.data(), std::min(buffer.size(), most));
  if (count < 0) fail<FileError>("{}: the file is damaged: {}", where_, zip_file_strerror(file_.get()));
  return count;
}

void Archive::Stream::read(std::span<std::byte> buffer) {
  while (!buffer.empty()) {
    const std::size_t count = read_some(buffer);
    if (count == 0) fail<FileError>("{}: the file is damaged: the array ends early", where_);
    buffer = buffer.subspan(count);
  }
}

void Archive::Stream::finish() {
  if (std::byte extra{}; read_some({&extra, 1}) != 0)
    fail<FileError>("{}: the file is damaged: the array is longer than the archive says", where_);
}

Archive::Archive(FileBytes file, const NpzLimits& limits)
    : file_(std::move(file)), limits_(limits), zip_(nullptr, zip_discard) {
  require_zip(file_);
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, void (*)(zip_error_t*)> finish(&error, zip_error_fini);
  source_ = zip_source_buffer_create(file_.bytes.data(), file_.bytes.size(), 0, &error);
  if (source_ != nullptr) zip_.reset(zip_open_from_source(source_, ZIP_RDONLY, &error));
  if (zip_ == nullptr) {
    zip_source_free(source_);
    fail<FileError>("{}: the file is truncated or damaged: its list of arrays cannot be read ({})",
                    file_.where, zip_error_strerror(&error));
  }
  list_members();
}

void Archive::list_members() {
  std::set<std::string_view> seen;
  std::vector<std::string_view> others;
  // A shared budget, so that overlapping members cannot claim more than the file has.
  std::uint64_t room = file_.bytes.size();
  for (zip_int64_t index = 0; index < zip_get_num_entries(zip_.get(), 0); ++index) {
    zip_stat_t entry;
    if (zip_stat_index(zip_.get(), index, 0, &entry) != 0)
      fail<FileError>("{}: the file is damaged: {}", file_.where, zip_strerror(zip_.get()));
    const std::string_view name = entry.name;
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (!name.ends_with(extension)) {
      others.push_back(name);
      continue;
    }
    const Member member{std::string(name.substr(0, name.size() - extension.size())), entry.index, entry.size,
                        entry.comp_method == ZIP_CM_DEFLATE, entry.crc};
    if (!seen.insert(name).second) fail<FileError>("{}: two arrays have this name", where(member));
    if (entry.encryption_method != ZIP_EM_NONE) fail<FileError>("{}: it is encrypted", where(member));
    if (!member.is_deflated && entry.comp_method != ZIP_CM_STORE) {
      fail<FileError>("{}: it has zip compression method {}, expected none or deflate, as NumPy writes",
                      where(member), entry.comp_method);
    }
    if (entry.comp_size > room || (member.is_deflated ? entry.size > entry.comp_size * max_deflate_ratio
                                                      : entry.size != entry.comp_size)) {
      fail<FileError>("{}: the file is damaged: it cannot hold the {} bytes that this array claims",
                      where(member), std::to_string(entry.size));
    }
    room -= entry.comp_size;
    members_.push_back(member);
  }
  if (others.empty()) return;
  if (members_.empty())
    fail<FileError>("{}: not an NPZ file: this zip archive has no arrays; {}", file_.where,
                    advice_for(others));
  write_log(LogLevel::warning, text("{}: left out {} of its files that are not arrays, such as '{}'",
                                    file_.where, others.size(), printable(others[0])));
}

const Archive::Member& Archive::member(const std::string& name) const {
  const auto found = std::ranges::find(members_, name, &Member::name);
  if (found != members_.end()) return *found;
  std::string all;
  for (const Member& member : members_) all += text("{}'{}'", all.empty() ? "" : ", ", member.name);
  fail<FileError>("{}: there is no array named '{}'; it has {}", file_.where, printable(name),
                  all.empty() ? "none" : printable(all));
}

std::string Archive::where(const Member& member) const {
  return text("{}, array '{}'", file_.where, printable(member.name));
}

// libzip does not report a member's offset. After it has read the start of a member, however, its source is
// positioned just past those bytes. Comparing the bytes confirms the offset.
StoredArray Archive::stored(const Member& member, const SourceFile* file) const {
  std::vector<std::byte> start(std::min<std::uint64_t>(member.size, 128));
  Stream stream(*this, member);
  stream.read(start);
  const std::uint64_t offset = zip_source_tell(source_) - std::ssize(start);
  if (offset > file_.bytes.size() - member.size ||
      !std::ranges::equal(start, file_.bytes.subspan(offset, start.size()))) {
    fail<FileError>("{}: the file is damaged: the array does not lie within it", where(member));
  }
  if (file != nullptr && crc32_of(*file, offset, member.size) != member.checksum)
    fail<FileError>("{}: the file is damaged: the array does not match its checksum", where(member));
  return StoredArray({where(member), file_.bytes.subspan(offset, member.size), file_.mapping});
}

Tensor Archive::tensor(const Member& member) {
  inflated_ += member.is_deflated ? member.size : 0;
  if (inflated_ > limits_.inflated.count()) {
    fail<FileError>(
        "{}: the arrays would inflate to {}, and the limit is {}; raise NpzLimits::inflated, or save them "
        "with np.savez so that they can be mapped",
        where(member), Bytes(inflated_), limits_.inflated);
  }
  Stream stream(*this, member);
  const auto read = [&](std::span<std::byte> buffer) { stream.read(buffer); };
  Tensor x = read_npy_elements(read, read_npy_header(read, member.size, where(member)), where(member));
  stream.finish();
  return x;
}

void Archive::drop_pages() const {
  if (file_.mapping != nullptr) madvise(file_.mapping.get(), file_.bytes.size(), MADV_DONTNEED);
}

namespace {

Fields all_arrays(Archive archive) {
  Fields arrays;
  for (const Archive::Member& member : archive.members()) arrays.set(member.name, archive.tensor(member));
  return arrays;
}

}  // namespace

Fields read_npz(const std::string& path, const NpzLimits& limits) {
  return all_arrays(Archive(FileBytes::map(path), limits));
}

Tensor read_npz(const std::string& path, const std::string& name, const NpzLimits& limits) {
  Archive archive(FileBytes::map(path), limits);
  return archive.tensor(archive.member(name));
}

Fields decode_npz(std::span<const std::byte> bytes, const NpzLimits& limits) {
  return all_arrays(Archive({"decode_npz", bytes}, limits));
}

}  // namespace tare::data
