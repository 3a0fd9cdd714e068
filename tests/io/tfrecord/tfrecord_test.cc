#include "tests/io/files.h"
#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

using namespace std::string_literals;
using io::FixedLenFeature;
using io::VarLenFeature;
using ::testing::ElementsAre;

TEST(TFRecord, ABadRecordCostsItselfAndABadLengthTheRestOfTheFile) {
  const TempDir dir;
  const auto with_damage_at = [&](std::size_t at) {
    std::string bytes = tfrecord_file({"aaaa", "bbbb", "cccc"});
    bytes[at] ^= 1;
    return rows(io::tfrecord(dir.write("x", bytes)));
  };
  EXPECT_THAT(
      with_damage_at(33),
      ElementsAre("aaaa", error_with("record at byte 20 fails its checksum", "/x, record 1"),
                  "cccc"));
  EXPECT_THAT(with_damage_at(27), ElementsAre("aaaa", error_with("length at byte 20")));
  EXPECT_THAT(with_damage_at(0), ElementsAre(error_with("not a TFRecord file")));
  EXPECT_THAT(rows(io::tfrecord(dir.write("x", tfrecord_file({"aaaa", "bbbb"}).substr(0, 39)))),
              ElementsAre("aaaa", error_with("cut short, in the record at byte 20")));
}

TEST(TFRecord, ALengthThatLooksLikeGzipIsNot) {
  const TempDir dir;
  const std::string record(0x088B1F, 'x');
  EXPECT_TRUE(rows(io::tfrecord(dir.write("x", tfrecord_file({record})))) == Strings{record});
}

