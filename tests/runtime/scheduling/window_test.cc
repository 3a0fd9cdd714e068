#include <oneapi/tbb/task_arena.h>
#include <sys/wait.h>
#include <unistd.h>

#include <condition_variable>
#include <latch>
#include <mutex>
#include <thread>

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using Counter = std::atomic<std::int64_t>;

void bump(Counter& counter) {
  ++counter;
  counter.notify_all();
}

Element identity(const Element& element) { return element; }

// Yields 0 and then waits until it is stopped.
Dataset stuck_after_one(Counter& calls) {
  return Dataset::from_generator(
      [&] {
        return [&](const std::stop_token& stop) -> std::optional<Element> {
          bump(calls);
          if (calls == 1) return Tensor::scalar(std::int64_t{0});
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait(lock, stop, [] { return false; });
          return std::nullopt;
        };
      },
      TensorSpec{{}, DType::kInt64});
}

TEST(Window, RunsAsManyCallsAtOnceAsAsked) {
  for (const bool blocking : {false, true}) {
    std::latch together(6);
    const auto meet = [&](const Element& element) {
      together.arrive_and_wait();
      return element;
    };
    const Dataset dataset =
        Dataset::range(6).map(meet, {.num_parallel_calls = 6, .blocking = blocking});
    EXPECT_EQ(ints(dataset.with_options({.threads = blocking ? 1 : 6})), (Ints{0, 1, 2, 3, 4, 5}));
  }
}

TEST(Window, NeverRunsMoreCallsThanAsked) {
  Counter running = 0;
  Counter excess = 0;
  const auto watch = [&](const Element& element) {
    excess += ++running > 2 ? 1 : 0;
    std::this_thread::yield();
    --running;
    return element;
  };
  ints(Dataset::range(3000).map(watch, {.num_parallel_calls = 2}).with_options({.threads = 8}));
  ints(Dataset::range(3000)
           .map(watch, {.num_parallel_calls = 8})
           .batch(64)
           .with_options({.threads = 2}));
  EXPECT_EQ(excess, 0);
}

TEST(Window, WorksPastASlowElement) {
  Counter done = 0;
  const auto first_waits_for_three = [&](const Element& element) {
    if (value_of(element) == 0) await(done, 3);
    bump(done);
    return element;
  };
  const Dataset dataset = Dataset::range(4).map(first_waits_for_three, {.num_parallel_calls = 2});
  EXPECT_EQ(ints(dataset.with_options({.threads = 2})), (Ints{0, 1, 2, 3}));
}

TEST(Window, ReadsAheadToItsDepthAndNoFurther) {
  Counter calls = 0;
  Iterator iterator = counting_stream(100, &calls).prefetch(1).iterator();
  for (std::int64_t taken = 1; taken <= 20; ++taken) {
    iterator.next();
    await(calls, taken + 1);
    EXPECT_EQ(calls, taken + 1);
  }
}

TEST(Window, KeepsGrowingElementsWithinTheBudget) {
  constexpr std::int64_t kBudget = 1 << 20;
  constexpr std::int64_t kLargest = 200 << 10;
  for (const bool parallel : {false, true}) {
    Counter live = 0;
    Counter excess = 0;
    Counter made = 0;
    const auto grow = [&](const Element& element) {
      const std::int64_t size = (value_of(element) + 1) << 10;
      // Beyond the budget: a call in flight and a head for each Window, and the one handed out.
      excess += (live += size) > kBudget + 6 * kLargest ? 1 : 0;
      ++made;
      const std::shared_ptr<char> values(new char[size], [&, size](const char* memory) {
        live -= size;
        delete[] memory;
      });
      return Tensor::wrap({{size}, DType::kUInt8}, values.get(), values);
    };
    const MapOptions options = parallel ? MapOptions{.num_parallel_calls = 2} : MapOptions{};
    const Dataset dataset = Dataset::range(200).map(grow, options).prefetch(1000);
    Iterator iterator = dataset.with_options({.memory_budget = kBudget}).iterator();
    // The loop takes an element only once the producers have claimed most of the budget, or ended.
    // A claim counts before its element is made, so `live` need not come near the budget.
    const auto claimed = [&] {
      std::int64_t bytes = 0;
      for (const StageStats& stage : iterator.stats().stages) bytes += stage.bytes;
      return bytes;
    };
    for (bool more = true; more;) {
      more = iterator.next().has_value();
      ASSERT_TRUE(eventually([&] { return made == 200 || claimed() >= kBudget / 2; }));
    }
    iterator.close();
    EXPECT_EQ(excess, 0);
    EXPECT_EQ(live, 0);
  }
}

TEST(Window, DeliversWhatItHasWhileItsInputIsStuck) {
  Counter calls = 0;
  Iterator iterator =
      stuck_after_one(calls).map(identity, {.num_parallel_calls = 2}).prefetch().iterator();
  EXPECT_EQ(value_of(next_of(iterator)), 0);
}

