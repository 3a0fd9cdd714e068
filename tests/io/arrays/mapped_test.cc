#include "tests/io/files.h"
#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;

TEST(Npy, ReadsEitherOrderOfValuesAndOfBytes) {
  const TempDir dir;
  dir.write("a", npy_file("<i2", "(2, 2)", "\1\0\2\0\3\0\4\0"s));
  dir.write("b", npy_file(">i2", "(2L, 2L)", "\0\5\0\7\0\6\0\10"s, /*fortran_order=*/true));
  const Dataset arrays = io::npy(dir.path() / "*");
  EXPECT_THAT(rows(arrays), ElementsAre("[1 2]", "[3 4]", "[5 6]", "[7 8]"));
  EXPECT_THAT(rows(arrays.batch(3)), ElementsAre("[1 2 3 4 5 6]", "[7 8]"));
  EXPECT_THAT(rows(arrays.shard(2, 1, {.by_file = true})), ElementsAre("[5 6]", "[7 8]"));
  check_resuming(arrays.shuffle().repeat(2).batch(3));
}

TEST(Npy, RowsOutliveTheirDatasetAndFile) {
  const Element row = [] {
    const TempDir dir;
    return first_of(io::npy(dir.write("a", npy_file("|u1", "(1, 3)", "abc"))));
  }();
  EXPECT_THAT(vector_of<std::uint8_t>(row.tensor()), ElementsAre('a', 'b', 'c'));
}

TEST(Npy, NamesTheFileAndTheFault) {
  const TempDir dir;
  const auto open = [&](const std::string& bytes) { return io::npy(dir.write("x", bytes)); };
  EXPECT_ERROR(open(""), "npy: this is not an npy or npz file (" + dir.path().string() + "/x)");
  EXPECT_ERROR(open(npy_file("|u1", "(4,)", "abc")), "4 bytes, but 3 follow");
  EXPECT_ERROR(open(npy_file("<f8", "(999999999999, 999999999999)", "")), "/x");
  EXPECT_ERROR(open(npy_file("|O", "(1,)", "a pickle")), "only bools, integers and real numbers");
  EXPECT_ERROR(open("PK\3\4 and no more"), "zip data is damaged");
  const std::string sound = npy_file("|u1", "(1, 2)", "ab");
  for (std::size_t size = 0; size < sound.size(); ++size)
    EXPECT_ERROR(open(sound.substr(0, size)), "/x");
  EXPECT_ERROR(io::npy({dir.write("a", sound), dir.write("b", npy_file("|u1", "(2,)", "ab"))}),
               "uint8[] in this file");
}

TEST(Tokens, AreWindowsWithinEachFile) {
  const TempDir dir;
  dir.write("a", "\1\2\3\4\5");
  dir.write("b", "\6");
  dir.write("c", npy_file("|u1", "(2,)", "\7\10"));
  const Files files = dir.path() / "*";
  EXPECT_THAT(rows(io::tokens(files, DType::kUInt8, 2)), ElementsAre("[1 2]", "[3 4]", "[7 8]"));
  EXPECT_THAT(rows(io::tokens(files, DType::kUInt8, 3, {.stride = 2}).batch(2)),
              ElementsAre("[1 2 3 3 4 5]"));
  EXPECT_THAT(rows(io::tokens(dir.path() / "a", DType::kUInt16, 2, {.header_bytes = 1})),
              ElementsAre("[770 1284]"));
  check_resuming(io::tokens(files, DType::kUInt8, 2, {.stride = 1}).shuffle().batch(2));

  EXPECT_ERROR(io::tokens(files, DType::kUInt16, 2), "5 bytes are not a whole number of uint16");
  EXPECT_ERROR(io::tokens(dir.path() / "c", DType::kInt8, 2), "the file holds uint8[2]");
  EXPECT_ERROR(io::tokens(files, DType::kUInt8, 6), "no file has 6 tokens");
  EXPECT_ERROR(io::tokens(dir.write("d.gz", gzipped("abc")), DType::kUInt8, 1), "unpack it");
}

}  // namespace
}  // namespace headrace::testing
