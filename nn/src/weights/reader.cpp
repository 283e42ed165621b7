#include "weights/reader.h"

#include <tare/ops/view.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/fail.h"
#include "files/checksum.h"
#include "text/printable.h"
#include "weights/checksums.h"
#include "weights/file.h"

namespace tare::nn {
namespace {

/// Small enough to stay in the processor's cache between the read, the checksum and the copy.
constexpr std::int64_t piece_bytes = 256 << 10;

/// Returns an index file's map from tensor names to file names, or nothing if the file does not start like
/// JSON. A safetensors file never does, because its length field contains zero bytes.
std::optional<std::map<std::string, std::string>> weight_map(const SourceFile& file) {
  std::string start(std::min<std::uint64_t>(file.size(), 8), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  if (!start.starts_with('{') || start.find('\0') != std::string::npos) return {};
  try {
    if (Bytes(file.size()) > 100_MiB)
      fail<FileError>("{}: the file has {}, which is too large for an index", file.path(),
                      Bytes(file.size()));
    return nlohmann::json::parse(read_file(file.path()))
        .at("weight_map")
        .get<std::map<std::string, std::string>>();
  } catch (const nlohmann::json::exception&) {
    fail<FileError>(
        "{}: this is JSON, but has no \"weight_map\"; expected a .safetensors file or its .index.json",
        file.path());
  }
}

}  // namespace

WeightsReader::WeightsReader(const std::string& path) : path_(path) {
  const auto files = weight_map(SourceFile(path));
  if (!files) {
    add_shard(path);
    return;
  }
  std::set<std::string> shards, names;
  for (const auto& [tensor, name] : *files) {
    if (name.find('/') != std::string::npos)
      fail<FileError>("{}: it lists '{}', expected a file in its own folder", path, data::printable(name));
    if (shards.insert(name).second) add_shard(std::filesystem::path(path).replace_filename(name));
  }
  for (const TensorInfo& tensor : header_.info.tensors) {
    if (!names.insert(tensor.name).second)
      fail<FileError>("{}: two of its files have '{}'", path, data::printable(tensor.name));
  }
  for (const auto& [tensor, name] : *files) {
    if (!names.contains(tensor))
      fail<FileError>("{}: it lists '{}', which {} lacks", path, data::printable(tensor),
                      data::printable(name));
  }
}

void WeightsReader::add_shard(const std::string& path) {
  Header own = read_header(shards_.emplace_back(path));
  read_checksums(shards_.back(), own);
  if (own.layout && header_.layout && own.layout != header_.layout)
    fail<FileError>("{}: its layout differs from the layout of the other files of {}", path, path_);
  if (own.layout) header_.layout = own.layout;
  header_.is_checkpoint |= own.is_checkpoint;
  header_.is_from_tare |= own.is_from_tare;
  header_.in_pytorch_order.merge(own.in_pytorch_order);
  header_.info.metadata.merge(own.info.metadata);
  header_.info.vocabularies.merge(own.info.vocabularies);
  std::ranges::move(own.info.tensors, std::back_inserter(header_.info.tensors));
  for (const Extent& extent : own.extents) header_.extents.emplace_back(extent).shard = shards_.size() - 1;
  is_verified_.resize(header_.extents.size());
}

void WeightsReader::read(std::size_t tensor, const Stretch& stretch, const Take& take) {
  const TensorInfo& info = header_.info.tensors[tensor];
  const Extent& extent = header_.extents[tensor];
  const SourceFile& file = shards_[extent.shard];
  if (!extent.encoding)
    fail<FileError>("{}: '{}' is {}, which Tare cannot read", file.path(), data::printable(info.name),
                    info.stored_type);
  if (stretch.count < info.shape.elements()) verify(tensor);

  const bool checks = !is_verified_[tensor];
  const auto width = static_cast<std::int64_t>(extent.encoding->width),
             unit = std::max<std::int64_t>(stretch.unit, 1);
  const std::int64_t at_once = std::max<std::int64_t>(piece_bytes / width / unit, 1) * unit;
  std::uint64_t offset = extent.offset + stretch.first * width;
  std::uint32_t checksum = 0;
  const auto next_bytes = [&](std::span<std::byte> buffer) {
    file.read(std::exchange(offset, offset + buffer.size()), buffer);
    if (checks) checksum = crc32_of(buffer, checksum);
  };
  for (std::int64_t done = 0; done < stretch.count; done += at_once)
    take(data::read_elements(next_bytes, {std::min(at_once, stretch.count - done)}, *extent.encoding,
                             file.path()),
         done);
  if (checks && extent.checksum && checksum != extent.checksum) {
    fail<FileError>("{}: the {} is damaged: '{}' does not match its checksum", file.path(),
                    header_.is_checkpoint ? "checkpoint" : "file", data::printable(info.name));
  }
  if (checks) header_.info.digest += (2 * tensor + 1) * checksum;
  is_verified_[tensor] = true;
}

void WeightsReader::read_into(std::size_t tensor, const Tensor& target, std::int64_t first) {
  const Tensor flat = flatten(target);
  read(tensor, {first, target.elements()}, [&](const Tensor& piece, std::int64_t before) {
    slice(flat, 0, {before, before + piece.elements()}).copy_from(piece.to(flat.dtype()));
  });
}

Tensor WeightsReader::read(std::size_t tensor) {
  const TensorInfo& info = header_.info.tensors[tensor];
  Tensor whole = empty(info.shape, {info.dtype, Device::cpu()});
  read_into(tensor, whole);
  return whole;
}

void WeightsReader::verify(std::size_t tensor) {
  if (!is_verified_[tensor])
    read(tensor, {0, header_.info.tensors[tensor].shape.elements()}, [](const Tensor&, std::int64_t) {});
}

Fields read_tensors(const std::string& path, const std::vector<std::string>& names) {
  const FileWork work("reads weights");
  WeightsReader file(path);
  const std::vector<TensorInfo>& all = file.header().info.tensors;
  Fields tensors;
  for (std::size_t i = 0; names.empty() && i < all.size(); ++i) tensors.set(all[i].name, file.read(i));
  for (const std::string& name : names) {
    const auto found = std::ranges::find(all, name, &TensorInfo::name);
    if (found == all.end())
      fail<ValueError>("read_tensors: {} has no '{}'; inspect() lists its tensors", path, name);
    tensors.set(name, file.read(found - all.begin()));
  }
  return tensors;
}

WeightsInfo inspect(const std::string& path) { return WeightsReader(path).header().info; }

}  // namespace tare::nn
