// interleave, and deterministic = false.
#include <set>

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;

Dataset six_times(const Element& element) { return Dataset::from_tensors(element).repeat(6); }

// Holds back the value 0 until it is opened.
class Gate {
 public:
  Element operator()(const Element& element) const {
    if (value_of(element) == 0) await(*open_, 1);
    return element;
  }

  void open() const {
    ++*open_;
    open_->notify_all();
  }

 private:
  std::shared_ptr<std::atomic<std::int64_t>> open_ = std::make_shared<std::atomic<std::int64_t>>();
};

TEST(Interleave, HasTheOrderOfTfData) {
  const Ints expected = {1, 1, 1, 1, 2, 2, 2, 2, 1, 1, 2, 2, 3, 3, 3,
                         3, 4, 4, 4, 4, 3, 3, 4, 4, 5, 5, 5, 5, 5, 5};
  EXPECT_EQ(ints(Dataset::range(1, 6).interleave(six_times, {2, 4})), expected);
  EXPECT_EQ(ints(Dataset::range(1, 6).interleave(six_times, {2, 4, kAutotune})), expected);
}

TEST(Interleave, RunsAsManyAtOnceAsItIsAsked) {
  for (const std::int64_t calls : {1, 3}) {
    std::atomic<std::int64_t> arrived = 0;
    std::atomic<std::int64_t> inside = 0;
    const auto meet = [&](const Element& element) {
      EXPECT_LE(++inside, calls);
      ++arrived;
      arrived.notify_all();
      await(arrived, calls);
      --inside;
      return element;
    };
    const auto inner = [&](const Element& element) { return six_times(element).map(meet); };
    // A slow first element must not keep the others from starting.
    EXPECT_EQ(ints(Dataset::range(9).interleave(inner, {4, 1, calls})).size(), 54);
  }
}

TEST(Interleave, GivesEachInnerElementItsOwnDraws) {
  const auto inner = [](const Element& /*element*/) { return Dataset::range(3).map(draw); };
  const Dataset draws = Dataset::range(3).flat_map(inner);
  std::set<std::int64_t> all;
  for (const Ints& some : {ints(draws), ints(draws.iterator(1)), ints(draws.map(draw))})
    all.insert(some.begin(), some.end());
  EXPECT_EQ(all.size(), 27);
}

TEST(Interleave, TreatsAFailedCallAsOneElement) {
  const auto inner = [](const Element& element) { return Dataset::range(0, 2, value_of(element)); };
  EXPECT_THAT(
      drain(Dataset::range(2).flat_map(inner)),
      ElementsAre(::testing::HasSubstr("the step must not be 0"), "int64[] 0", "int64[] 1"));
  EXPECT_ERROR(Dataset::range(2).interleave(inner, {0}), "cycle_length");
  EXPECT_ERROR(Dataset::range(2).interleave(inner, {1, 0}), "block_length");
}

TEST(Interleave, RefusesACheckpointOfOtherInnerDatasets) {
  const auto of_length = [](std::int64_t length) {
    return Dataset::range(2).flat_map(
        [=](const Element& /*element*/) { return Dataset::range(length); });
  };
  EXPECT_ERROR(of_length(4).iterator(saved_after(of_length(3), 1)),
               "now returns a different dataset");
}

TEST(Interleave, ClosesWhileItsInputsWait) {
  const FIFOQueue empty(1);
  const auto inner = [&](const Element& element) {
    return Dataset::from_tensors(element).concatenate(Dataset::from_queue(empty));
  };
  Iterator iterator = Dataset::range(9).interleave(inner, {1, 1, kAutotune}).iterator();
  EXPECT_EQ(value_of(next_of(iterator)), 0);
  iterator.close();
  EXPECT_FALSE(iterator.next());
}

TEST(Unordered, LetsQuickElementsOvertake) {
  for (const int variant : {0, 1, 2}) {
    const Gate gate;
    const auto inner = [&](const Element& element) {
      return Dataset::from_tensors(element).map(gate);
    };
    const Dataset range = Dataset::range(200);
    const Dataset datasets[] = {
        range.map(gate, {.num_parallel_calls = 2, .blocking = true, .deterministic = false}),
        range.map(gate, {.num_parallel_calls = 2, .blocking = true})
            .batch(1)
            .with_options({.deterministic = false}),
        range.interleave(inner,
                         {.cycle_length = 3, .num_parallel_calls = 3, .deterministic = false})};
    Iterator iterator = datasets[variant].iterator();
    std::set<std::int64_t> seen;
    while (seen.size() < 199) seen.insert(value_of(next_of(iterator)));
    EXPECT_ERROR(iterator.save(), "deterministic = false");
    gate.open();
    EXPECT_EQ(ints(std::move(iterator)), Ints{0});
  }
}

TEST(Unordered, StopsAtStagesThatNeedTheOrder) {
  const Dataset loose = Dataset::range(50).map(
      failing_at(-1), {.num_parallel_calls = 4, .blocking = true, .deterministic = false});
  for (const Dataset& dataset :
       {Dataset::zip({loose, loose}), loose.concatenate(loose).shuffle(),
        loose.prefetch().shard(2, 0), loose.batch(4).for_replica(0, 2), loose.cache()}) {
    EXPECT_EQ(error_of([&] { saved_after(dataset, 3); }), "no error");
  }
}

}  // namespace
}  // namespace headrace::testing
