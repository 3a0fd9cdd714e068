#include "tests/io/files.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

class Jsonl : public ::testing::Test {
 protected:
  // With ' for ".
  Dataset open(std::string text, const io::JsonlOptions& options = {}) const {
    std::ranges::replace(text, '\'', '"');
    return io::jsonl(dir_.write("t.jsonl", text), options);
  }

  Strings read(const std::string& text, const io::JsonlOptions& options = {}) const {
    return rows(open(text, options));
  }

  const TempDir dir_;
};

TEST_F(Jsonl, ReadsTheSameHoweverItWasSaved) {
  EXPECT_THAT(read("\xEF\xBB\xBF{'a': 1, 'b': '\\u00e9\\n'}\r\n\r\n  \n {'b':'', 'a':2.5} "),
              ElementsAre("a=1 b=é\n", "a=2.5 b="));
}

TEST_F(Jsonl, NestsObjectsAndArrays) {
  const std::string text =
      "{'meta': {'id': 1, 'ok': true}, 'grid': [[1, 2], [3, 4]], 'boxes': [{'x': 5}, {'x': 6}]}\n"
      "{'meta': {'id': 2, 'ok': false}, 'grid': [], 'boxes': []}\n";
  EXPECT_THAT(read(text), ElementsAre("boxes.x=[5 6] grid=[1 2 3 4] meta.id=1 meta.ok=1",
                                      "boxes.x=[] grid=[] meta.id=2 meta.ok=0"));
  EXPECT_EQ(first_of(open(text))["grid"].shape(), Shape({2, 2}));
  EXPECT_THAT(read(text, {.columns = {"meta.id"}}), ElementsAre("meta.id=1", "meta.id=2"));
  EXPECT_THAT(read("[1, 2]\n[3]\n"), ElementsAre("[1 2]", "[3]"));
}

TEST_F(Jsonl, FillsNullsAndMissingKeysOnlyFromDefaults) {
  const std::string text = "{'a': 1, 'b': 2}\n{'a': null, 'b': 3}\n{'b': 4}\n";
  EXPECT_THAT(read(text),
              ElementsAre("a=1 b=2", error_with("\"a\" has no value", "t.jsonl, line 2"),
                          error_with("line 3")));
  EXPECT_THAT(read(text, {.defaults = {{"a", Tensor::scalar(0)}}}),
              ElementsAre("a=1 b=2", "a=0 b=3", "a=0 b=4"));
}

TEST_F(Jsonl, NeverRetypesOrDropsALateValue) {
  std::string text;
  for (int i = 0; i < 1000; ++i) text += "{'a': 1}\n";
  text += "{'a': 1.5}\n{'a': '2'}\n{'a': 3, 'new': 4}\n";
  EXPECT_THAT(rows(open(text).skip(1000)),
              ElementsAre(error_with("cannot hold \"1.5\""), error_with("the string \"2\""),
                          error_with("the key \"new\"")));
  EXPECT_THAT(rows(open(text, {.columns = {"a"}, .dtypes = {{"a", DType::kFloat32}}}).skip(1000)),
              ElementsAre("a=1.5", "a=2", "a=3"));
}

TEST_F(Jsonl, GivesAnIrregularColumnAsTextWhenAsked) {
  const std::string text = "{'a': [1]}\n{'a': {'b': 2}}\n";
  EXPECT_ERROR(read(text), "not nested alike");
  EXPECT_THAT(read(text, {.dtypes = {{"a", DType::kBytes}}}), ElementsAre("a=[1]", R"(a={"b":2})"));
  EXPECT_THAT(read("{'a': [[1], [2, 3]]}"), ElementsAre(error_with("lists of 1 and of 2")));
}

TEST_F(Jsonl, ReadsTheNumbersThatPythonWrites) {
  EXPECT_THAT(read("{'a': NaN}\n{'a': -Infinity}"), ElementsAre("a=nan", "a=-inf"));
}

TEST_F(Jsonl, SaysWhatIsWrong) {
  EXPECT_THAT(read("{'a': 1}\n{'a': \n{'a': 3}\n"),
              ElementsAre("a=1", error_with("not valid JSON", "line 2"), "a=3"));
  EXPECT_ERROR(read("[\n {\n  'a': 1\n }\n]\n"), "one JSON document");
  EXPECT_ERROR(read("{'a': 1}\n{'a': true}"), "values of several kinds");
  EXPECT_ERROR(read("[{'a': 1}, {'a': 2}]"), "one JSON document");
  EXPECT_THAT(
      read("{'a': 1}\n{'a': " + std::string(100'000, '[') + std::string(100'000, ']') + "}"),
      ElementsAre("a=1", error_with("more than 64 deep", "max_depth")));
  EXPECT_THAT(read("{'a': {'b': 1}}", {.max_depth = 2}), ElementsAre("a.b=1"));
  EXPECT_ERROR(read("{'a': {'b': 1}}", {.max_depth = 1}), "more than 1 deep");
}

}  // namespace
}  // namespace headrace::testing
