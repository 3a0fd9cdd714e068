// What all the readers of records share.
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tests/io/files.h"
#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAreArray;

// A format, as a way to store some words and to read them back.
struct FormatCase {
  std::string name;
  std::string (*write)(const Strings& words);
  Dataset (*read)(const Files& files, const io::ReadOptions& options);
  std::string field{};  // Of a row, up to its word.
};

void PrintTo(const FormatCase& format, std::ostream* out) { *out << format.name; }

std::string lines_of(const Strings& words, const std::string& before = "",
                     const std::string& after = "") {
  std::string text;
  for (const std::string& word : words) absl::StrAppend(&text, before, word, after, "\n");
  return text;
}

const FormatCase kFormats[] = {
    {"tfrecord", tfrecord_file, io::tfrecord},
    {"text_lines", [](const Strings& words) { return lines_of(words); }, io::text_lines},
    {"csv", [](const Strings& words) { return "w\n" + lines_of(words, "\"", "\""); },
     [](const Files& files, const io::ReadOptions& options) {
       return io::csv(files, {.read = options});
     },
     "w="},
    {"jsonl", [](const Strings& words) { return lines_of(words, R"({"w": ")", "\"}"); },
     [](const Files& files, const io::ReadOptions& options) {
       return io::jsonl(files, {.read = options});
     },
     "w="},
    {"webdataset",
     [](const Strings& words) {
       Members members;
       for (const std::string& word : words)
         members.emplace_back(absl::StrCat(members.size(), ".w"), word);
       return tar_file(members);
     },
     [](const Files& files, const io::ReadOptions& options) {
       return io::webdataset(files, {.columns = {"w"}, .read = options});
     },
     "w="}};

class Records : public ::testing::TestWithParam<FormatCase> {
 protected:
  std::string write(const std::string& name, const Strings& words) const {
    return dir_.write(name, GetParam().write(words));
  }

  // The words a0 a1 a2 a3, none, c0 and d0 d1.
  void write_shards(bool compressed = false) const {
    const std::pair<std::string, Strings> shards[] = {
        {"0", {"a0", "a1", "a2", "a3"}}, {"1", {}}, {"2", {"c0"}}, {"3", {"d0", "d1"}}};
    for (const auto& [name, words] : shards) {
      const std::string bytes = GetParam().write(words);
      dir_.write(name, compressed ? gzipped(bytes) : bytes);
    }
  }

  Dataset read(const io::ReadOptions& options = {}) const {
    return GetParam().read(dir_.path() / "*", options);
  }

  static Strings words(const Dataset& dataset) {
    Strings found = rows(dataset);
    for (std::string& row : found) {
      if (row.starts_with(GetParam().field)) row.erase(0, GetParam().field.size());
    }
    return found;
  }

  static std::string joined(const Dataset& dataset) { return absl::StrJoin(words(dataset), " "); }

  const TempDir dir_;
};

TEST_P(Records, ComeInTheOrderOfTheFilesOrInTurns) {
  for (const bool compressed : {false, true}) {
    write_shards(compressed);
    EXPECT_EQ(joined(read()), "a0 a1 a2 a3 c0 d0 d1");
    EXPECT_EQ(joined(read({.num_parallel_reads = 2})), "a0 a1 c0 a2 a3 d0 d1");
    EXPECT_EQ(joined(read({.num_parallel_reads = 9})), "a0 c0 d0 a1 d1 a2 a3");
  }
}

TEST_P(Records, ResumeAtEveryPosition) {
  for (const bool compressed : {true, false}) {
    write_shards(compressed);
    check_resuming(read());
    check_resuming(read().repeat(2).batch(3));
    check_resuming(read({.num_parallel_reads = 2, .shuffle_files = true}).repeat(2));
    check_resuming(read().shuffle(3));
  }
  check_resuming(read({.index = true}));
  check_resuming(read().shuffle().batch(4).for_replica(1, 2));
}

