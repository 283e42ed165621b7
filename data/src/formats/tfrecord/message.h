// TensorFlow's protobuf messages, with their field numbers. An Example is a SequenceExample without lists.
//
//   SequenceExample {1: Features, 2: FeatureLists}
//   Features        {1: repeated {1: name, 2: Feature}}
//   FeatureLists    {1: repeated {1: name, 2: FeatureList}}
//   FeatureList     {1: repeated Feature}
//   Feature         {one of 1: BytesList, 2: FloatList, 3: Int64List}, each {1: repeated value}
//
// As in any protobuf, a message that is given twice is merged: of two entries with one name the last counts,
// and within a Feature, lists of one kind are joined while another kind replaces them.
#pragma once

#include <tare/core/dtype.h>

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace tare::data {

namespace tag {
inline constexpr std::uint32_t features = 1, lists = 2;
inline constexpr std::uint32_t name = 1, value = 2;
inline constexpr std::uint32_t strings = 1, floats = 2, integers = 3;
inline constexpr std::uint32_t item = 1;  ///< The number of every repeated field.
}  // namespace tag

/// A feature or a feature list, not yet parsed. It points into its record.
struct FeatureEntry {
  std::string_view name, bytes;
  bool is_list = false;
};

/// The values of a feature, or of all the steps of a feature list.
struct FeatureValues {
  std::optional<DType> dtype;  ///< uint8 for strings. Absent if the record does not say.
  bool is_list = false;
  std::vector<std::int64_t> counts;  ///< The number of values in each step. A plain feature is one step.
  std::vector<float> floats;
  std::vector<std::int64_t> integers;
  std::vector<std::string_view> strings;
};

// Both functions reuse the memory of their output parameter. Errors are ValueErrors whose messages have only
// the cause.

/// Lists a record's features, sorted by name. A feature list comes after a feature with the same name.
void list_features(std::span<const std::byte> record, std::vector<FeatureEntry>& entries);
void parse_feature(const FeatureEntry& entry, FeatureValues& values);

}  // namespace tare::data
