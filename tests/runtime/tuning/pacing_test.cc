#include "runtime/tuning/pacing.h"

#include <gtest/gtest.h>

namespace headrace::internal {
namespace {

TEST(Pacing, SizesTasksByTheirCost) {
  Pacing pacing({Schedule::Kind::kPool});
  pacing.apply({.calls = 4});
  EXPECT_EQ(pacing.grain(), 1);
  pacing.filled(49e-6, 10);
  EXPECT_EQ(pacing.grain(), 20);
  EXPECT_GT(pacing.depth(0), 4 * 20);
  EXPECT_FALSE(pacing.fills_are_trivial());
  for (int i = 0; i < 50; ++i) pacing.filled(1e-6, 10);
  EXPECT_TRUE(pacing.fills_are_trivial());
}

TEST(Pacing, HoldsFewerLargeSlots) {
  Pacing pacing(Schedule::ahead(kAutotune));
  pacing.apply({});
  pacing.pulled(5e-3, 0);
  EXPECT_EQ(pacing.depth(1 << 10), 2);
  EXPECT_EQ(pacing.depth(64 << 20), 1);
  pacing.apply({.extra_depth = 10});
  EXPECT_EQ(pacing.depth(64 << 20), 11);
}

TEST(Pacing, KeepsWhatTheUserFixed) {
  Pacing pacing({Schedule::Kind::kBlocking, 3, 5});
  pacing.apply({.calls = 40, .extra_depth = 100});
  EXPECT_EQ(pacing.depth(0), 5);
  EXPECT_EQ(pacing.calls(), 3);
}

}  // namespace
}  // namespace headrace::internal
