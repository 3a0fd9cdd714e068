#include "storage/disk_cache.h"

#include <fstream>
#include <thread>

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using internal::DiskCache;

std::vector<std::filesystem::path> entries_in(const TempDir& dir) {
  std::vector<std::filesystem::path> entries;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(dir.path())) {
    if (entry.is_regular_file() && entry.path().filename() != "ledger") entries.push_back(entry);
  }
  return entries;
}

TEST(DiskCache, HasOneOfManyCallersMakeAnEntry) {
  const TempDir dir;
  std::atomic<int> made = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const auto make = [&] { return std::to_string(++made); };
      EXPECT_EQ(DiskCache(dir.path(), 1000).get_or_make("key", 1, make), "1");
    });
  }
}

TEST(DiskCache, KeepsToItsLimitUntilEntriesHaveGoneUnused) {
  const TempDir dir;
  const DiskCache cache(dir.path(), 350);
  const std::string value(100, 'x');
  for (const char* key : {"a", "b", "c", "d"}) cache.put(key, value);
  EXPECT_EQ(entries_in(dir).size(), 3);
  EXPECT_EQ(cache.get("a"), value);
  EXPECT_EQ(cache.get("d"), std::nullopt);

  for (const auto& entry : entries_in(dir))
    last_write_time(entry, last_write_time(entry) - std::chrono::hours(25));
  EXPECT_EQ(cache.get("b"), value);
  std::filesystem::remove(dir.path() / "ledger");  // It puts off the next sweep.
  cache.put("d", value);
  EXPECT_EQ(cache.get("a"), std::nullopt);
  EXPECT_EQ(cache.get("b"), value);
  EXPECT_EQ(cache.get("d"), value);
}

TEST(DiskCache, MakesADamagedOrDeletedEntryAgain) {
  const TempDir dir;
  const DiskCache cache(dir.path() / "inner", 1000);
  cache.put("key", "value");
  std::fstream(entries_in(dir).front()) << 'V';
  EXPECT_EQ(cache.get("key"), std::nullopt);
  cache.put("key", "value");
  EXPECT_EQ(cache.get("key"), "value");
  std::filesystem::remove_all(dir.path() / "inner");
  cache.put("key", "other");
  EXPECT_EQ(cache.get("key"), "other");
}

}  // namespace
}  // namespace headrace::testing
