// The tuner on real threads. Each test reads on until a setting is reached. A call sleeps only to
// stand for slow storage. policy_test.cc has the rules, on a simulated clock.
#include <thread>

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using namespace std::chrono_literals;
using std::this_thread::sleep_for;

const Dataset kTunedNumbers = Dataset::range(INT64_MAX);

// Counts how many calls are inside it at once.
struct Crowd {
  Element pass(const Element& element, std::chrono::microseconds time) {
    const int inside = ++now;
    for (int seen = most; seen < inside && !most.compare_exchange_weak(seen, inside);) {
    }
    sleep_for(time);
    --now;
    return element;
  }

  std::atomic<int> now = 0;
  std::atomic<int> most = 0;
};

TEST(Tuner, RaisesBlockingCallsFarPastTheCoresAndLowersThemAgain) {
  Crowd crowd;
  const auto read = [&](const Element& element) { return crowd.pass(element, 20ms); };
  Iterator iterator = kTunedNumbers.map(read, {.num_parallel_calls = kAutotune, .blocking = true})
                          .with_options({.threads = 2})
                          .iterator();
  std::int64_t expected = 0;
  EXPECT_TRUE(eventually([&] {
    EXPECT_EQ(value_of(next_of(iterator)), expected++);
    return crowd.most >= 48;
  }));
  EXPECT_TRUE(eventually([&] {
    iterator.next();
    sleep_for(20ms);  // The loop's own step.
    return iterator.stats().stages.back().calls->value <= 8;
  }));
}

TEST(Tuner, KeepsItsSettingsFromOnePassToTheNext) {
  Crowd crowd;
  const auto read = [&](const Element& element) { return crowd.pass(element, 20ms); };
  Iterator iterator = counting_stream(12)
                          .map(read, {.num_parallel_calls = kAutotune, .blocking = true})
                          .repeat()
                          .with_options({.threads = 1})
                          .iterator();
  EXPECT_TRUE(eventually([&] { return iterator.next() && crowd.most >= 12; }));
  EXPECT_EQ(iterator.stats().stages.size(), 3);
}

TEST(Tuner, DeepensPastASlowElement) {
  const auto work = [](const Element& element) {
    sleep_for(value_of(element) % 50 == 0 ? 20ms : 1ms);
    return element;
  };
  Iterator iterator =
      kTunedNumbers.map(work, {.num_parallel_calls = 2}).with_options({.threads = 2}).iterator();
  EXPECT_TRUE(eventually(
      [&] { return iterator.next() && iterator.stats().stages.back().depth->value >= 10; }));
  EXPECT_EQ(iterator.stats().stages.back().calls->value, 2);
}

TEST(Tuner, ReadsFewerOfAnInterleavesDatasetsAtOnceIfThatIsEnough) {
  Iterator iterator = Dataset::range(8)
                          .interleave([](const Element&) { return kTunedNumbers; },
                                      {.num_parallel_calls = kAutotune})
                          .iterator();
  iterator.next();
  EXPECT_EQ(iterator.stats().stages.back().calls->value, 8);
  int given = 1;
  EXPECT_TRUE(eventually([&] {
    EXPECT_EQ(value_of(next_of(iterator)), given++ / 8);
    sleep_for(2ms);  // The loop's own step.
    return iterator.stats().stages.back().calls->value <= 2;
  }));
}

TEST(Tuner, KeepsToTheBudgetsAndShowsWhatItChose) {
  constexpr std::int64_t kBudget = 1 << 20;
  constexpr std::int64_t kLargest = 128 << 10;
  Crowd crowd;
  const auto grow = [&](const Element& element) {
    crowd.pass(element, value_of(element) % 40 == 39 ? 40ms : 0ms);
    return Tensor(std::vector<std::uint8_t>(std::min(value_of(element) << 10, kLargest)));
  };
  Iterator iterator = kTunedNumbers.map(grow, {.num_parallel_calls = kAutotune})
                          .prefetch()
                          .with_options({.threads = 1, .memory_budget = kBudget})
                          .iterator();
  for (int i = 1; i <= 300; ++i) {
    iterator.next();
    sleep_for(i % 100 == 0 ? 100ms : 2ms);
    const Stats stats = iterator.stats();
    // The two buffers are read one after the other, so an element on the move may count twice.
    ASSERT_LE(stats.stages[1].bytes + stats.stages[2].bytes, kBudget + 4 * kLargest);
  }
  EXPECT_EQ(crowd.most, 1);
  EXPECT_THAT(iterator.explain(), ::testing::ContainsRegex("map .* 1 auto +[0-9]+ auto .*\n"
                                                           "3  prefetch .* [0-9]+ auto .*\n"
                                                           "Budgets: 1 thread and 1 MiB"));
}

}  // namespace
}  // namespace headrace::testing
