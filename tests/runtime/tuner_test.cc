// The tuner on real threads. Each test reads on until a setting is reached, however long that
// takes.
#include <thread>

#include "core/block_pool.h"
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
  for (std::int64_t expected = 0; crowd.most < 48; ++expected) {
    ASSERT_EQ(value_of(next_of(iterator)), expected);
  }
  while (iterator.stats().stages.back().calls->value > 8) {
    iterator.next();
    sleep_for(20ms);
  }
}

TEST(Tuner, KeepsItsSettingsFromOnePassToTheNext) {
  Crowd crowd;
  const auto read = [&](const Element& element) { return crowd.pass(element, 20ms); };
  Iterator iterator = counting_stream(12)
                          .map(read, {.num_parallel_calls = kAutotune, .blocking = true})
                          .repeat()
                          .with_options({.threads = 1})
                          .iterator();
  while (crowd.most < 12) iterator.next();
  EXPECT_EQ(iterator.stats().stages.size(), 3);
}

TEST(Tuner, DeepensPastASlowElement) {
  const auto work = [](const Element& element) {
    sleep_for(value_of(element) % 50 == 0 ? 20ms : 1ms);
    return element;
  };
  Iterator iterator =
      kTunedNumbers.map(work, {.num_parallel_calls = 2}).with_options({.threads = 2}).iterator();
  do {
    iterator.next();
  } while (iterator.stats().stages.back().depth->value < 10);
  EXPECT_EQ(iterator.stats().stages.back().calls->value, 2);
}

TEST(Tuner, ReadsFewerOfAnInterleavesDatasetsAtOnceIfThatIsEnough) {
  Iterator iterator = Dataset::range(8)
                          .interleave([](const Element&) { return kTunedNumbers; },
                                      {.num_parallel_calls = kAutotune})
                          .iterator();
  iterator.next();
  EXPECT_EQ(iterator.stats().stages.back().calls->value, 8);
  for (int given = 1; iterator.stats().stages.back().calls->value > 2; ++given) {
    ASSERT_EQ(value_of(next_of(iterator)), given / 8);
    sleep_for(2ms);
  }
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

TEST(BlockPool, TrimsOnlyWhatHasStayedIdle) {
  struct Counted final : internal::Block {
    explicit Counted(int& count) : live(++count) {}
    ~Counted() override { --live; }
    std::byte* data() const override { return nullptr; }
    int& live;
  };
  int live = 0;
  const auto pool = std::make_shared<internal::BlockPool>(
      [&](std::size_t /*size*/) { return std::make_unique<Counted>(live); });
  const auto borrow = [&](int count) {
    std::vector<internal::BlockPool::Loan> loans;
    while (std::ssize(loans) < count) loans.push_back(pool->acquire(64 << 20));
  };
  borrow(10);
  pool->trim();
  EXPECT_EQ(live, 10);
  borrow(3);
  pool->trim();
  EXPECT_EQ(live, 3);
  pool->acquire(256 << 20);
  pool->trim();
  EXPECT_EQ(live, 1) << "the large block is in use, and the small ones are not";
}

}  // namespace
}  // namespace headrace::testing
