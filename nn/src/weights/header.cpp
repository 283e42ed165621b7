#include "weights/header.h"

#include <tare/core/op.h>

#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/environment.h"
#include "base/fail.h"
#include "text/printable.h"
#include "weights/checksums.h"
#include "weights/other_formats.h"

namespace tare::nn {
namespace {

using Json = nlohmann::json;
static_assert(std::endian::native == std::endian::little, "files are read and written without conversion");

constexpr int format_version = 1, checkpoint_version = 1;
constexpr std::uint64_t length_bytes = 8;
constexpr std::uint64_t longest_header = 100'000'000;  // Other readers refuse more.
constexpr const char* metadata_key = "__metadata__";
constexpr const char* version_key = "tare.format_version";
constexpr const char* layout_key = "tare.layout";
constexpr const char* checkpoint_key = "tare.checkpoint_version";
constexpr const char* order_key = "tare.in_pytorch_order";
constexpr std::string_view vocabulary_prefix = "tare.vocabulary.";
struct StoredType {
  std::string_view name;
  int bits;
  std::optional<data::Encoding> encoding = {};
};

/// Every type of the safetensors format. The first eight are in the order of DType.
const std::array stored_types = std::to_array<StoredType>({{"F32", 32, {{float32, 4}}},
                                                           {"F64", 64, {{float64, 8}}},
                                                           {"BF16", 16, {{bfloat16, 2}}},
                                                           {"F16", 16, {{float16, 2}}},
                                                           {"I32", 32, {{int32, 4}}},
                                                           {"I64", 64, {{int64, 8}}},
                                                           {"U8", 8, {{uint8, 1}}},
                                                           {"BOOL", 8, {{boolean, 1}}},
                                                           {"I8", 8, {{int32, 1}}},
                                                           {"I16", 16, {{int32, 2}}},
                                                           {"U16", 16, {{int32, 2, false, true}}},
                                                           {"U32", 32, {{int64, 4, false, true}}},
                                                           {"U64", 64, {{int64, 8, false, true}}},
                                                           {"F4", 4},
                                                           {"F6_E2M3", 6},
                                                           {"F6_E3M2", 6},
                                                           {"F8_E4M3", 8},
                                                           {"F8_E5M2", 8},
                                                           {"F8_E8M0", 8},
                                                           {"F8_E4M3FNUZ", 8},
                                                           {"F8_E5M2FNUZ", 8},
                                                           {"C64", 64}});

/// Returns the JSON library's message without its error code or its quote of the input, which may be long or
/// binary.
std::string cause(const Json::exception& error) {
  std::string_view what = error.what();
  what = what.substr(0, what.find("; last read"));
  return std::string(what.substr(what.find("] ") + 2, 200));
}

std::string header_text(const SourceFile& file) {
  std::string start(std::min<std::uint64_t>(file.size(), 128), '\0');
  file.read(0, std::as_writable_bytes(std::span(start)));
  if (start.size() <= length_bytes || start[length_bytes] != '{') refuse_other_formats(file.path(), start);
  if (start.size() < length_bytes)
    fail<FileError>("{}: the file is truncated: it has only {} bytes", file.path(), start.size());
  std::uint64_t length = 0;
  std::memcpy(&length, start.data(), length_bytes);
  if (length > file.size() - length_bytes) {
    fail<FileError>(
        "{}: the file is truncated, or is not safetensors: its header claims {} bytes, and {} follow",
        file.path(), std::to_string(length), file.size() - length_bytes);
  }
  if (length > longest_header)
    fail<FileError>("{}: the header claims {} bytes, expected at most {}", file.path(), length,
                    longest_header);
  std::string json(length, '\0');
  file.read(length_bytes, std::as_writable_bytes(std::span(json)));
  return json;
}

// The next five functions throw a ValueError for bad input, and read_header() adds the file's name.

/// Reads a count strictly. The JSON library would round a fraction, and wrap a negative number.
std::int64_t count_from(const Json& number) {
  if (!number.is_number_unsigned() || number.get<std::uint64_t>() > INT64_MAX)
    fail<ValueError>("expected whole numbers from 0 to 2^63 - 1");
  return number.get<std::int64_t>();
}

std::vector<std::int64_t> counts_from(const Json& list) {
  std::vector<std::int64_t> counts;
  for (const Json& number : list.get_ref<const Json::array_t&>()) counts.push_back(count_from(number));
  return counts;
}

struct Placed {
  TensorInfo tensor;
  std::pair<std::uint64_t, std::uint64_t> bytes;  ///< From the end of the header.
  std::optional<data::Encoding> encoding;
};

Placed tensor_from(const std::string& name, const Json& entry) {
  const auto type = entry.at("dtype").get<std::string>();
  const auto* const known = std::ranges::find(stored_types, type, &StoredType::name);
  if (known == stored_types.end()) fail<ValueError>("unknown dtype '{}'", data::printable(type));
  const TensorInfo tensor{name, known->encoding ? known->encoding->dtype : uint8,
                          counts_from(entry.at("shape")), type};
  const std::vector<std::int64_t> range = counts_from(entry.at("data_offsets"));
  if (range.size() != 2 || range[0] > range[1])
    fail<ValueError>("expected two data_offsets in ascending order");
  const std::int64_t bytes = range[1] - range[0];
  if (bytes > INT64_MAX / 8 || 8 * bytes % known->bits != 0 ||
      8 * bytes / known->bits != tensor.shape.elements())
    fail<ValueError>("its offsets span {} bytes, which is not the size of {} {}", bytes, type, tensor.shape);
  TensorSpec::dense(tensor.shape, tensor.dtype);  // Rejects huge extents even in an empty tensor.
  return {tensor, {range[0], range[1]}, known->encoding};
}

data::Vocabulary vocabulary_from(const std::string& encoded) {
  const Json json = Json::parse(encoded);
  data::VocabularyOptions options;
  if (json.contains("unknown")) options.unknown = count_from(json.at("unknown"));
  return data::Vocabulary(json.at("words").get<std::vector<std::string>>(), options);
}

void take_metadata(const std::string& key, const std::string& value, Header& header) {
  if (key == layout_key) {
    header.is_from_tare = true;
    if (value != "tare" && value != "pytorch") fail<ValueError>("got '{}', expected tare or pytorch", value);
    header.layout = value == "tare" ? Layout::tare : Layout::pytorch;
  } else if (key == order_key) {
    header.in_pytorch_order = Json::parse(value).get<std::set<std::string>>();
  } else if (key.starts_with(vocabulary_prefix)) {
    header.info.vocabularies.emplace(key.substr(vocabulary_prefix.size()), vocabulary_from(value));
  } else if (!key.starts_with(reserved_prefix)) {
    header.info.metadata.emplace(key, value);
    if (key == "format" && value == "pt" && !header.layout) header.layout = Layout::pytorch;
  }
}

/// Runs `read`, and rethrows any error as a FileError that names this part of the file.
template <class Read>
auto reading(const SourceFile& file, const std::string& part, const Read& read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    fail<FileError>("{}: cannot read {}: bad JSON: {}", file.path(), part, cause(error));
  } catch (const Error& error) {
    fail<FileError>("{}: cannot read {}: {}", file.path(), part, error.what());
  }
}

void require_known_version(const SourceFile& file, const std::string& value, int newest) {
  const auto version = parse_integer(value);
  if (!version || *version < 1)
    fail<FileError>("{}: got '{}' as the format version, expected a number from 1", file.path(), value);
  if (*version > newest) {
    fail<FileError>("{}: the file has format version {}, and this Tare reads up to {}; use a newer Tare",
                    file.path(), *version, newest);
  }
}

void place_tensors(const SourceFile& file, std::uint64_t start, std::vector<Placed> all, Header& header) {
  std::ranges::stable_sort(all, {}, &Placed::bytes);
  const std::uint64_t available = file.size() - start;
  std::uint64_t end = 0;
  for (const auto& [tensor, bytes, encoding] : all) {
    if (bytes.second > available) {
      fail<FileError>(
          "{}: the file is truncated, or its offsets are out of range: '{}' ends at byte {} of {}",
          file.path(), tensor.name, bytes.second, available);
    }
    if (bytes.first < end)
      fail<FileError>("{}: '{}' overlaps '{}'", file.path(), tensor.name, header.info.tensors.back().name);
    if (bytes.first > end)
      fail<FileError>("{}: {} bytes before '{}' belong to no tensor", file.path(), bytes.first - end,
                      tensor.name);
    header.info.tensors.push_back(tensor);
    header.extents.push_back({start + bytes.first, bytes.second - bytes.first, encoding});
    end = bytes.second;
  }
  if (end != available)
    fail<FileError>("{}: the last {} bytes belong to no tensor", file.path(), available - end);
}

std::string encoded(const Json& json, const std::string& what) {
  try {
    return json.dump();
  } catch (const Json::exception& error) {
    fail<ValueError>("save: {} must be UTF-8: {}", what, cause(error));
  }
}

Json metadata_for(const SaveOptions& options) {
  Json metadata = {{version_key, std::to_string(format_version)}, {layout_key, to_string(options.layout)}};
  for (const auto& [key, value] : options.metadata) {
    if (key.starts_with(reserved_prefix))
      fail<ValueError>("save: got the metadata key '{}', but keys that start with 'tare.' are reserved", key);
    metadata[key] = value;
  }
  for (const auto& [name, vocabulary] : options.vocabularies) {
    Json json = {{"words", vocabulary.words()}};
    if (vocabulary.unknown()) json["unknown"] = *vocabulary.unknown();
    metadata[std::string(vocabulary_prefix) + name] = encoded(json, text("the vocabulary '{}'", name));
  }
  return metadata;
}

}  // namespace

