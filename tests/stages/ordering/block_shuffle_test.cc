#include <algorithm>
#include <map>
#include <set>

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

std::vector<std::int64_t> block_order(std::int64_t size, std::int64_t block, std::int64_t window,
                                      std::int64_t epoch = 0) {
  std::vector<std::int64_t> order;
  Iterator iterator = Dataset::range(size).block_shuffle(block, window).iterator(epoch);
  while (const std::optional<Element> element = iterator.next())
    order.push_back(element->item<std::int64_t>());
  return order;
}

TEST(BlockShuffle, IsAPermutationThatHasAtMostAWindowOfBlocksOpen) {
  for (const std::int64_t size : {0, 1, 7, 60, 101}) {
    for (const std::int64_t block : {std::int64_t{1}, std::int64_t{5}, INT64_MAX}) {
      for (const std::int64_t window : {std::int64_t{1}, std::int64_t{3}, INT64_MAX}) {
        std::set<std::int64_t> seen;
        std::map<std::int64_t, std::int64_t> open;  // What each block has left.
        for (const std::int64_t index : block_order(size, block, window)) {
          ASSERT_TRUE(index >= 0 && index < size && seen.insert(index).second);
          const std::int64_t first = index - index % block;
          const auto entry = open.try_emplace(first, std::min(block, size - first)).first;
          ASSERT_LE(std::ssize(open), window);
          if (--entry->second == 0) open.erase(entry);
        }
        EXPECT_EQ(std::ssize(seen), size);
      }
    }
  }
}

TEST(BlockShuffle, PutsAnyElementFirstInSomeEpoch) {
  std::set<std::int64_t> firsts;
  for (int epoch = 0; epoch < 200; ++epoch) firsts.insert(block_order(11, 3, 2, epoch).front());
  EXPECT_EQ(firsts.size(), 11);
}

// Checkpoints rely on it.
TEST(BlockShuffle, KeepsItsOrderBetweenReleases) {
  EXPECT_THAT(block_order(11, 3, 2), ::testing::ElementsAre(1, 3, 2, 4, 0, 5, 7, 8, 9, 10, 6));
}

TEST(BlockShuffle, RefusesBadArgumentsAndStreams) {
  EXPECT_ERROR(Dataset::range(3).block_shuffle(0, 1), "at least 1");
  EXPECT_ERROR(Dataset::range(3).batch(1).unbatch().block_shuffle(1, 1), "random access");
}

}  // namespace
}  // namespace headrace::testing
