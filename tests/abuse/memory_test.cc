#include <unistd.h>

#include <fstream>

#include "tests/abuse/resources.h"
#include "tests/support/allocations.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

constexpr std::int64_t kMiB = 1 << 20;

// 32 MiB, in rows of 16 KiB.
Dataset big_table() {
  return Dataset::from_tensor_slices(Tensor(std::vector<float>(8 << 20, 1)).reshape({2048, -1}));
}

Dataset rescaled(const Dataset& rows) { return rows.map(ops::rescale(2)).batch(8).prefetch(2); }

std::int64_t resident_bytes() {
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

TEST(Memory, IsFlatOverAHundredShuffledEpochs) {
  // With no random access, the shuffle holds 8 MiB of rows that were made for it.
  const Dataset dataset = rescaled(big_table().map(ops::rescale(2)).prefetch(2).shuffle(512))
                              .with_options({.threads = 2});
  const auto peak_of = [&](int epochs) {
    std::int64_t peak = 0;
    while (epochs-- > 0) {
      for ([[maybe_unused]] const Element& batch : dataset) {
      }
      peak = std::max(peak, resident_bytes());
    }
    return peak;
  };
  const std::int64_t early = peak_of(20);
  EXPECT_LT(peak_of(80) - early, 48 * kMiB) << "a shuffle's buffer is 8 MiB for each epoch";
}

TEST(Memory, MoreThreadsAddOnlyTheirBuffers) {
  const Dataset dataset = rescaled(big_table());
  const auto held_with = [&](int count) {
    std::int64_t most = 0;
    for ([[maybe_unused]] const Element& batch : dataset.with_options({.threads = count}))
      most = std::max(most, heap_bytes());
    return most;
  };
  const std::int64_t one = held_with(1);
  EXPECT_LT(held_with(16) - one, 16 * kMiB) << "one more copy of the table is 32 MiB";
}

TEST(Memory, AbandonedIteratorsLeaveNothing) {
  const TempDir folder;
  const Dataset dataset =
      io::text_lines(folder.write("lines", std::string(1000, '\n')))
          .map([](const Element& line) { return line; }, {.num_parallel_calls = kAutotune})
          .prefetch();
  const auto abandon = [&](int count) {
    while (count-- > 0) dataset.iterator().next();
  };
  abandon(100);
  const std::int64_t heap = heap_bytes();
  const std::int64_t descriptors = open_descriptors();
  const std::int64_t most_threads = threads() + pool_threads();
  abandon(10'000);
  EXPECT_LT(heap_bytes() - heap, 16 * 10'000) << "as much as the least that malloc gives, for each";
  EXPECT_EQ(open_descriptors(), descriptors);
  EXPECT_TRUE(eventually([&] { return threads() <= most_threads; }));
}

}  // namespace
}  // namespace headrace::testing