TEST_P(Records, CrossTheEdgesOfBuffers) {
  Strings many;
  Rng rng(0);
  for (int i = 0; i < 600; ++i)
    many.push_back(absl::StrCat(
        "w", i, std::string(i == 300 ? 5 << 20 : rng.integer(0, i % 4 == 0 ? 40000 : 4000), 'x')));
  const std::string bytes = GetParam().write(many);
  for (const std::string& file : {gzipped(bytes), bytes}) {
    dir_.write("many", file);
    EXPECT_TRUE(words(read()) == many);
    EXPECT_TRUE(words(read().batch(64).unbatch()) == many);
    Iterator resumed = read().iterator(saved_after(read(), 450));
    EXPECT_TRUE(drain(resumed) == drain(read().skip(450)));
  }
  EXPECT_TRUE(words(read({.index = true})) == many);
}

TEST_P(Records, ResumeWithoutReadingWhatCameBefore) {
  const std::string path = write("big", Strings(200, std::string(20'000, 'x')));
  const std::string state = saved_after(read(), 190);
  EXPECT_LT(state.size(), 250);
  std::fstream(path).seekp(2 << 20) << std::string(100'000, '\1');
  const Dataset dataset = read();
  Iterator resumed = dataset.iterator(state);
  EXPECT_TRUE(drain(resumed) == drain(dataset.take(10)));
  EXPECT_FALSE(drain(dataset.skip(190)) == drain(dataset.take(10)));
}

TEST_P(Records, RefuseTheCheckpointOfOtherFiles) {
  write_shards();
  const std::string state = saved_after(read(), 2);
  const std::string added = write("4", {"e0"});
  EXPECT_ERROR(read().iterator(state), added + " is new");
}

TEST_P(Records, GainRandomAccessFromAnIndex) {
  write_shards();
  EXPECT_EQ(read().cardinality(), kUnknown);
  EXPECT_EQ(read({.index = true}).cardinality(), 7);
  EXPECT_EQ(joined(read({.index = true})), joined(read()));
  EXPECT_THAT(words(read().shuffle()), UnorderedElementsAreArray(words(read())));
  EXPECT_NE(joined(read().shuffle()), joined(read()));
  EXPECT_EQ(read().split({5, 2})[1].cardinality(), 2);
  EXPECT_EQ(joined(read({.index = true}).batch(4).for_replica(1, 2).take(1)), "[a2 a3]");
  EXPECT_ERROR(read({.num_parallel_reads = 2}).shuffle(), "leave out num_parallel_reads");
  write_shards(/*compressed=*/true);
  EXPECT_ERROR(read().shuffle(), "a compressed file cannot have; unpack it");
}

TEST_P(Records, AreShardedByFileWhenAsked) {
  write_shards();
  EXPECT_EQ(joined(read().shard(2, 1)), "a1 a3 d0");
  EXPECT_EQ(joined(read().shard(2, 0, {.by_file = true})), "a0 a1 a2 a3 c0");
  EXPECT_EQ(
      joined(read().map([](const Element& row) { return row; }).shard(2, 1, {.by_file = true})),
      "d0 d1");
  const Dataset steps = read().shard(2, 0, {.by_file = true}).batch(4);
  const Warnings silenced;
  EXPECT_THAT(words(steps.for_replica(1, 2)), ElementsAre("[a2 a3]", "[]"));
  EXPECT_ERROR(read().shard(5, 0, {.by_file = true}), "fewer files (4) than shards");
  EXPECT_ERROR(read().take(3).shard(2, 0, {.by_file = true}), "by_file");
}

TEST_P(Records, TakeTheFilesInANewOrderEachPass) {
  for (int i = 0; i < 12; ++i) write(std::to_string(i), {absl::StrCat("w", i)});
  const Strings twice = words(read({.shuffle_files = true}).repeat(2));
  const Strings first(twice.begin(), twice.begin() + 12);
  const Strings second(twice.begin() + 12, twice.end());
  EXPECT_THAT(first, UnorderedElementsAreArray(words(read())));
  EXPECT_THAT(second, UnorderedElementsAreArray(first));
  EXPECT_NE(first, second);
}

TEST_P(Records, GoOnAfterAFileThatIsGoneOrDamaged) {
  write_shards();
  const std::string packed = gzipped(GetParam().write({"b0"}));
  const std::string cut = dir_.write("1", packed.substr(0, 12));
  const Dataset dataset = read();
  std::filesystem::remove(dir_.path() / "2");
  EXPECT_THAT(words(dataset.skip(3)), ElementsAre("a3", error_with("cut short", cut),
                                                  error_with("No such file"), "d0", "d1"));
  check_resuming(dataset);
  const Warnings silenced;
  EXPECT_EQ(joined(dataset.ignore_errors()), "a0 a1 a2 a3 d0 d1");
}

TEST_P(Records, AreRefusedPastTheLimit) {
  const std::string path = write("0", {"a", std::string(100, 'x'), "b"});
  write("1", {"c"});
  EXPECT_THAT(words(read({.max_record_bytes = 50})),
              ElementsAre("a", error_with("limit of 50 bytes", "max_record_bytes", path), "c"));
  EXPECT_EQ(words(read({.max_record_bytes = 120})).size(), 4);
}

TEST_P(Records, NeverCrashOnAChangedOrMissingByte) {
  const std::string bytes = GetParam().write({"one", "two"});
  const std::size_t step = bytes.size() > 1000 ? 13 : 1;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    std::string changed = bytes;
    changed[at] ^= '\xA2';
    for (const std::string& damaged : {changed, bytes.substr(0, at)}) {
      dir_.write("x", damaged);
      Strings streamed;
      if (error_of([&] { streamed = drain(read()); }) != "no error") continue;
      EXPECT_EQ(drain(read({.index = true})).size(), streamed.size()) << at;
    }
  }
}

TEST_P(Records, NameTheirFileInLaterErrors) {
  const std::string path = write("données 数据", {"a", "b"});
  const auto refuse = [](const Element& /*row*/) -> Element {
    throw Error(Code::kDataLoss, "refused");
  };
  EXPECT_THAT(rows(read().map(refuse, {.output_signature = read().element_spec()})),
              ::testing::Each(error_with(path)));
  EXPECT_THAT(rows(read()), Not(IsEmpty()));
  EXPECT_ERROR(GetParam().read(dir_.path() / "*.none", {}), "*.none");
}

INSTANTIATE_TEST_SUITE_P(Formats, Records, ::testing::ValuesIn(kFormats),
                         ::testing::PrintToStringParamName());

TEST(Patterns, ExpandBraces) {
  const TempDir dir;
  for (const char* name : {"08", "09", "10", "a", "b"}) dir.write(absl::StrCat("t-", name), name);
  const auto read = [&](const char* pattern) { return rows(io::text_lines(dir.path() / pattern)); };
  EXPECT_THAT(read("t-{08..10}"), ElementsAre("08", "09", "10"));
  EXPECT_THAT(read("t-{b,a}"), ElementsAre("b", "a"));
  EXPECT_ERROR(read("t-{08..11}"), "t-11");
  EXPECT_ERROR(read("t-{0..99999999999}"), "t-{0..99999999999}");
}

TEST(TextLines, KeepBlankLinesAndLoseOnlyTheirEndings) {
  const TempDir dir;
  EXPECT_THAT(rows(io::text_lines(dir.write("a", "\xEF\xBB\xBFone\r\n\r\n two \nlast"))),
              ElementsAre("one", "", " two ", "last"));
  EXPECT_THAT(rows(io::text_lines(dir.write("b", "\xFF\xFEo"))), ElementsAre(error_with("UTF-16")));
}

TEST(TextLines, NamesFilesThatAreNotUtf8Text) {
  using namespace std::string_literals;
  const TempDir dir;
  const auto lines_of = [&](const std::string& bytes) {
    return rows(io::text_lines(dir.write("a", bytes)));
  };
  EXPECT_THAT(lines_of("h\0i\0\n\0"s), ElementsAre(error_with("utf-16-le")));
  EXPECT_THAT(lines_of("\0h\0i\0\n"s), ElementsAre(error_with("utf-16-be")));
  EXPECT_THAT(lines_of(tar_file({{"a.txt", "one\n"}})), ElementsAre(error_with("tar file")));
  EXPECT_THAT(lines_of("one\0two\n"s), ElementsAre("one\0two"s));
  EXPECT_THAT(rows(io::text_lines(dir.write("b", "\0h\0i\0\n"s), {}, "utf-16-be")),
              ElementsAre("hi"));
}

}  // namespace
}  // namespace headrace::testing
