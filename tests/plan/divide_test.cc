#include "plan/rewrites/divide.h"

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using internal::Node;

Dataset divided(const Dataset& dataset, std::int64_t first, std::int64_t step) {
  return Node(*internal::divide(Node::of(dataset), first, step)).finish();
}

TEST(Divide, WorkersGiveTheWholeBetweenThemAndMakeEachElementOnce) {
  std::atomic<std::int64_t> calls = 0;
  const auto work = [&](const Element& element, Rng& rng) { return ++calls, draw(element, rng); };
  const auto odd = [](const Element& element) { return value_of(element) % 2 == 1; };
  const MapOptions parallel{.num_parallel_calls = 2};
  const Dataset table = Dataset::range(24).shuffle().take(23);
  const Dataset pipelines[] = {
      table.map(work),
      table.repeat(2).map(work, parallel).batch(4).prefetch(),
      table.map(work, parallel).shuffle(5).take(18).batch(3).batch(2),
      table.map(work).padded_batch(4),
      table.batch(5, {.drop_remainder = true}).map(work),
      table.map(work, parallel).batch(7).for_replica(1, 3, {.pad = true}),
      Dataset::zip({table, table.map(work)}).batch(4),
      table.filter(odd).map(work, parallel).batch(2),
      counting_stream(22).map(work).batch(4).for_replica(1, 2),
  };
  for (const Dataset& pipeline : pipelines) {
    SCOPED_TRACE(&pipeline - pipelines);
    calls = 0;
    const Strings whole = drain(pipeline);
    const std::int64_t needed = calls;
    for (const std::size_t step : {1, 2, 3, 30}) {
      calls = 0;
      for (std::size_t first = 0; first < step; ++first) {
        Strings expected;
        for (std::size_t i = first; i < whole.size(); i += step) expected.push_back(whole[i]);
        EXPECT_EQ(drain(divided(pipeline, first, step)), expected) << first << " of " << step;
      }
      EXPECT_EQ(calls, needed);
    }
    EXPECT_EQ(drain(divided(pipeline, 2, 1)), Strings(whole.begin() + 2, whole.end()));
  }
}

TEST(Divide, KeepsTheOrderOfMapsThatMayOvertake) {
  const Dataset pipeline =
      Dataset::range(2000).map(draw, {.num_parallel_calls = 4, .deterministic = false});
  // Only an iterator that keeps its order can be saved.
  const Dataset nested = Dataset::range(2).flat_map([&](const Element&) { return pipeline; });
  for (const Dataset& unordered : {pipeline, nested}) {
    EXPECT_ERROR(saved_after(unordered, 5), "deterministic = false");
    EXPECT_NO_THROW(saved_after(divided(unordered, 0, 2), 5));
  }
  EXPECT_EQ(drain(divided(pipeline, 0, 1)), drain(Dataset::range(2000).map(draw)));
}

TEST(Divide, NamesWhatIsInTheWay) {
  const auto check = [](const Dataset& dataset) {
    return internal::check_divisible(*Node::of(dataset));
  };
  const Dataset mapped = Dataset::range(10).map(draw);
  EXPECT_EQ(check(mapped.batch(2)), nullptr);
  EXPECT_NE(check(counting_stream(10).map(draw)), nullptr);
  EXPECT_ERROR(check(mapped.ignore_errors().batch(2)), "because ignore_errors must go through");
  EXPECT_ERROR(check(mapped.window(2, {.shift = 1})), "because window");
  EXPECT_ERROR(check(mapped.to_device(Device::cpu())), "after to_device");
  EXPECT_ERROR(check(Dataset::from_queue(FIFOQueue(1)).map(draw)), "it reads a queue");
}

}  // namespace
}  // namespace headrace::testing
