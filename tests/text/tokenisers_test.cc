#include "absl/strings/str_join.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Ints ids(const Op& tokeniser, std::string_view text) {
  return vector_of<std::int64_t>(applied(tokeniser, Tensor::scalar(text)));
}

class WordPiece : public ::testing::Test {
 protected:
  std::string pieces(std::string_view text,
                     const text::WordPieceOptions& options = {.add_special_tokens = false}) const {
    Strings found;
    for (const std::int64_t id : ids(text::wordpiece(path_, options), text))
      found.push_back(tokens_.at(id));
    return absl::StrJoin(found, " ");
  }

  const Strings tokens_ = {"[UNK]",  "[CLS]", "[SEP]", "[MASK]", "a", "##a", "un", "unable",
                           "##able", "##s",   "cafe",  "Café",   "!", "—",   "中", "文"};
  const TempDir dir_;
  const std::string path_ = dir_.write("vocab.txt", absl::StrJoin(tokens_, "\n"));
};

TEST_F(WordPiece, TakesTheLongestPiecesOrNone) {
  EXPECT_EQ(pieces("unables unaable unx"), "unable ##s un ##a ##able [UNK]");
  EXPECT_EQ(ids(text::wordpiece(path_), std::string(100, 'a')).size(), 102);
  EXPECT_EQ(pieces(std::string(101, 'a')), "[UNK]");
}

TEST_F(WordPiece, NormalisesAsBertDoes) {
  EXPECT_EQ(pieces("CAFÉ!cafe\u0301—中文\u00A0u\u200Bn\t😀"), "cafe ! cafe — 中 文 un [UNK]");
  EXPECT_EQ(pieces("Café A", {.lowercase = false}), "[CLS] Café [UNK] [SEP]");
  EXPECT_EQ(pieces("a[MASK]a [mask]"), "a [MASK] a [UNK] [UNK] [UNK]");
  EXPECT_ERROR(pieces("caf\xE9"), "not UTF-8");
}

TEST_F(WordPiece, KeepsItsSpecialTokensWithinTheLength) {
  EXPECT_EQ(pieces("", {}), "[CLS] [SEP]");
  EXPECT_EQ(pieces("a unables", {.max_length = 4}), "[CLS] a unable [SEP]");
  EXPECT_ERROR(pieces("a", {.max_length = 1}), "max_length");
}

TEST_F(WordPiece, ReadsAVocabularyHoweverItWasSaved) {
  Warnings warnings;
  EXPECT_THAT(
      ids(text::wordpiece(dir_.write("a", "\xEF\xBB\xBF[UNK]\r\n[CLS] \r\n[SEP]\r\na\r\n\r\n")),
          "a b"),
      ElementsAre(1, 3, 0, 2));
  EXPECT_THAT(
      ids(text::wordpiece(dir_.write("b", "[UNK]\n\na"), {.add_special_tokens = false}), "a"),
      ElementsAre(2));
  EXPECT_THAT(warnings.take(), ElementsAre(HasSubstr("line 2 of")));
  EXPECT_ERROR(text::wordpiece(dir_.path() / "b"), "no line [CLS]; set add_special_tokens");
  EXPECT_ERROR(text::wordpiece(dir_.write("c.json", "{}")), "one token on each line");
  EXPECT_ERROR(text::wordpiece(dir_.write("d", "a\n")),
               "wordpiece: the vocabulary has no line [UNK]");
}

TEST_F(WordPiece, IsTheSameOnManyThreads) {
  const Dataset texts = Dataset::from_tensor_slices(Strings{"a un", "cafes!", ""}).repeat(3000);
  const Op tokeniser = text::wordpiece(path_);
  EXPECT_EQ(ints(texts.map(tokeniser, {.num_parallel_calls = 8})),
            ints(texts.map(tokeniser, {.num_parallel_calls = 1})));
}

TEST(SentencePiece, FramesTheModelsIds) {
  const std::filesystem::path model = test_data("text/sentencepiece/test_model.model");
  SKIP_WITHOUT(model);
  const Ints plain = ids(text::sentencepiece(model), "I saw a girl with a telescope.");
  ASSERT_GT(plain.size(), 7);
  EXPECT_THAT(ids(text::sentencepiece(model, {.add_bos = true, .add_eos = true, .max_length = 4}),
                  "I saw a girl"),
              ElementsAre(1, plain[0], plain[1], 2));
}

TEST(SentencePiece, RefusesOtherFiles) {
  const TempDir dir;
  EXPECT_ERROR(text::sentencepiece(dir.write("vocab.txt", "[UNK]\n")), "not a SentencePiece model");
}

}  // namespace
}  // namespace headrace::testing