Header read_header(const SourceFile& file) {
  const std::string source = header_text(file);
  const Json json = reading(file, "the header", [&] { return Json::parse(source); });
  if (!json.is_object()) fail<FileError>("{}: the header is not a JSON object", file.path());

  Header header;
  if (const auto found = json.find(metadata_key); found != json.end() && !found->is_null()) {
    const auto metadata =
        reading(file, "the metadata", [&] { return found->get<std::map<std::string, std::string>>(); });
    // Check the version first, since a newer format may have changed anything else.
    if (metadata.contains(version_key)) require_known_version(file, metadata.at(version_key), format_version);
    header.is_checkpoint = metadata.contains(checkpoint_key);
    if (header.is_checkpoint) require_known_version(file, metadata.at(checkpoint_key), checkpoint_version);
    for (const auto& item : metadata)
      reading(file, text("'{}'", item.first), [&] { take_metadata(item.first, item.second, header); });
  }
  std::vector<Placed> all;
  for (const auto& item : json.get_ref<const Json::object_t&>()) {
    if (item.first == metadata_key) continue;
    all.push_back(
        reading(file, text("'{}'", item.first), [&] { return tensor_from(item.first, item.second); }));
  }
  place_tensors(file, length_bytes + source.size(), std::move(all), header);
  return header;
}

