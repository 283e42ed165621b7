// Inspects NPY, NPZ, IDX and safetensors files. Arrays are streamed through a small buffer, because a
// memory-mapped file would stay resident.
#include <tare/core/error.h>

#include <cmath>

#include "formats/idx.h"
#include "formats/npy/archive.h"
#include "tare/inspect/inspect.h"
#include "weights/reader.h"

namespace tare::tool {
namespace {

FieldReport scan(const std::string& name, const data::ReadBytes& read, const Shape& shape,
                 const data::Encoding& encoding, const std::string& where) {
  constexpr std::int64_t at_once = 1 << 18;
  FieldReport field{name, to_string(encoding.dtype), shape};
  for (std::int64_t left = shape.elements(); left > 0; left -= at_once)
    field.add(data::read_elements(read, {std::min(left, at_once)}, encoding, where));
  return field;
}

FieldReport scan_npy(const std::string& name, const data::ReadBytes& read, std::uint64_t size,
                     const std::string& where) {
  const data::NpyHeader header = data::read_npy_header(read, size, where);
  return scan(name, read, header.shape, header.encoding, where);
}

data::ReadBytes reader_at(const SourceFile& file, std::uint64_t offset) {
  return [&file, offset](std::span<std::byte> buffer) mutable {
    file.read(offset, buffer);
    offset += buffer.size();
  };
}

/// Counts the records: the size of the first axis if all arrays agree on it, and otherwise 1.
std::int64_t records_in(const std::vector<FieldReport>& fields) {
  if (fields.empty()) return 0;
  const auto agrees = [&](const FieldReport& field) {
    return field.shape.rank() > 0 && field.shape[0] == fields[0].shape[0];
  };
  return std::ranges::all_of(fields, agrees) ? fields[0].shape[0] : 1;
}

}  // namespace

Report inspect_npy(const std::string& path) {
  const SourceFile file(path);
  const std::vector fields = {scan_npy("array", reader_at(file, 0), file.size(), path)};
  return {"npy", records_in(fields), fields};
}

Report inspect_npz(const std::string& path) {
  const data::Archive archive(data::FileBytes::map(path));
  Report report{"npz"};
  for (const data::Archive::Member& member : archive.members()) {
    try {
      data::Archive::Stream stream(archive, member);
      const auto read = [&](std::span<std::byte> buffer) {
        stream.read(buffer);
        archive.drop_pages();
      };
      const FieldReport field = scan_npy(member.name, read, member.size, archive.where(member));
      stream.finish();
      report.fields.push_back(field);
    } catch (const FileError& error) {
      report.problems.emplace_back(error.what());
    }
  }
  report.records = records_in(report.fields);
  return report;
}

Report inspect_idx(const std::string& path) {
  data::IdxFile file(path);
  const auto read = [&](std::span<std::byte> buffer) { file.read(buffer); };
  const std::vector fields = {scan("array", read, file.shape(), file.encoding(), path)};
  file.finish();
  return {"idx", records_in(fields), fields};
}

Report inspect_safetensors(const std::string& path) {
  nn::WeightsReader file(path);
  Report report{"safetensors", 1};
  for (std::size_t i = 0; i < file.header().extents.size(); ++i) {
    const auto& [name, dtype, shape, stored_type] = file.header().info.tensors[i];
    const bool is_readable = file.header().extents[i].encoding.has_value();
    FieldReport& field = report.fields.emplace_back(
        FieldReport{name, is_readable ? to_string(dtype) : stored_type, shape, 0, is_readable ? 0 : NAN});
    if (is_readable)
      file.read(i, {0, shape.elements()}, [&](const Tensor& piece, std::int64_t) { field.add(piece); });
  }
  return report;
}

}  // namespace tare::tool
