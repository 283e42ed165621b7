#include "formats/tfrecord/message.h"

#include <algorithm>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <tuple>

#include "base/fail.h"

namespace tare::data {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr std::size_t most_features = 1U << 16U;

[[noreturn]] void malformed(std::string_view cause) {
  fail<ValueError>("not an Example or a SequenceExample: {}", cause);
}

std::string_view nested(pbf_reader& message) {
  if (message.wire_type() != pbf_wire_type::length_delimited) malformed("a field has the wrong type");
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

/// Visits the fields numbered from `first` to `last`. Others may come from a newer writer, and are skipped.
template <class Visit>
void for_fields(std::string_view bytes, std::uint32_t first, std::uint32_t last, const Visit& visit) {
  try {
    for (pbf_reader message(bytes.data(), bytes.size()); message.next();) {
      if (message.tag() >= first && message.tag() <= last) {
        visit(message);
      } else {
        message.skip();
      }
    }
  } catch (const protozero::exception& error) {
    malformed(text("bad protobuf ({})", error.what()));
  }
}

template <class Visit>
void for_nested(std::string_view bytes, std::uint32_t number, const Visit& visit) {
  for_fields(bytes, number, number, [&](pbf_reader& message) { visit(nested(message)); });
}

void append_floats(pbf_reader& list, std::vector<float>& values) {
  if (list.wire_type() == pbf_wire_type::fixed32) return values.push_back(list.get_float());
  const std::string_view packed = nested(list);
  if (packed.size() % sizeof(float) != 0) malformed("a list of floats ends in the middle of a value");
  if (packed.empty()) return;
  const std::size_t before = values.size();
  values.resize(before + packed.size() / sizeof(float));
  std::memcpy(&values[before], packed.data(), packed.size());
}

void append_integers(pbf_reader& list, std::vector<std::int64_t>& values) {
  if (list.wire_type() == pbf_wire_type::varint) return values.push_back(list.get_int64());
  const std::string_view packed = nested(list);
  for (const char *next = packed.data(), *end = next + packed.size(); next != end;)
    values.push_back(static_cast<std::int64_t>(protozero::decode_varint(&next, end)));
}

/// Adds one Feature, which may come in several parts, to the values.
class Step {
 public:
  explicit Step(FeatureValues& values) : values_(values), before_(sizes()) {}

  void merge(std::string_view feature) {
    for_fields(feature, tag::strings, tag::integers, [&](pbf_reader& message) {
      const DType dtype = message.tag() == tag::strings  ? uint8
                          : message.tag() == tag::floats ? float32
                                                         : int64;
      if (dtype_ && dtype_ != dtype) start_again();
      dtype_ = dtype;
      for_fields(nested(message), tag::item, tag::item, [&](pbf_reader& list) {
        if (dtype == uint8) values_.strings.push_back(nested(list));
        if (dtype == float32) append_floats(list, values_.floats);
        if (dtype == int64) append_integers(list, values_.integers);
      });
    });
  }

  void finish() {
    if (dtype_ && values_.dtype && dtype_ != values_.dtype)
      fail<ValueError>("its steps mix {} and {}", *values_.dtype, *dtype_);
    if (dtype_) values_.dtype = dtype_;
    values_.counts.push_back(sizes().total() - before_.total());
  }

 private:
  struct Sizes {
    std::int64_t strings, floats, integers;
    std::int64_t total() const { return strings + floats + integers; }
  };
  Sizes sizes() const {
    return {std::ssize(values_.strings), std::ssize(values_.floats), std::ssize(values_.integers)};
  }
  void start_again() {
    values_.strings.resize(before_.strings);
    values_.floats.resize(before_.floats);
    values_.integers.resize(before_.integers);
  }

  FeatureValues& values_;
  Sizes before_;
  std::optional<DType> dtype_;
};

}  // namespace

void list_features(std::span<const std::byte> record, std::vector<FeatureEntry>& entries) {
  entries.clear();
  const std::string_view bytes(reinterpret_cast<const char*>(record.data()), record.size());
  for_fields(bytes, tag::features, tag::lists, [&](pbf_reader& message) {
    const bool is_list = message.tag() == tag::lists;
    for_nested(nested(message), tag::item, [&](std::string_view entry) {
      if (entries.size() == most_features) fail<ValueError>("it has more than {} features", most_features);
      entries.push_back({{}, entry, is_list});
      for_nested(entry, tag::name, [&](std::string_view name) { entries.back().name = name; });
    });
  });
  // Among duplicates, the last in the record sorts first, so unique() keeps it.
  std::ranges::sort(entries, {}, [&](const FeatureEntry& entry) {
    return std::tuple(entry.name, entry.is_list, bytes.data() - entry.bytes.data());
  });
  const auto key = [](const FeatureEntry& entry) { return std::pair(entry.name, entry.is_list); };
  entries.erase(std::ranges::unique(entries, {}, key).begin(), entries.end());
}

void parse_feature(const FeatureEntry& entry, FeatureValues& values) {
  values.dtype.reset();
  values.is_list = entry.is_list;
  values.counts.clear();
  values.floats.clear();
  values.integers.clear();
  values.strings.clear();
  if (!entry.is_list) {
    Step only(values);
    for_nested(entry.bytes, tag::value, [&](std::string_view feature) { only.merge(feature); });
    return only.finish();
  }
  for_nested(entry.bytes, tag::value, [&](std::string_view list) {
    for_nested(list, tag::item, [&](std::string_view feature) {
      Step step(values);
      step.merge(feature);
      step.finish();
    });
  });
}

}  // namespace tare::data
