// Random pipelines, under random settings, delays, closes and restores. $HEADRACE_SEEDS, such as
// "1000-2000", chooses which; each seed always gives the same pipeline and the same treatment.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "plan/rewrites/divide.h"
#include "tests/abuse/random_pipeline.h"
#include "tests/abuse/resources.h"

namespace headrace::testing {
namespace {

void check_model(const RandomPipeline& pipeline) {
  ModelStream actual;
  Iterator iterator = pipeline.dataset.iterator(0);
  for (Element element;;) {
    try {
      if (!iterator.next(element)) break;
      actual.push_back({value_of(element)});
    } catch (const Error& error) {
      ASSERT_EQ(error.cause(), "injected");
      actual.emplace_back();
    }
  }
  if (pipeline.dataset.cardinality() >= 0) {
    EXPECT_EQ(pipeline.dataset.cardinality(), std::ssize(actual));
  }
  if (!pipeline.model) return;
  ModelStream expected = *pipeline.model;
  if (pipeline.shuffled) {
    std::ranges::sort(actual);
    std::ranges::sort(expected);
  }
  EXPECT_EQ(actual, expected);
}

Dataset in_any_way(const Dataset& dataset, Rng& rng) {
  Options options{.threads = 1 << rng.integer(0, 4), .optimize = rng.bernoulli(0.8)};
  if (rng.bernoulli(0.2)) options.memory_budget = rng.integer(0, 200);
  return (rng.bernoulli() ? dataset.prefetch() : dataset).with_options(options);
}

// Reads a stretch, saves, abandons the iterator, and restores, until the end.
void check_interrupted(const Dataset& dataset, const Strings& whole, Rng& rng) {
  Strings read;
  Iterator iterator = in_any_way(dataset, rng).iterator(0);
  while (read.size() < whole.size()) {
    const std::size_t wanted = rng.integer(0, std::ssize(whole) / 2 + 2);
    const Strings stretch = drain(iterator, wanted);
    read.insert(read.end(), stretch.begin(), stretch.end());
    if (stretch.size() < wanted) break;
    const std::string state = iterator.save();
    if (rng.bernoulli(0.2)) {
      const std::jthread closer([&] { iterator.close(); });
      const Strings rest = drain(iterator);
      ASSERT_LE(read.size() + rest.size(), whole.size());
      EXPECT_TRUE(std::equal(rest.begin(), rest.end(), whole.begin() + std::ssize(read)));
    }
    iterator = in_any_way(dataset, rng).iterator(state);
  }
  EXPECT_EQ(read, whole);
  EXPECT_EQ(drain(iterator), Strings{});
}

void check_divided(const Dataset& dataset, const Strings& whole, Rng& rng) {
  const std::int64_t step = rng.integer(1, 4);
  const std::int64_t first = rng.integer(0, 6);
  Strings expected;
  for (std::int64_t i = first; i < std::ssize(whole); i += step) expected.push_back(whole[i]);
  const auto part = internal::divide(internal::Node::of(dataset), first, step);
  EXPECT_EQ(drain(in_any_way(internal::Node(*part).finish(), rng)), expected)
      << first << " by " << step;
}

void check_seed(std::uint64_t seed) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  Rng rng(seed);
  const auto weather = std::make_shared<Weather>();
  {
    const RandomPipeline pipeline = random_pipeline(rng, weather);
    SCOPED_TRACE(pipeline.description);
    const Dataset keyed = pipeline.dataset.map([](const Element& element, Rng& own) {
      return Element::tuple({element, draw(element, own)});
    });
    const Strings whole = drain(keyed.with_options({.threads = 1, .optimize = false}));
    weather->delays = rng.bernoulli();
    check_interrupted(keyed, whole, rng);
    check_divided(keyed, whole, rng);
    check_model(pipeline);
  }
  EXPECT_EQ(weather.use_count(), 1) << "a function or an element has been leaked";
}

std::atomic<std::uint64_t> current_seed;

TEST(RandomPipelines, KeepEveryPromise) {
  std::uint64_t first = 0;
  std::uint64_t end = 500;
  if (const char* seeds = std::getenv("HEADRACE_SEEDS")) {
    ASSERT_EQ(std::sscanf(seeds, "%lu-%lu", &first, &end), 2);
  }
  std::signal(SIGALRM, [](int /*signal*/) {
    dprintf(STDERR_FILENO, "seed %lu hangs\n", current_seed.load());
    std::abort();
  });
  Warnings silenced;
  const std::int64_t descriptors = open_descriptors();
  const std::int64_t most_threads = threads() + pool_threads();
  for (current_seed = first; current_seed < end && !HasFailure(); ++current_seed) {
    alarm(120);
    check_seed(current_seed);
    silenced.take();
  }
  alarm(0);
  EXPECT_EQ(open_descriptors(), descriptors);
  EXPECT_TRUE(eventually([&] { return threads() <= most_threads; }));
}

}  // namespace
}  // namespace headrace::testing
