#include "tests/io/files.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

class WebDataset : public ::testing::Test {
 protected:
  Strings read(const std::string& bytes, const io::WebDatasetOptions& options = {}) const {
    return rows(io::webdataset(dir_.write("t.tar", bytes), options));
  }

  const std::string two_ = tar_file({{"a.jpg", "A"}, {"a.cls", "3\n"}, {"b.jpg", "B"}});
  const TempDir dir_;
};

TEST_F(WebDataset, GroupsMembersByTheirNameUpToItsFirstDot) {
  const std::string bytes = tar_file({{"v1.0/", ""},
                                      {"v1.0/a.JPG", "A"},
                                      {"v1.0/._a.JPG", "resource fork"},
                                      {"v1.0/a.seg.png", "S"},
                                      {"README", "text"},
                                      {"__meta__/x.json", "{}"},
                                      {"v1.0/b.txt", ""}});
  EXPECT_THAT(read(bytes), ElementsAre("__key__=v1.0/a jpg=A seg.png=S", "__key__=v1.0/b txt="));
}

TEST_F(WebDataset, PicksTypesAndFillsFields) {
  const io::DTypes dtypes = {{"cls", DType::kInt64}};
  EXPECT_THAT(
      read(two_, {.columns = {"cls"}, .dtypes = dtypes}),
      ElementsAre("cls=3", error_with("sample \"b\"", "\"cls\" has no value", "t.tar, record 1")));
  EXPECT_THAT(read(two_, {.defaults = {{"cls", Tensor::scalar(-1)}}}),
              ElementsAre("__key__=a cls=3 jpg=A", "__key__=b cls=-1 jpg=B"));
  EXPECT_THAT(read(tar_file({{"a.cls", "cat"}}), {.dtypes = dtypes}),
              ElementsAre(error_with("cannot hold \"cat\"")));
}

TEST_F(WebDataset, ReadsArchivesThatWereJoined) {
  EXPECT_THAT(read(two_ + std::string(10240 - two_.size(), '\0') + tar_file({{"c.jpg", "C"}}),
                   {.columns = {"jpg"}}),
              ElementsAre("jpg=A", "jpg=B", "jpg=C"));
}

TEST_F(WebDataset, ReadsLargeMembersWholeOrNotAtAll) {
  const std::string large = std::string(700'000, 'x') + "end";
  const std::string bytes = tar_file({{"a.bin", large}, {"a.cls", "1"}, {"b.bin", large + "!"}});
  const Element batch =
      first_of(io::webdataset(dir_.write("t", bytes), {.columns = {"bin"}}).batch(2));
  EXPECT_TRUE(vector_of<std::string_view>(batch["bin"].tensor()) ==
              (std::vector<std::string_view>{large, large + "!"}));
  EXPECT_THAT(read(bytes.substr(0, 650'000)), ElementsAre(error_with("cut short")));
}

TEST_F(WebDataset, NeverGivesPartOfASample) {
  for (std::size_t size = 1; size <= two_.size() - 1024; size += size % 512 == 1 ? 511 : 1) {
    const Strings found = read(two_.substr(0, size), {.columns = {"jpg"}});
    ASSERT_EQ(found.size(), size < 2560 ? 1 : 2) << size;
    EXPECT_THAT(found.back(), error_with("cut short", "t.tar")) << size;
  }
  EXPECT_THAT(read(tar_file({{"a.jpg", "1"}, {"a.jpg", "2"}, {"b.jpg", "3"}})),
              ElementsAre(error_with("more than one member is \"jpg\""), "__key__=b jpg=3"));
  EXPECT_THAT(read(std::string(2000, 'x')), ElementsAre(error_with("tar data is damaged")));
}

}  // namespace
}  // namespace headrace::testing
