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

}  // namespace
}  // namespace headrace::testing
