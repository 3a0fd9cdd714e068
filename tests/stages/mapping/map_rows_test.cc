#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<Element> group_sizes(std::span<const Element> rows) {
  return {rows.size(), Tensor::scalar(std::ssize(rows))};
}

TEST(MapRows, CallsOnceForEachGroupAndKeepsRandomAccess) {
  EXPECT_THAT(ints(Dataset::range(5).map_rows(group_sizes, 3)), ElementsAre(3, 3, 3, 2, 2));
  EXPECT_THAT(ints(Dataset::range(500).map_rows(group_sizes, 3).shuffle().take(2)),
              ElementsAre(2, 2));
}

TEST(MapRows, ReadsNothingAheadUnderWeightsThatRestoringHasChanged) {
  const auto mixed = [](std::vector<double> weights) {
    const std::vector inputs = {Dataset::range(1).repeat(), Dataset::range(1, 2).repeat()};
    return Dataset::sample_from_datasets(inputs, {.weights = std::move(weights)})
        .map_rows([](auto rows) { return std::vector(rows.begin(), rows.end()); }, 100)
        .window(2)
        .prefetch(1);
  };
  Iterator resumed = mixed({0, 1}).iterator(saved_after(mixed({1, 0}), 3));
  EXPECT_THAT(vector_of<std::int64_t>(next_of(resumed).tensor()), Each(1));
}

TEST(MapRows, FailsOnlyTheRowAtFault) {
  const auto picky = [](std::span<const Element> rows) {
    std::vector<Element> results;
    std::ranges::transform(rows, std::back_inserter(results), failing_at(2));
    return results;
  };
  const Strings good = drain(Dataset::range(4));
  EXPECT_THAT(drain(Dataset::range(4).map_rows(picky, 8)),
              ElementsAre(good[0], good[1], HasSubstr("injected"), good[3]));
}

TEST(MapRows, RefusesAnotherNumberOfResults) {
  const auto one = [](std::span<const Element> rows) { return std::vector{rows.front()}; };
  EXPECT_THAT(drain(Dataset::range(4).map_rows(one, 4)),
              Each(HasSubstr("was given 4 elements, and returned 1")));
  EXPECT_ERROR(Dataset::range(4).map_rows(one, 0), "rows must be at least 1");
}

TEST(MapRows, GivesTheRowsBeforeAFatalError) {
  const auto factory = [] {
    return [n = std::int64_t{0}]() mutable -> std::optional<Element> {
      if (n == 2) throw std::runtime_error("broken");
      return Tensor::scalar(n++);
    };
  };
  Iterator iterator =
      Dataset::from_generator(factory, TensorSpec{{}, DType::kInt64})
          .map_rows([](auto rows) { return std::vector(rows.begin(), rows.end()); }, 8)
          .iterator();
  EXPECT_EQ(value_of(next_of(iterator)), 0);
  EXPECT_EQ(value_of(next_of(iterator)), 1);
  EXPECT_THROW(iterator.next(), std::runtime_error);
}

}  // namespace
}  // namespace headrace::testing
