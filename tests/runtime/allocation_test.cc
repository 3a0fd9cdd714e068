#include "tests/support/allocations.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

TEST(SteadyState, AllocatesNothingForEachElementOrBatch) {
  const Dataset rows =
      Dataset::from_tensor_slices(
          Element::dict(
              {{"x", Tensor(std::vector<float>(64'000)).reshape({1000, 64})}, {"y", Ints(1000)}}))
          .shuffle(100)
          .repeat();
  for (const Dataset& dataset : {rows, rows.batch(32), rows.batch(32).prefetch(2)}) {
    Iterator iterator = dataset.iterator();
    Element element;
    iterator.next(element);
    const std::int64_t before = allocations();
    for (int i = 0; i < 20'000; ++i) iterator.next(element);
    EXPECT_LT(allocations() - before, 40) << "more than it takes to make a Window's few slots";
  }
}

TEST(SteadyState, ReusesTheMemoryOfLargeTensorsThatAFunctionBuilds) {
  const auto allocations_for = [](const Shape& shape) {
    const auto build = [&](std::int64_t index) {
      return Tensor::build<std::int64_t>(shape, [&](auto out) { std::ranges::fill(out, index); });
    };
    Iterator iterator = Dataset::from_indexable(1000, build).prefetch(2).iterator();
    const Element kept = next_of(iterator);
    const std::int64_t before = allocations();
    for (Element element; iterator.next(element);) {
    }
    const std::int64_t count = allocations() - before;
    iterator.close();
    EXPECT_THAT(kept.values<std::int64_t>(), ::testing::Each(0));
    return count;
  };
  EXPECT_LT(allocations_for({10'000}), allocations_for({}) + 40);
}

}  // namespace
}  // namespace headrace::testing