std::string encode_header(const std::vector<TensorInfo>& tensors, const SaveOptions& options,
                          bool is_checkpoint, const std::set<std::string>& in_pytorch_order) {
  Json metadata = metadata_for(options), json = Json::object();
  if (!in_pytorch_order.empty()) metadata[order_key] = encoded(in_pytorch_order, "names");
  if (is_checkpoint) metadata[checkpoint_key] = std::to_string(checkpoint_version);
  std::uint64_t end = 0;
  for (const auto& [name, dtype, shape, stored_type] : tensors) {
    if (json.contains(name) || name == metadata_key)
      fail<ValueError>("save: two entries in the file would be named '{}'", name);
    const std::uint64_t start = std::exchange(end, end + shape.elements() * size_of(dtype));
    json[name] = {{"dtype", stored_types.at(static_cast<std::size_t>(dtype)).name},
                  {"shape", std::vector(shape.begin(), shape.end())},
                  {"data_offsets", {start, end}}};
  }
  // The metadata comes first, and a weights file's checksums first within it.
  std::string header = is_checkpoint ? text(R"({{"{}":{{)", metadata_key) : blank_checksums(tensors.size());
  header += encoded(metadata, "names and metadata").substr(1) + (json.empty() ? "" : ",") +
            encoded(json, "names and metadata").substr(1);
  header.append(-header.size() % length_bytes, ' ');  // Aligns the tensors, for readers that map them.
  const std::uint64_t length = header.size();
  if (length > longest_header) {
    fail<ValueError>(
        "save: the metadata and vocabularies make a header of {} bytes, and safetensors allows {}", length,
        longest_header);
  }
  return std::string(std::bit_cast<std::array<char, length_bytes>>(length).data(), length_bytes) + header;
}

}  // namespace tare::nn
