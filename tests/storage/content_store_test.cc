#include "storage/content_store.h"

#include <fstream>
#include <thread>

#include "core/random.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using internal::ContentStore;

class Store : public ::testing::Test {
 protected:
  static ContentStore::Key key_of(std::uint64_t n) {
    return {internal::split_mix(1, n), internal::split_mix(2, n)};
  }

  static bool put(const ContentStore& store, std::uint64_t n) {
    return store.put(key_of(n), std::as_bytes(std::span(&n, 1)));
  }

  // How many of the first `count` entries are there. None may be wrong.
  static std::uint64_t found(const ContentStore& store, std::uint64_t count) {
    std::uint64_t total = 0;
    for (std::uint64_t n = 0; n < count; ++n) {
      std::uint64_t value = n;
      total += store.get(key_of(n), std::as_writable_bytes(std::span(&value, 1))) ? 1 : 0;
      EXPECT_EQ(value, n);
    }
    return total;
  }

  ContentStore open(std::int64_t max_bytes = 1 << 30) const { return {dir_.path(), max_bytes}; }

  const TempDir dir_;
};

TEST_F(Store, GrowsPastItsFirstLevelAndIsThereForTheNextProcess) {
  const ContentStore store = open();
  for (std::uint64_t n = 0; n < 70'000; ++n) ASSERT_TRUE(put(store, n));
  EXPECT_EQ(found(open(), 71'000), 70'000);
  std::array<std::byte, 9> other_size{};
  EXPECT_FALSE(store.get(key_of(0), other_size));
}

TEST_F(Store, StopsAtItsLimit) {
  const ContentStore store = open(10 * 32);
  for (std::uint64_t n = 0; n < 20; ++n) EXPECT_EQ(put(store, n), n < 10);
  EXPECT_EQ(found(store, 20), 10);
}

TEST_F(Store, LosesDamagedEntriesAndTakesThemAgain) {
  const ContentStore store = open();
  Rng rng(0);
  for (const char* name : {"index-1.entries", "index-1.slots"}) {
    for (const bool cuts : {false, true}) {
      for (std::uint64_t n = 0; n < 500; ++n) put(store, n);
      ASSERT_EQ(found(store, 500), 500);
      const std::filesystem::path path = dir_.path() / name;
      const auto size = static_cast<std::int64_t>(file_size(path));
      std::fstream file(path);
      for (std::int64_t i = 0; !cuts && i < size / 50; ++i)
        file.seekp(rng.integer(0, size)).put(static_cast<char>(rng.bits()));
      file.close();
      if (cuts) resize_file(path, size / 2 + 3);
      EXPECT_LT(found(store, 500), 500) << name;
    }
  }
}

TEST_F(Store, IsSharedByWritersThatKnowNothingOfEachOther) {
  const std::array stores = {open(), open()};
  {
    std::vector<std::jthread> writers;
    for (std::uint64_t first = 0; first < 4; ++first) {
      writers.emplace_back([&, first] {
        for (std::uint64_t n = first; n < 4000; n += 4) put(stores[first % 2], n);
      });
    }
  }
  EXPECT_GT(found(open(), 4000), 3950);  // Two writers may take one slot at once.
}

TEST(CacheDir, IsRefusedIfItCannotBeUsed) {
  const TempDir dir;
  EXPECT_ERROR(set_cache_dir({dir.write("file", "") + "/below"}), "cannot make the cache folder");
  EXPECT_ERROR(set_cache_dir({"s3://bucket/cache"}), "mounted file system");
  set_cache_dir({dir.path() / "new/folder", 5});
  EXPECT_EQ(cache_dir()->max_bytes, 5);
  set_cache_dir({});
  EXPECT_FALSE(cache_dir());
}

}  // namespace
}  // namespace headrace::testing
