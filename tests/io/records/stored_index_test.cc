#include "io/records/stored_index.h"

#include <fstream>

#include "core/encoding/wire.h"
#include "core/random.h"
#include "tests/io/files.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

TEST(StoredIndex, OfAnotherFileOfThatSizeIsNotUsed) {
  const TempDir dir;
  std::ofstream(dir.path() / "a") << "1\n234\n";
  std::ofstream(dir.path() / "b") << "12345\n";
  io::write_index(dir.path() / "a");
  std::filesystem::copy(dir.path() / "a.hridx", dir.path() / "b.hridx");
  EXPECT_THAT(rows(io::text_lines(dir.path() / "b", {.index = true})), ElementsAre("12345"));
}

TEST(StoredIndex, IsRefusedForWhatCannotHaveOne) {
  const TempDir dir;
  const std::string records = tfrecord_file({"one", "two"});
  std::ofstream(dir.path() / "cut") << records.substr(0, records.size() - 1);
  std::ofstream(dir.path() / "packed") << gzipped(records);
  EXPECT_ERROR(io::write_index(dir.path() / "cut"), "cut short");
  EXPECT_ERROR(io::write_index(dir.path() / "packed"), "compressed");
  EXPECT_ERROR(io::write_index(Dataset::range(3)), "a reader of records");
}

TEST(StoredIndex, WithAnyByteChangedIsDroppedOrStaysWithinItsFile) {
  internal::IndexSubject subject;
  subject.size = 400;
  const std::string sound =
      encode_index(subject, {.places = {{0, 0}, {10, 1}, {300, 2}}, .end = 400});
  ASSERT_TRUE(internal::decode_index(sound));
  for (std::size_t at = 0; at < sound.size() - 8; ++at) {
    for (const char flip : {'\x01', '\x7F', '\xFF'}) {
      std::string damaged = sound;
      damaged[at] = static_cast<char>(damaged[at] ^ flip);
      EXPECT_FALSE(internal::decode_index(damaged));
      internal::WireWriter forged;
      forged.bytes() = damaged.substr(0, damaged.size() - 8);
      forged.number(internal::bulk_hash(forged.bytes()));
      const auto stored = internal::decode_index(forged.bytes());
      if (!stored) continue;
      for (const internal::Place& place : stored->index.places)
        EXPECT_TRUE(place.offset >= 0 && place.offset <= stored->subject.size);
    }
  }
}

}  // namespace
}  // namespace headrace::testing
