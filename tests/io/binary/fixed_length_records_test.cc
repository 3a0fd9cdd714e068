#include "tests/io/files.h"
#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(FixedLengthRecords, LieBetweenTheHeaderAndTheFooter) {
  const TempDir dir;
  const Strings expected = drain(Dataset::from_tensor_slices(Strings{"ab", "cd", "ef"}));
  const io::FixedLengthOptions options{.header_bytes = 3, .footer_bytes = 5};
  const Dataset plain = io::fixed_length_records(dir.write("a", "TOPabcdefEND!!"), 2, options);
  const Dataset packed =
      io::fixed_length_records(dir.write("a.gz", gzipped("TOPabcdefEND!!")), 2, options);
  for (const Dataset& records : {plain, packed}) {
    EXPECT_EQ(drain(records), expected);
    check_resuming(records);
  }
  EXPECT_THAT(drain(plain.shuffle()), ::testing::UnorderedElementsAreArray(expected));
}

TEST(FixedLengthRecords, MayStartLikeACompressedFileAndMustBeWhole) {
  const TempDir dir;
  EXPECT_EQ(drain(io::fixed_length_records(dir.write("a", gzipped("x").substr(0, 20)), 4)).size(),
            5);
  EXPECT_THAT(drain(io::fixed_length_records(dir.write("b", "abc"), 2)),
              ElementsAre(HasSubstr("ab"), HasSubstr("ends within the record at byte 2")));
  const std::vector<std::string> mixed = {dir.write("c", "ab"), dir.write("d.gz", gzipped("ab"))};
  EXPECT_THROW(io::fixed_length_records(mixed, 1), Error);
}

}  // namespace
}  // namespace headrace::testing