TEST(Window, CloseWakesAWaitingReaderAndAStuckSource) {
  for (const std::int64_t depth : {0, 2}) {
    Counter calls = 0;
    Iterator iterator = stuck_after_one(calls).batch(2).prefetch(depth).iterator();
    const std::jthread reader(
        [&] { EXPECT_FALSE(iterator.next()) << "half a batch is not a batch"; });
    await(calls, 2);
    iterator.close();
  }
}

TEST(Window, CloseInterruptsAnEndlessSkip) {
  Counter calls = 0;
  Iterator iterator = counting_stream(-1, &calls).skip(INT64_MAX - 1).prefetch().iterator();
  const std::jthread reader([&] { EXPECT_FALSE(iterator.next()); });
  await(calls, 10);
  iterator.close();
}

TEST(Window, AbandonedIteratorsLeaveNoThreads) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const Dataset dataset = Dataset::range(1000)
                              .map(identity, {.num_parallel_calls = 4, .blocking = true})
                              .map(identity, {.num_parallel_calls = 1})
                              .batch(4)
                              .prefetch()
                              .with_options({.threads = 1});
  const auto before = threads();
  for (int i = 0; i < 500; ++i) dataset.iterator().next();
  EXPECT_LE(threads(), before + 20) << "only the pool's workers may remain";
}

TEST(Window, APipelineInsideATaskRunsInline) {
  const auto inner = [](const Element& element) {
    const Dataset numbers =
        Dataset::range(value_of(element)).map(identity, {.num_parallel_calls = 2});
    return Tensor::scalar(std::ssize(ints(numbers.prefetch())));
  };
  EXPECT_EQ(ints(Dataset::range(50).map(inner, {.num_parallel_calls = kAutotune})),
            ints(Dataset::range(50)));
}

TEST(Window, ATaskMayNotWaitForAnOuterIterator) {
  Iterator outer = Dataset::range(5).prefetch().iterator();
  const auto wait = [&](const Element& /*element*/) { return next_of(outer); };
  EXPECT_ERROR(ints(Dataset::range(1).map(wait, {.num_parallel_calls = 2})), "blocking = true");
}

TEST(Window, ThreadsMayShareAnIterator) {
  Iterator iterator = Dataset::range(4000).map(identity, {.num_parallel_calls = 2}).iterator();
  Counter sum = 0;
  std::vector<std::jthread> readers(4);
  for (std::jthread& reader : readers) {
    reader = std::jthread([&] {
      for (const Element& element : iterator) sum += value_of(element);
    });
  }
  readers.clear();
  EXPECT_EQ(sum, 4000 * 3999 / 2);
}

TEST(Window, AForkedChildWorksOrIsToldWhyNot) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "the sanitizers do not support threads after a fork";
#endif
  const Dataset dataset =
      Dataset::range(100).map(identity, {.num_parallel_calls = 2}).batch(7).prefetch();
  std::optional<Iterator> inherited = dataset.iterator();
  inherited->next();
  const pid_t child = fork();
  if (child == 0) {
    const bool told = error_of([&] { inherited->next(); }).find("fork") != std::string::npos;
    inherited.reset();
    _exit(told && ints(dataset) == ints(Dataset::range(100)) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Window, ServesAProgramWhoseTasksHoldEveryWorker) {
#if defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "ThreadSanitizer cannot see oneTBB hand this test's tasks their captures";
#endif
  Iterator iterator =
      Dataset::range(2000).map(identity, {.num_parallel_calls = 2}).prefetch().iterator();
  Counter sum = 0;
  std::latch done(64);
  tbb::task_arena arena(64, 0);
  for (int task = 0; task < 64; ++task) {
    arena.enqueue([&] {
      while (const auto element = iterator.next()) sum += value_of(*element);
      done.count_down();
    });
  }
  done.wait();
  EXPECT_EQ(sum, 1999 * 1000);
}

TEST(Window, LetsAFunctionCloseItsOwnIteratorButNotWaitForIt) {
  for (const MapOptions& options : {MapOptions{}, MapOptions{2}, MapOptions{2, true}}) {
    std::optional<Iterator> iterator;
    const auto meddle = [&](const Element& element) {
      if (value_of(element) == 0) {
        EXPECT_ERROR(iterator->next(), "cannot use the iterator that is calling it");
        EXPECT_ERROR(iterator->save(), "cannot use the iterator that is calling it");
        iterator->close();
      }
      return element;
    };
    iterator = Dataset::range(100).map(meddle, options).batch(50).iterator();
    drain(*iterator, 1);
    EXPECT_FALSE(iterator->next());
    iterator->close();
  }
}

}  // namespace
}  // namespace headrace::testing
