#include "support/expect.h"

namespace tare::test {
namespace {

TEST(Vocabulary, NumbersWordsByPosition) {
  const data::Vocabulary words({"cat", "", "żółw"});
  EXPECT_EQ(words.size(), 3);
  EXPECT_EQ(words.id("żółw"), 2);
  EXPECT_EQ(words.id(""), 1);
  EXPECT_EQ(words.word(0), "cat");
  EXPECT_TRUE(words.contains("cat"));
  EXPECT_FALSE(words.contains("Cat"));
  EXPECT_ERROR(words.id("dog"), ValueError, "'dog'", "unknown");
  EXPECT_ERROR(words.word(3), IndexError, "3 words");
  EXPECT_ERROR(words.word(-1), IndexError, "-1");
}

TEST(Vocabulary, GivesOtherWordsTheUnknownId) {
  const data::Vocabulary words({"a", "?"}, {.unknown = 1});
  EXPECT_EQ(words.id("b"), 1);
  EXPECT_FALSE(words.contains("b"));
  EXPECT_EQ(words.unknown(), 1);
}

TEST(Vocabulary, RefusesRepeatsAndAnUnknownIdWithoutAWord) {
  EXPECT_ERROR(data::Vocabulary({"a", "b", "a"}), ValueError, "'a'", "0 and 2");
  EXPECT_ERROR(data::Vocabulary({"a", "b"}, {.unknown = 2}), ValueError, "got 2");
  EXPECT_ERROR(data::Vocabulary({"a", "b"}, {.unknown = -1}), ValueError, "got -1");
}

TEST(Vocabulary, ACopySharesTheListAndOutlivesTheOriginal) {
  data::Vocabulary copy;
  EXPECT_EQ(copy.size(), 0);
  EXPECT_FALSE(copy.contains("a"));
  {
    const data::Vocabulary original({"a", "b"});
    copy = original;
    EXPECT_EQ(&copy.words(), &original.words());
  }
  EXPECT_EQ(copy.id("b"), 1);
}

}  // namespace
}  // namespace tare::test
