#include "plan/plan.h"

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

int planned_stages(const Dataset& dataset) {
  int count = 1;
  const internal::NodePtr& written = internal::Node::of(dataset);
  for (auto node = plan(written, written->traits.options); !node->inputs.empty();
       node = node->input())
    ++count;
  return count;
}

Element unchanged(const Element& element) { return element; }

TEST(Plan, FoldsOrderStagesIntoTheTable) {
  const Dataset dataset =
      Dataset::range(9).map(unchanged).shuffle().shard(2, 0).shuffle(3).repeat().skip(1).take(5);
  EXPECT_EQ(planned_stages(dataset.with_options({.optimize = false})), 2);
}

TEST(Plan, FusesMapsOfOneKind) {
  const Dataset range = Dataset::range(9);
  const Dataset casts = range.map(ops::cast(DType::kInt8)).map(ops::rescale(2));
  EXPECT_EQ(planned_stages(casts), 2);
  EXPECT_EQ(planned_stages(casts.batch(2)), 2);
  EXPECT_EQ(planned_stages(casts.batch(2).with_options({.optimize = false})), 4);
  EXPECT_EQ(planned_stages(casts.map(unchanged)), 3);
  EXPECT_EQ(
      planned_stages(casts.map(unchanged, {.num_parallel_calls = kAutotune, .blocking = true})), 3);
}

}  // namespace
}  // namespace headrace::testing
