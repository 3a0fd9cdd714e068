#include "tests/io/megatron/index_file.h"
#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class Megatron : public ::testing::Test {
 protected:
  // Documents of [1, 2, 3], [] and [4, 5, 6]. The first has two sequences.
  std::string write(const std::string& name,
                    const std::string& index = megatron_index({2, 1, 3}, {0, 2, 2, 3})) {
    dir_.write(name + ".bin", std::string("\1\0\2\0\3\0\4\0\5\0\6\0", 12));
    dir_.write(name + ".idx", index);
    return dir_.path() / name;
  }

  TempDir dir_;
};

TEST_F(Megatron, GivesDocumentsWithRandomAccess) {
  const std::string prefix = write("a");
  std::vector<std::vector<std::uint16_t>> documents;
  for (const Element& document : io::megatron(prefix))
    documents.push_back(vector_of<std::uint16_t>(document.tensor()));
  EXPECT_THAT(documents, ElementsAre(ElementsAre(1, 2, 3), ElementsAre(), ElementsAre(4, 5, 6)));
  write("b");
  const Dataset both = io::megatron(dir_.path() / "*.bin");
  EXPECT_EQ(both.cardinality(), 6);
  EXPECT_EQ(drain(both.shard(2, 1, {.by_file = true})), drain(io::megatron(prefix + ".idx")));
  EXPECT_THAT(drain(both.block_shuffle(2, 2)), ::testing::UnorderedElementsAreArray(drain(both)));
  check_resuming(both.shuffle());
}

TEST_F(Megatron, NamesWhatIsWrongWithAPair) {
  const std::string index = megatron_index({2, 1, 3}, {0, 1, 2, 3});
  EXPECT_ERROR(io::megatron(write("a", "something else")), "not a Megatron index");
  EXPECT_ERROR(io::megatron(write("b", index.substr(0, 60))), "cut short");
  EXPECT_ERROR(io::megatron(write("c", megatron_index({2, 5}, {0, 2}))), "not a pair");
  EXPECT_ERROR(io::megatron(write("d", megatron_index({2, 4}, {0, 1}))), "do not cover");
  std::filesystem::remove(write("e") + ".bin");
  EXPECT_ERROR(io::megatron(dir_.path() / "e"), "e.bin");
  std::string damaged = index;
  damaged[34] = 1;  // The first sequence's length.
  const auto is_error = HasSubstr("the index is damaged");
  EXPECT_THAT(drain(io::megatron(write("f", damaged))),
              ElementsAre(is_error, Not(is_error), Not(is_error)));
}

}  // namespace
}  // namespace headrace::testing
