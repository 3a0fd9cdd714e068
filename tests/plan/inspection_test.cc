#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

using ::testing::HasSubstr;

TEST(At, GivesTheElementOfThatEpochAndReadsNoOther) {
  const Dataset rows = Dataset::range(50).shuffle().map(draw);
  EXPECT_EQ(value_of(rows.at(17, 3)), ints(rows.iterator(3))[17]);
  EXPECT_EQ(value_of(Dataset::counter(5, -2).map(failing_at(5)).at(1'000'000'000)), -1'999'999'995);
  EXPECT_ERROR(rows.at(50), "no element 50 among 50");
  EXPECT_ERROR(rows.batch(2).at(0), "which batch(2) does not have");
}

TEST(GetSingleElement, RequiresExactlyOne) {
  EXPECT_EQ(value_of(Dataset::range(4, 5).get_single_element()), 4);
  EXPECT_ERROR(Dataset::range(0).get_single_element(), "is empty");
  EXPECT_ERROR(Dataset::counter().get_single_element(), "more than one");
}

TEST(Named, ShowsInErrorsAndExplainAndNotInCheckpoints) {
  const Dataset rows = Dataset::range(4);
  const auto ragged = [](const Element& n) { return Tensor(Ints(value_of(n))); };
  EXPECT_ERROR(ints(rows.map(failing_at(1)).named("check").batch(2)), "map \"check\": injected");
  EXPECT_ERROR(ints(rows.map(ragged).batch(2).named("pairs")), "batch(2) \"pairs\": ");
  EXPECT_ERROR(
      ints(rows.filter([](const Element& n) { return n["x"].item<bool>(); }).named("keep")),
      "filter \"keep\": ");
  Iterator iterator =
      rows.named("rows").batch(2).named("pairs").iterator(saved_after(rows.batch(2), 1));
  EXPECT_EQ(drain(iterator).size(), 1);
  EXPECT_THAT(iterator.explain(), HasSubstr("range(0, 4, 1) \"rows\""));
}

TEST(Random, RepeatsItsNumbersUnlessAskedNotTo) {
  const Dataset fixed = Dataset::random({.seed = 1}).take(20);
  const Dataset fresh = Dataset::random({.seed = 1, .rerandomize_each_iteration = true}).take(20);
  EXPECT_EQ(ints(fixed.iterator(0)), ints(fixed.iterator(1)));
  EXPECT_NE(ints(fresh.iterator(0)), ints(fresh.iterator(1)));
  EXPECT_NE(ints(fixed), ints(Dataset::random({.seed = 2}).take(20)));
  check_resuming(fresh);
}

TEST(Holding, StagesReportWhatTheyHold) {
  const auto held = [](const Dataset& dataset, std::size_t stage) {
    Iterator iterator = dataset.iterator();
    drain(iterator, 100);
    return iterator.stats().stages[stage].bytes;
  };
  const auto itself = [](const Element& n) { return value_of(n) % 1000; };
  const auto as_it_is = [](std::int64_t /*key*/, const Dataset& window) { return window; };
  EXPECT_GT(held(Dataset::counter().unique(), 1), 800);
  EXPECT_GT(held(Dataset::counter().group_by_window(itself, as_it_is, 2), 1), 7000);
}

}  // namespace
}  // namespace headrace::testing
