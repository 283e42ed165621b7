// An NPZ file is a zip archive of NPY files, which are stored or deflated.
#pragma once

#include <tare/data/npy.h>

#include "files/files.h"
#include "formats/npy/array.h"

struct zip;
struct zip_file;
struct zip_source;

namespace tare::data {

/// Reads an NPZ file. It is not thread-safe. The tensors that it returns remain valid after it is destroyed.
class Archive {
 public:
  struct Member {
    std::string name;  ///< Without ".npy".
    std::uint64_t index, size;
    bool is_deflated;
    std::uint32_t checksum;
  };

  /// The bytes of one member, from start to end.
  class Stream {
   public:
    Stream(const Archive& archive, const Member& member);
    void read(std::span<std::byte> buffer);
    /// Checks that the whole member has been read, and that its checksum matches.
    void finish();

   private:
    std::size_t read_some(std::span<std::byte> buffer);

    std::string where_;
    std::unique_ptr<zip_file, int (*)(zip_file*)> file_;
  };

  explicit Archive(FileBytes file, const NpzLimits& limits = {});

  /// The arrays, in the file's order.
  const std::vector<Member>& members() const { return members_; }
  const Member& member(const std::string& name) const;
  std::string where(const Member& member) const;

  /// Returns a view of an uncompressed member. To verify the checksum too, pass the archive's own file as
  /// `file`.
  StoredArray stored(const Member& member, const SourceFile* file) const;
  /// Returns a copy of a member's array, and verifies its checksum.
  Tensor tensor(const Member& member);
  /// Releases the mapped pages, so that one pass over the file does not make all of it resident. Any writes
  /// to tensors that view the mapping are lost.
  void drop_pages() const;

 private:
  void list_members();

  FileBytes file_;
  NpzLimits limits_;
  std::uint64_t inflated_ = 0;
  std::unique_ptr<::zip, void (*)(::zip*)> zip_;
  zip_source* source_ = nullptr;  ///< Owned by zip_.
  std::vector<Member> members_;
};

}  // namespace tare::data