TEST(TFRecordWriter, WritesTheFormatPlainOrCompressed) {
  const TempDir dir;
  const Strings records = {"one", "", std::string(700'000, 'x')};
  for (const auto compression :
       {io::Compression::kGzip, io::Compression::kZlib, io::Compression::kNone}) {
    io::TFRecordWriter writer(dir.path() / "x", compression);
    for (const std::string& record : records) writer.write(record);
    writer.close();
    EXPECT_TRUE(rows(io::tfrecord(dir.path() / "x")) == records);
    EXPECT_ERROR(writer.write("late"), "the file is closed");
  }
  const Tensor written = applied(ops::read_file(), Tensor::scalar((dir.path() / "x").string()));
  EXPECT_TRUE(written.item<std::string_view>() == tfrecord_file(records));
}

TEST(TFRecordWriter, LeavesTheOldFileUntilItCloses) {
  const TempDir dir;
  const std::string path = dir.write("x", tfrecord_file({"old"}));
  const auto interrupted = [&] {
    io::TFRecordWriter writer(path);
    writer.write("new");
    EXPECT_THAT(rows(io::tfrecord(path)), ElementsAre("old"));
    throw Error(Code::kCancelled, "interrupted");
  };
  EXPECT_ERROR(interrupted(), "interrupted");
  EXPECT_THAT(rows(io::tfrecord(dir.path() / "*")), ElementsAre("old"));
  io::TFRecordWriter(path).write("new");
  EXPECT_THAT(rows(io::tfrecord(path)), ElementsAre("new"));
}

// A length-delimited field of a message, with under 128 bytes.
std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

std::string entry(const std::string& name, const std::string& value) {
  return field(1, field(1, name) + field(2, value));
}

Dataset examples(const Strings& records) { return Dataset::from_tensor_slices(records); }

std::string example(std::int64_t id, const Ints& tokens) {
  return io::serialize_example(Element::dict({{"id", Tensor::scalar(id)},
                                              {"name", Tensor::scalar("x")},
                                              {"tokens", tokens},
                                              {"xy", std::vector{0.5F, -2.0F}}}));
}

TEST(ParseExample, ReadsWhatIsSerialised) {
  const Op parse =
      io::parse_example({{"id", FixedLenFeature{{}, DType::kInt64}},
                         {"name", FixedLenFeature{{}, DType::kBytes}},
                         {"tokens", VarLenFeature{DType::kInt64}},
                         {"weight", FixedLenFeature{{2}, DType::kFloat32, Tensor::scalar(1)}},
                         {"words", VarLenFeature{DType::kBytes}},
                         {"xy", FixedLenFeature{{1, 2}, DType::kFloat32}}});
  EXPECT_THAT(rows(examples({example(-1, {300, 2}), example(7, {})}).map(parse)),
              ElementsAre("id=-1 name=x tokens=[300 2] weight=[1 1] words=[] xy=[0.5 -2]",
                          "id=7 name=x tokens=[] weight=[1 1] words=[] xy=[0.5 -2]"));
}

TEST(ParseExample, GivesTheSameBeforeOrAfterBatching) {
  const Op parse = io::parse_example({{"id", FixedLenFeature{{}, DType::kInt64}},
                                      {"name", FixedLenFeature{{1}, DType::kBytes}},
                                      {"xy", FixedLenFeature{{2}, DType::kFloat32}}});
  const Dataset records = examples({example(1, {}), example(2, {}), example(3, {})});
  EXPECT_THAT(rows(records.map(parse).batch(2)),
              ElementsAre("id=[1 2] name=[x x] xy=[0.5 -2 0.5 -2]", "id=[3] name=[x] xy=[0.5 -2]"));
  EXPECT_EQ(drain(records.batch(2).map(parse)), drain(records.map(parse).batch(2)));
  EXPECT_ERROR(records.batch(2).map(io::parse_example({{"tokens", VarLenFeature{DType::kInt64}}})),
               "padded_batch");
}

TEST(ParseExample, InRunsGivesWhatItDoesRowByRow) {
  const TempDir dir;
  dir.write("a",
            tfrecord_file({example(1, {1}), example(2, {2}), example(3, {3}), example(4, {4})}));
  dir.write("b", tfrecord_file(
                     {example(5, {5}), example(6, {6}), example(7, {}), "\xFF", example(9, {9})}));
  const Op parse =
      io::parse_example({{"name", FixedLenFeature{{}, DType::kBytes}},
                         {"note", FixedLenFeature{{2}, DType::kBytes, Tensor::scalar("-")}},
                         {"tokens", FixedLenFeature{{}, DType::kInt64}}});
  const Dataset parsed = io::tfrecord(dir.path() / "*").repeat(2).map(parse);
  EXPECT_THAT(rows(parsed.batch(5).take(2)),
              ElementsAre("name=[x x x x x] note=[- - - - - - - - - -] tokens=[1 2 3 4 5]",
                          error_with("has 0 values", "/b, record 2")));
  for (const int size : {1, 2, 5}) check_resuming(parsed.batch(size));
}

TEST(ParseExample, ReadsUnpackedValuesAndKeepsTheLastOfAName) {
  const std::string record =
      field(1, entry("a", field(3, "\x08\x09")) + entry("a", field(3, "\x08\x01\x08\x02")) +
                   entry("b", field(2, "\x0D\0\0\xC0\x3F"s)));
  const Op parse = io::parse_example(
      {{"a", VarLenFeature{DType::kInt64}}, {"b", VarLenFeature{DType::kFloat32}}});
  EXPECT_THAT(rows(examples({record}).map(parse)), ElementsAre("a=[1 2] b=[1.5]"));
}

TEST(ParseExample, StacksAndPadsTheStepsOfASequence) {
  const auto step = [](const std::string& values) { return field(1, field(3, field(1, values))); };
  const std::string record =
      field(1, entry("id", field(3, "\x08\x09"))) +
      field(2, entry("a", step("\1") + step("\2")) + entry("b", step("\3") + step("\4\5")));
  const Op parse = io::parse_example(
      {{"id", FixedLenFeature{{}, DType::kInt64}}},
      {{"a", FixedLenFeature{{}, DType::kInt64}}, {"b", VarLenFeature{DType::kInt64}}});
  EXPECT_EQ(
      contents(first_of(examples({record}).map(parse))),
      contents(Element::tuple(
          {Element::dict({{"id", Tensor::scalar<std::int64_t>(9)}}),
           Element::dict({{"a", Ints{1, 2}}, {"b", Tensor(Ints{3, 0, 4, 5}).reshape({2, 2})}})})));
}

TEST(ParseExample, NamesTheFeatureAndTheRecord) {
  const TempDir dir;
  const Dataset records = io::tfrecord(dir.write("x", tfrecord_file({example(1, {1, 2})})));
  const auto parsed = [&](const std::string& name, const FixedLenFeature& feature) {
    return rows(records.map(io::parse_example({{name, feature}})));
  };
  EXPECT_THAT(parsed("label", {{}, DType::kInt64}),
              ElementsAre(error_with("no feature \"label\"", "default_value", "/x, record 0")));
  EXPECT_THAT(parsed("id", {{}, DType::kFloat32}),
              ElementsAre(error_with("is int64, not float32")));
  EXPECT_THAT(parsed("tokens", {{3}, DType::kInt64}), ElementsAre(error_with("has 2 values")));
  EXPECT_ERROR(parsed("id", {{}, DType::kInt32}), "cast it afterwards");
  EXPECT_ERROR(parsed("id", {{}, DType::kInt64, Tensor::scalar(0.5)}), "does not fit int64");
  EXPECT_ERROR(io::serialize_example(Element::dict({{"a", Tensor::scalar(~0UL)}})),
               "does not fit int64");
}

TEST(ParseExample, ReadsOrRefusesEveryDamagedExample) {
  const std::string sound = example(1, {300, 2});
  Strings damaged;
  for (std::size_t at = 0; at < sound.size(); ++at) {
    damaged.push_back(sound.substr(0, at));
    for (int bit = 0; bit < 8; ++bit)
      damaged.emplace_back(sound)[at] ^= static_cast<char>(1 << bit);
  }
  const Op parse = io::parse_example({{"name", VarLenFeature{DType::kBytes}},
                                      {"tokens", VarLenFeature{DType::kInt64}},
                                      {"xy", FixedLenFeature{{2}, DType::kFloat32}}});
  const Strings results = rows(examples(damaged).map(parse));
  ASSERT_EQ(results.size(), damaged.size());
  for (std::size_t i = 0; i < results.size(); i += 9)
    EXPECT_THAT(results[i], error_with("parse_example"));
}

}  // namespace
}  // namespace headrace::testing
