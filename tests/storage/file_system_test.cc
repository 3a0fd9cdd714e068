// The one suite that every FileSystem goes through.
#include "storage/file.h"
#include "storage/patterns.h"
#include "tests/io/files.h"
#include "tests/storage/memory_file_system.h"
#include "tests/storage/store_of_files.h"
#include "tests/support/conformance.h"
#include "tests/support/photos.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;

class AnyFileSystem : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    std::shared_ptr<FileSystem> files = std::make_shared<MemoryFileSystem>();
    if (GetParam() == "remote") files = remote_file_system(std::make_shared<StoreOfFiles>(files));
    register_file_system("memory", files);
  }
  void TearDown() override { register_file_system("memory", nullptr); }

  std::string at(const std::string& name) const {
    return (GetParam() == "local" ? dir_.path().string() : "memory://bucket") + "/" + name;
  }

  std::string put(const std::string& name, std::string_view bytes) const {
    const std::unique_ptr<WritableFile> file = internal::create_file(at(name));
    file->append(bytes);
    file->commit();
    return at(name);
  }

  const TempDir dir_;
};

TEST_P(AnyFileSystem, ShowsAFileOnlyOnceItIsCommitted) {
  internal::create_file(at("a/dropped"))->append("x");
  const std::unique_ptr<WritableFile> file = internal::create_file(at("a/kept"));
  file->append("ab");
  file->append("c");
  EXPECT_ERROR(internal::expand(at("a/*")), "no file matches");
  file->commit();
  EXPECT_THAT(internal::expand(at("a/*")), ElementsAre(at("a/kept")));
  EXPECT_EQ(internal::version_of(at("a/kept")).size, 3);
  EXPECT_TRUE(internal::is_folder(at("a")));
  EXPECT_TRUE(internal::is_missing_path(at("a/dropped")));
}

TEST_P(AnyFileSystem, ReadsRangesAndNoticesAChange) {
  const internal::File file(put("a", "0123456789"));
  std::string part(3, 0);
  file.read(7, std::as_writable_bytes(std::span(part)));
  EXPECT_EQ(part, "789");
  EXPECT_EQ(std::string_view(file.map().get(), 10), "0123456789");
  EXPECT_ERROR(file.read(8, std::as_writable_bytes(std::span(part))), "ends early, at byte 10");
  const Dataset lines = io::text_lines(at("a"));
  put("a", "other");
  EXPECT_THAT(rows(lines), ElementsAre(error_with("while in use", at("a"))));
}

TEST_P(AnyFileSystem, MatchesPatterns) {
  for (const char* name : {"a/1.x", "a/.2.x", "a/b/3.x", "c/1.x", "c/1.y", "d[1]/4.x"})
    put(name, "");
  EXPECT_THAT(internal::expand(at("*/1.x")), ElementsAre(at("a/1.x"), at("c/1.x")));
  EXPECT_THAT(internal::expand(at("a/**/*.x")), ElementsAre(at("a/1.x"), at("a/b/3.x")));
  EXPECT_THAT(internal::expand(at("a/**/**/*.x")), ElementsAre(at("a/1.x"), at("a/b/3.x")));
  EXPECT_THAT(internal::expand(at("c/1.{y,x}")), ElementsAre(at("c/1.y"), at("c/1.x")));
  EXPECT_THAT(internal::expand(at("d\\[1]/?.[x-z]")), ElementsAre(at("d[1]/4.x")));
  EXPECT_THAT(internal::expand(at("a/*/")), ElementsAre(at("a/b/")));
  EXPECT_ERROR(internal::expand(at("none/*")), "no file matches");
}

TEST_P(AnyFileSystem, ServesEveryKindOfSource) {
  put("t/a.csv", gzipped("n\n1\n2\n"));
  put("t/b.csv", "n\n3\n");
  EXPECT_THAT(rows(io::csv(at("t/*.csv"))), ElementsAre("n=1", "n=2", "n=3"));
  check_resuming(io::csv(at("t/b.csv")).shuffle());
  EXPECT_THAT(rows(io::npy(put("a.npy", npy_file("|u1", "(2,)", "\5\6")))), ElementsAre("5", "6"));
  for (const char* name : {"train/a", "train/b", "val/b"})
    put(std::string(name) + "/1.jpg", encode_jpeg(make_image(8, 8, 3)));
  EXPECT_THAT(drain(image::folder(at("val"))
                        .map(ops::read_file().on("image"))
                        .map(image::decode().on("image"))),
              ElementsAre(EndsWith(" 1")));
}

TEST_P(AnyFileSystem, TakesCachesAndWrittenRecords) {
  io::TFRecordWriter writer(at("new/records"));
  writer.write("one");
  writer.close();
  const auto cached = [&] { return io::tfrecord(at("new/records")).cache(at("cache")); };
  EXPECT_THAT(rows(cached()), ElementsAre("one"));
  EXPECT_THAT(rows(cached()), ElementsAre("one"));
  put("new/records", tfrecord_file({"two"}));
  EXPECT_ERROR(cached().iterator(), "stale");
}

TEST_P(AnyFileSystem, KeepsIndexesBesideTheirFiles) {
  put("i/a.csv", "n\n1\n22\n333\n");
  io::write_index(at("i/*"));
  EXPECT_THAT(internal::expand(at("i/*")), ElementsAre(at("i/a.csv")));
  EXPECT_FALSE(internal::is_missing_path(at("i/a.csv.hridx")));
  const auto indexed = [&] { return io::csv(at("i/a.csv"), {.read = {.index = true}}); };
  EXPECT_THAT(rows(indexed()), ElementsAre("n=1", "n=22", "n=333"));
  check_resuming(indexed().block_shuffle(2, 1));
  EXPECT_THAT(rows(io::text_lines(at("i/a.csv"), {.index = true})),
              ElementsAre("n", "1", "22", "333"));
  put("i/a.csv", "n\n1234\n567\n");
  EXPECT_THAT(rows(indexed()), ElementsAre("n=1234", "n=567"));
}

INSTANTIATE_TEST_SUITE_P(Storage, AnyFileSystem, ::testing::Values("local", "memory", "remote"),
                         [](const auto& place) { return place.param; });

TEST(Schemes, ThatNothingServesAreNamed) {
  EXPECT_ERROR(io::tfrecord("none://bucket/a"), "there is no file system for \"none://\"");
  EXPECT_ERROR(io::tfrecord("none://bucket/*"), "there is no file system for \"none://\"");
  EXPECT_ERROR(register_file_system("none://", nullptr), "a scheme is letters");
}

}  // namespace
}  // namespace headrace::testing
