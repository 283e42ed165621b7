#include "data/example_files.h"

namespace tare::test {
namespace {

using namespace proto;
using namespace std::string_literals;

Fields features_in(const std::string& message, const data::ExampleOptions& options = {}) {
  return data::decode_example(span_of(message), options).inputs;
}

TEST(Example, GivesEachKindOfFeatureSortedByName) {
  const Fields fields =
      features_in(feature("c", integers({-1, 1LL << 40})) + feature("a", floats({0.5})) +
                  feature("b", strings({"hi\0"s})) + feature("d", floats({})) + feature("e", ""));
  EXPECT_EQ(to_string(fields), "{a: float32 [1], b: uint8 [3], c: int64 [2], d: float32 [0]}");
  EXPECT_EQ(values(fields["a"]), Values{0.5});
  EXPECT_EQ(values(fields["b"]), (Values{104, 105, 0}));
  EXPECT_EQ(values(fields["c"]), (Values{-1, 0x1p40}));
}

TEST(Example, TakesListsPackedOrNot) {
  const std::string mixed_floats = nested(2, "\x0D" + packed<float>({1}) + nested(1, packed<float>({2, 3})));
  const std::string mixed_integers = nested(3, nested(1, "\4\5") + "\x08" + varint(-6));
  const Fields fields = features_in(feature("f", mixed_floats) + feature("i", mixed_integers));
  EXPECT_EQ(values(fields["f"]), (Values{1, 2, 3}));
  EXPECT_EQ(values(fields["i"]), (Values{4, 5, -6}));
}

TEST(Example, MergesAsProtobufDoes) {
  EXPECT_EQ(values(features_in(feature("a", floats({1})) + feature("a", floats({2})))), Values{2});
  EXPECT_EQ(values(features_in(feature("a", floats({1}) + floats({2})))), (Values{1, 2}));
  EXPECT_EQ(values(features_in(feature("a", floats({1}) + integers({2}) + floats({3})))), Values{3});
  const std::string name_last =
      nested(2, integers({1})) + nested(1, "a") + nested(2, integers({2})) + nested(1, "b");
  EXPECT_EQ(values(features_in(nested(1, nested(1, name_last)))["b"]), (Values{1, 2}));
  EXPECT_EQ(values(features_in(nested(9, "newer") + feature("a", "\x20\x01" + floats({1})))), Values{1});
}

TEST(Example, PadsSeveralStringsAndGivesTheirLengths) {
  const Fields fields = features_in(feature("s", strings({"a", "", "bc"})));
  EXPECT_EQ(to_string(fields), "{s: uint8 [3, 2], s.lengths: int64 [3]}");
  EXPECT_EQ(values(fields["s"]), (Values{97, 0, 0, 0, 98, 99}));
  EXPECT_EQ(values(fields["s.lengths"]), (Values{1, 0, 2}));
  EXPECT_EQ(to_string(features_in(feature("s", strings({"a"})), {.shapes = {{"s", {-1}}}})),
            "{s: uint8 [1, 1], s.lengths: int64 [1]}");
  EXPECT_EQ(features_in(feature("s", strings({})))["s"].shape(), (Shape{0, 0}));
}

TEST(Example, GivesFeatureListsWithAnAxisOfSteps) {
  const Fields fields = features_in(
      list("even", {floats({1, 2}), floats({3, 4})}) + list("ragged", {integers({1}), "", integers({2, 3})}) +
      list("tags", {strings({"a", ""}), strings({"b"})}) + list("words", {strings({"ab"}), strings({"c"})}) +
      feature("even", integers({7})));
  EXPECT_EQ(
      to_string(fields),
      "{even: int64 [1], even.list: float32 [2, 2], ragged: int64 [3, 2], ragged.lengths: int64 [3], "
      "tags: uint8 [2, 2, 1], tags.lengths: int64 [2, 2], words: uint8 [2, 2], words.lengths: int64 [2]}");
  EXPECT_EQ(values(fields["even.list"]), (Values{1, 2, 3, 4}));
  EXPECT_EQ(values(fields["ragged"]), (Values{1, 0, 0, 0, 2, 3}));
  EXPECT_EQ(values(fields["ragged.lengths"]), (Values{1, 0, 2}));
  EXPECT_EQ(values(fields["tags.lengths"]), (Values{1, 0, 1, -1}));
  EXPECT_EQ(values(fields["words"]), (Values{97, 98, 99, 0}));
}

TEST(Example, TakesShapes) {
  const auto shaped = [](const std::string& message, const Shape& shape) {
    return to_string(features_in(message, {.shapes = {{"a", shape}}}));
  };
  const std::string six = feature("a", integers({1, 2, 3, 4, 5, 6}));
  const std::string steps = list("a", {floats({1}), floats({2})});
  EXPECT_EQ(shaped(feature("a", floats({1})), {}), "{a: float32 []}");
  EXPECT_EQ(shaped(six, {-1, 3}), "{a: int64 [2, 3]}");
  EXPECT_EQ(shaped(steps, {-1}), "{a: float32 [2]}");
  EXPECT_EQ(shaped(steps, {-1, -1}), "{a: float32 [2, 1], a.lengths: int64 [2]}");
  EXPECT_ERROR(shaped(six, {-1, 4}), FileError, "'a'", "6 values", "[-1, 4]");
  EXPECT_ERROR(shaped(six, {-1, -1}), FileError, "do not fit");
  EXPECT_ERROR(shaped(steps, {}), FileError, "2 steps");
  EXPECT_ERROR(shaped(list("a", {floats({1}), floats({})}), {-1}), FileError, "from 0 to 1 values");
  EXPECT_ERROR(shaped(feature("b", floats({1})), {}), FileError, "no feature 'a'", "has 'b'");
  EXPECT_ERROR(shaped(six, {-2}), ShapeError, "[-2]");
}

TEST(Example, SelectsFeaturesAndSkipsTheRest) {
  const std::string message =
      feature("a", floats({1})) + feature("b", floats({2})) + feature("c", floats({3}));
  const data::Sample sample = data::decode_example(span_of(message), {.targets = {"a"}, .weights = {"c"}});
  EXPECT_EQ(values(sample.inputs), Values{2});
  EXPECT_EQ(values(sample.targets["a"]), Values{1});
  EXPECT_EQ(values(sample.weights["c"]), Values{3});
  EXPECT_EQ(to_string(features_in(message + feature("bad", "\xFF"), {.inputs = {"c", "a"}})),
            "{c: float32 [1], a: float32 [1]}");
  EXPECT_ERROR(features_in(message, {.inputs = {"a"}, .shapes = {{"typo", {}}}}), ValueError, "'typo'");
}

TEST(Example, FillsInDefaults) {
  const data::ExampleOptions options{.shapes = {{"a", {2}}, {"c", {}}},
                                     .defaults = {{"c", Tensor::from({7})}, {"a", Tensor::from({0.5})}}};
  const Fields fields = features_in(feature("b", floats({1})) + feature("c", ""), options);
  EXPECT_EQ(to_string(fields), "{a: float32 [2], b: float32 [1], c: int64 []}");
  EXPECT_EQ(values(fields["a"]), (Values{0.5, 0.5}));
  EXPECT_EQ(values(fields["c"]), Values{7});
  EXPECT_EQ(values(features_in(feature("c", integers({8})), options)["c"]), Values{8});
  EXPECT_ERROR(features_in(feature("c", floats({8})), options), FileError,
               "float32, but its default is int64");
  EXPECT_ERROR(features_in(list("a", {}), {.inputs = {"a"}}), FileError, "states no type");
  EXPECT_ERROR(features_in("", {.shapes = {{"a", {3}}}, .defaults = {{"a", ones({2})}}}), ShapeError, "[2]",
               "[3]");

  const Fields no_strings{{"s", zeros({0, 0}, {uint8})}, {"s.lengths", zeros({0}, {int64})}};
  EXPECT_EQ(to_string(features_in("", {.inputs = {"s"}, .defaults = no_strings})), to_string(no_strings));
  EXPECT_EQ(values(features_in(feature("s", strings({"a", "bc"})), {.defaults = no_strings})["s.lengths"]),
            (Values{1, 2}));
}

TEST(Example, RefusesWhatIsMalformed) {
  const std::string whole = feature("a", integers({300}));
  for (std::size_t size = 1; size < whole.size(); ++size)
    EXPECT_ERROR(features_in(whole.substr(0, size)), FileError, "not an Example") << size;
  EXPECT_ERROR(features_in("\x08\x01"), FileError, "wrong type");
  EXPECT_ERROR(features_in(feature("a\n", nested(2, nested(1, "abc")))), FileError, "'a\\x0a'",
               "ends in the middle");
  EXPECT_ERROR(features_in(feature("a", nested(3, nested(1, "\x80")))), FileError, "bad protobuf");
  EXPECT_ERROR(features_in(list("a", {floats({1}), integers({1})})), FileError, "mix float32 and int64");
  EXPECT_ERROR(features_in(feature("a", strings({"x", "y"})) + feature("a.lengths", floats({1}))), FileError,
               "its lengths");
  std::vector<std::string> lopsided(20'000);
  lopsided[0].resize(20'000);
  EXPECT_ERROR(features_in(feature("a", strings(lopsided))), FileError, "padding", "256.0 MiB");
}

TEST(Example, IsEncodedAsTheSpecificationSays) {
  const auto encoded = [](const Fields& features, const Fields& lists = {}) {
    const std::vector<std::byte> bytes = data::encode_example(features, lists);
    return std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  EXPECT_EQ(encoded({{"a", tensor({1.5, 2}, float64)}}), feature("a", floats({1.5, 2})));
  EXPECT_EQ(encoded({{"a", data::from_text("hi")}}), feature("a", strings({"hi"})));
  EXPECT_EQ(encoded({{"a", zeros({0})}}), feature("a", nested(2, "")));
  EXPECT_EQ(encoded({{"a", full({}, -3, {int32})}}, {{"b", counting({2, 2}, int64)}}),
            feature("a", integers({-3})) + list("b", {integers({0, 1}), integers({2, 3})}));
  EXPECT_ERROR(encoded(ones({1})), ValueError, "without a name");
  EXPECT_ERROR(encoded({}, {{"b", ones({})}}), ShapeError, "'b'", "steps");
}

}  // namespace
}  // namespace tare::test
