#include <algorithm>
#include <set>

#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

std::size_t distinct_draws(const Dataset& dataset) {
  const Strings draws = drain(dataset.map(draw));
  return std::set(draws.begin(), draws.end()).size();
}

TEST(WeightedSample, FollowsItsWeightsAndGivesEachCopyItsOwnNumbers) {
  const Dataset sampled = Dataset::range(4).sample({1, 0, 2, 7}, 5000);
  EXPECT_EQ(sampled.cardinality(), 5000);
  const Ints values = ints(sampled.iterator(0));
  EXPECT_NEAR(std::ranges::count(values, 0), 500, 90);
  EXPECT_EQ(std::ranges::count(values, 1), 0);
  EXPECT_NEAR(std::ranges::count(values, 3), 3500, 130);
  EXPECT_NE(values, ints(sampled.iterator(1)));
  EXPECT_EQ(distinct_draws(sampled), 5000);
  EXPECT_EQ(distinct_draws(sampled.take(100).shuffle().repeat(2)), 200);
}

TEST(WeightedSample, WithoutReplacementDrawsOneByOne) {
  const Ints values =
      ints(Dataset::range(4).sample({1, 0, 3, 6}, 2, {.replacement = false}).repeat(3000));
  int first_is_3 = 0;
  int then_0 = 0;
  for (std::size_t i = 0; i < values.size(); i += 2) {
    ASSERT_NE(values[i], values[i + 1]);
    first_is_3 += values[i] == 3 ? 1 : 0;
    then_0 += values[i] == 3 && values[i + 1] == 0 ? 1 : 0;
  }
  EXPECT_NEAR(first_is_3, 1800, 110);
  EXPECT_NEAR(then_0, 450, 80);
}

TEST(WeightedSample, WithoutReplacementLetsAShuffleMixItsPasses) {
  const Dataset all =
      Dataset::range(20'000).sample(std::vector(20'000, 1.0), 20'000, {.replacement = false});
  Ints values = ints(all.repeat(2).shuffle().batch(1000));
  std::ranges::sort(values);
  EXPECT_EQ(values, ints(Dataset::range(20'000).repeat_each(2).batch(1000)));
}

TEST(WeightedSample, ResumesAndIsDividedAmongReplicas) {
  for (const bool replacement : {true, false}) {
    const Dataset sampled =
        Dataset::range(9).sample({1, 2, 3, 4, 5, 6, 7, 8, 9}, 8, {.replacement = replacement});
    check_resuming(sampled.repeat(2).map(draw).batch(3));
    const auto first_epoch = [](const Dataset& dataset) { return ints(dataset.iterator(0)); };
    const Dataset batch = sampled.map(draw).map(ops::cast(DType::kInt64)).batch(8);
    const Ints whole = first_epoch(batch);
    EXPECT_EQ(first_epoch(batch.for_replica(1, 2)), Ints(whole.begin() + 4, whole.end()));
  }
}

TEST(WeightedSample, RefusesWeightsThatCannotBeTheElements) {
  const Dataset three = Dataset::range(3);
  EXPECT_ERROR(three.sample({1, 2}, 1), "3 elements, but 2 weights");
  EXPECT_ERROR(three.sample({1, -1, 1}, 1), "at least 0");
  EXPECT_ERROR(three.sample({0, 0, 0}, 1), "sum above 0");
  EXPECT_ERROR(three.sample({1, 0, 1}, 3, {.replacement = false}), "only 2 elements");
  EXPECT_ERROR(three.shuffle().sample({1, 1, 1}, 1), "weights would go to other elements");
  EXPECT_ERROR(counting_stream(3).sample({1, 1, 1}, 1), "random access");
  EXPECT_ERROR(three.sample({1, 1, 2}, 2).iterator(saved_after(three.sample({1, 1, 1}, 2), 1)),
               "sample");
}

TEST(RepeatEach, KeepsTheCopiesOfAShuffledElementTogether) {
  const Dataset thrice = Dataset::range(20).shuffle().repeat_each(3);
  const Ints values = ints(thrice);
  ASSERT_EQ(values.size(), 60);
  for (std::size_t i = 0; i < 60; ++i) EXPECT_EQ(values[i], values[i / 3 * 3]);
  EXPECT_EQ(std::set(values.begin(), values.end()).size(), 20);
  EXPECT_EQ(distinct_draws(thrice.shard(2, 1)), 30);
  EXPECT_ERROR(Dataset::range(4).repeat_each(2).split({0.5, 0.5}), "split first");
}

}  // namespace
}  // namespace headrace::testing
