// A file is read whole and as it first was, or the error says why not.
#include <filesystem>

#include "tests/io/files.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class WholeFiles : public ::testing::Test {
 protected:
  std::int64_t count_of(const std::string& pattern) const {
    return Dataset::list_files(dir_.path() / pattern).cardinality();
  }

  const TempDir dir_;
};

TEST_F(WholeFiles, AreFoundAtEveryDepthButNotHalfWritten) {
  for (const char* name : {"0.txt", "a/1.txt", "a/b/2.txt", "a/b/2.txt.partial1", "a/3.csv"})
    dir_.write(name, "x");
  std::filesystem::create_directory_symlink(dir_.path(), dir_.path() / "a/loop");
  EXPECT_EQ(count_of("**/*.txt"), 3);
  EXPECT_EQ(count_of("a/b/*"), 1);
}

TEST_F(WholeFiles, InAFolderThatCannotBeListedAreAnError) {
  dir_.write("a/0.txt", "x");
  std::filesystem::create_directory_symlink("b", dir_.path() / "b");  // Even root cannot follow it.
  EXPECT_ERROR(count_of("b/*.txt"), "cannot list");
}

TEST_F(WholeFiles, ThatAreRewrittenOrReplacedAreErrors) {
  for (const bool indexed : {false, true}) {
    for (const bool renames : {false, true}) {
      const std::string path = dir_.write("a.csv", "id,price\n1,7\n");
      const std::string other = dir_.write("b.csv", "price,id\n7,1\n");
      const Dataset table = io::csv(path, {.read = {.index = indexed}});
      EXPECT_THAT(rows(table), ElementsAre("id=1 price=7"));
      if (renames) std::filesystem::rename(other, path);
      if (!renames) dir_.write("a.csv", "price,id\n7,1\n");
      EXPECT_THAT(rows(table), ElementsAre(error_with("while in use", "a.csv")));
    }
  }
}

TEST_F(WholeFiles, ThatAreCutShortWhileMappedAreErrors) {
  const std::string path = dir_.write("t", std::string(1 << 20, 'x'));
  const Dataset windows = io::tokens(path, DType::kUInt8, 1 << 16).skip(8);
  std::filesystem::resize_file(path, 10);
  EXPECT_ERROR(first_of(windows), "cut short");
  EXPECT_ERROR(first_of(windows.batch(4)), "cut short");
}

TEST_F(WholeFiles, ThatChangeAtACheckpointsPositionRefuseIt) {
  const auto tar = [](const char* second) {
    return tar_file({{"a.x", "1"}, {"b.x", second}, {"c.x", "3"}});
  };
  const std::string of_tar = saved_after(io::webdataset(dir_.write("t", tar("2"))), 2);
  EXPECT_ERROR(io::webdataset(dir_.write("t", tar("9"))).iterator(of_tar), "from other data");
  for (const bool indexed : {false, true}) {
    const auto lines = [&](const char* text) {
      return io::text_lines(dir_.write("a.txt", text), {.index = indexed});
    };
    const std::string state = saved_after(lines("1\n2\n3\n"), 2);
    EXPECT_EQ(error_of([&] { lines("1\n2\n3\n").iterator(state); }), "no error");
    EXPECT_ERROR(lines("1\n3\n2\n").iterator(state), "a.txt");
    EXPECT_ERROR(lines("1\n2\n3\n4\n").iterator(state), "a.txt has another name or size");
  }
}

TEST_F(WholeFiles, OfTarHaveNoHoles) {
  Members members;
  for (int i = 0; i < 60; ++i) members.emplace_back(std::to_string(i) + ".x", "value");
  const std::string whole = tar_file(members);
  for (const auto& [start, size] : {std::pair<std::size_t, std::size_t>(2048, 512),
                                    {2048, 1024},
                                    {4096, 4096},
                                    {4096, whole.size() - 4096}}) {
    const std::string holed = std::string(whole).replace(start, size, size, '\0');
    EXPECT_THAT(rows(io::webdataset(dir_.write("t", holed))).back(),
                error_with("zeros where a header should be"))
        << start << " " << size;
  }
}

TEST_F(WholeFiles, OfBzip2EndWhereTheirLastStreamDoes) {
  const std::string empty = "BZh9\x17rE8P\x90\0\0\0\0"s;
  EXPECT_THAT(rows(io::text_lines(dir_.write("a", empty + empty + "\0\0"s))), IsEmpty());
  EXPECT_THAT(rows(io::text_lines(dir_.write("a", empty + "CZh9"))),
              ElementsAre(error_with("damaged")));
}

TEST_F(WholeFiles, MayEndTheirLinesInCarriageReturns) {
  EXPECT_THAT(rows(io::text_lines(dir_.write("a", "a\r\rb"))), ElementsAre("a", "", "b"));
  EXPECT_THAT(rows(io::text_lines(dir_.write("a", "a\rb\nc"))), ElementsAre("a\rb", "c"));
  EXPECT_THAT(rows(io::jsonl(dir_.write("a", "1\r2\r"))), ElementsAre("1", "2"));
}

TEST_F(WholeFiles, LoseNoRowOfMissingValues) {
  const std::string path = dir_.write("a.csv", "a,b\n1,2\n,\n\n");
  io::CsvOptions options{.defaults = {{"a", Tensor::scalar(0)}}};
  EXPECT_THAT(rows(io::csv(path, options)), ElementsAre("a=1 b=2"));
  options.defaults["b"] = Tensor::scalar(9);
  EXPECT_THAT(rows(io::csv(path, options)), ElementsAre("a=1 b=2", error_with("blank_rows")));
  options.blank_rows = io::BlankRows::kKeep;
  EXPECT_THAT(rows(io::csv(path, options)), ElementsAre("a=1 b=2", "a=0 b=9"));
  options.blank_rows = io::BlankRows::kSkip;
  EXPECT_THAT(rows(io::csv(path, options)), ElementsAre("a=1 b=2"));
}

TEST_F(WholeFiles, LoseNoCellUnderAnEmptyNameUnlessColumnsAreNamed) {
  const std::string path = dir_.write("a.csv", "a,b,\n1,2,\n3,4,note\n");
  EXPECT_THAT(rows(io::csv(path)), ElementsAre("a=1 b=2", error_with("3 cells")));
  EXPECT_THAT(rows(io::csv(path, {.columns = {"a", "b"}})), ElementsAre("a=1 b=2", "a=3 b=4"));
}

TEST_F(WholeFiles, LoseNoFieldOfJsonThatComesLate) {
  std::string early;
  for (int i = 0; i < 2500; ++i)
    early += R"({"meta": {"id": 1}, "tags": [], "owner": null})"
             "\n";
  dir_.write("0.jsonl", early);
  dir_.write("1.jsonl",
             R"({"meta": {"id": 2, "new": 3}, "tags": [0.5], "owner": {"age": 7}, "rare": [4]})");
  const Files files = dir_.path() / "*";
  const io::Defaults defaults = {{"owner.age", Tensor::scalar(-1)}, {"rare", Tensor::scalar(0)}};
  EXPECT_EQ(rows(io::jsonl(files,
                           {.columns = {"meta.id", "tags", "owner", "rare"}, .defaults = defaults}))
                .back(),
            "meta.id=2 owner.age=7 rare=[4] tags=[0.5]");
  EXPECT_THAT(rows(io::jsonl(files, {.columns = {"meta"}})).back(), error_with("\"new\""));
}

}  // namespace
}  // namespace headrace::testing
