#include "tests/io/files.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

TEST(Idx, JoinsPlainAndGzippedFiles) {
  const TempDir dir;
  dir.write("a.idx", idx_file(0x0B, {1, 2}, "\x01\x02\xFF\xFE"));
  dir.write("b.idx.gz", gzipped(idx_file(0x0B, {1, 2}, "\x01\x01\x02\x02")));
  EXPECT_THAT(drain(io::idx(dir.path() / "*").map(ops::cast(DType::kInt64))),
              ElementsAre("int64[2] 258 -2", "int64[2] 257 514"));
}

TEST(Idx, NamesTheFileAndTheFault) {
  const TempDir dir;
  const auto read = [&](const std::string& bytes) { io::read_idx(dir.write("x", bytes)); };
  EXPECT_ERROR(read(""), "idx: this is not an idx file (" + dir.path().string() + "/x)");
  EXPECT_ERROR(read("<html>"), "not an idx file");
  EXPECT_ERROR(read(idx_file(8, {2, 2}, "").substr(0, 9)), "header is cut short");
  EXPECT_ERROR(read(idx_file(8, {1 << 30, 1 << 20}, "abc")), "but only 3 follow");
  EXPECT_ERROR(read(idx_file(8, {2}, "abc")), "more data");
  EXPECT_ERROR(io::idx({dir.write("images", idx_file(8, {1, 1}, "a")),
                        dir.write("labels", idx_file(8, {1}, "a"))}),
               "use read_idx");

  const std::string path = dir.write("cut.gz", gzipped(idx_file(8, {3}, "abc")));
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 3);
  EXPECT_ERROR(io::idx(path), "cut short");
}

}  // namespace
}  // namespace headrace::testing
