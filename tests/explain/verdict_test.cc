#include <mutex>
#include <thread>

#include "explain/survey.h"
#include "explain/text.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using namespace std::chrono_literals;
using namespace internal;
using std::this_thread::sleep_for;
using ::testing::HasSubstr;

// Bottlenecks planted in real pipelines.

const Dataset kNumbers = Dataset::range(INT64_MAX);

Element slow(const Element& element) {
  sleep_for(10ms);
  return element;
}

Element hard(const Element& element) {
  for (const Seconds start = thread_cpu_time(); thread_cpu_time() < start + 0.005;) {
  }
  return element;
}

Dataset generator_of(Element (*make)(const Element&)) {
  const auto next = [make, index = std::int64_t{0}]() mutable -> std::optional<Element> {
    return make(Tensor::scalar(index++));
  };
  return Dataset::from_generator([next] { return next; }, TensorSpec{{}, DType::kInt64});
}

// A busy machine may hide the planted fault for a while, so the verdict has many chances.
void expect_verdict(const Dataset& dataset, std::chrono::milliseconds step, Bottleneck bottleneck,
                    const std::string& stage, const std::string& advice) {
  Iterator iterator = dataset.iterator();
  for (int chance = 1; chance <= 40; ++chance) {
    while (iterator.stats().time < 0.5 * chance) {
      iterator.next();
      sleep_for(step);
    }
    const Stats stats = iterator.stats();
    const std::string named = stats.limiting_stage ? stats.stages[*stats.limiting_stage].name : "";
    if (stats.bottleneck == bottleneck && named == stage &&
        stats.advice.find(advice) != std::string::npos)
      return;
  }
  ADD_FAILURE() << iterator.explain();
}

TEST(Planted, Nothing) {
  expect_verdict(kNumbers.map(slow).prefetch(), 30ms, Bottleneck::kNone, "", "keeps up");
}

TEST(Planted, NothingOnceTuned) {
  expect_verdict(kNumbers.map(slow, {kAutotune, true}).batch(8).prefetch(), 10ms, Bottleneck::kNone,
                 "", "keeps up");
}

TEST(Planted, SerialMap) {
  const Dataset dataset = kNumbers.map(ops::cast(DType::kInt32)).map(slow).batch(2);
  for (const Dataset& each : {dataset, dataset.prefetch()}) {
    expect_verdict(each, 1ms, Bottleneck::kFewCalls, "map", "num_parallel_calls");
  }
}

TEST(Planted, TooFewCallsOfAFusedMap) {
  expect_verdict(kNumbers.map(slow, {2, true}).batch(4).prefetch(), 1ms, Bottleneck::kFewCalls,
                 "map", "is 2");
}

TEST(Planted, SlowGenerator) {
  const Dataset joined = Dataset::zip({kNumbers.prefetch(), generator_of(slow)});
  expect_verdict(joined.batch(2).prefetch(), 1ms, Bottleneck::kSource, "from_generator",
                 "one thread");
}

TEST(Planted, SlowGeneratorsInAnInterleave) {
  const Dataset dataset =
      Dataset::range(2).interleave([](const Element&) { return generator_of(slow); },
                                   {.cycle_length = 2, .num_parallel_calls = kAutotune});
  expect_verdict(dataset, 1ms, Bottleneck::kSource, "from_generator", "cycle_length");
}

TEST(Planted, SlowFunctionOfAnInterleave) {
  const auto open = [](const Element& name) { return Dataset::from_tensors(slow(name)); };
  expect_verdict(kNumbers.interleave(open, {.cycle_length = 2, .num_parallel_calls = kAutotune}),
                 0ms, Bottleneck::kFewCalls, "interleave", "cycle_length");
}

TEST(Planted, SerialMapInALoopThatPauses) {
  Iterator iterator = kNumbers.map(slow).prefetch(2).iterator();
  EXPECT_TRUE(eventually([&] {
    for (int i = 0; i < 50; ++i) iterator.next();
    sleep_for(1s);
    return iterator.stats().bottleneck == Bottleneck::kFewCalls;
  })) << iterator.explain();
}

TEST(Planted, StuckCall) {
  const FIFOQueue queue(1);
  Iterator iterator = Dataset::from_queue(queue).prefetch().iterator();
  const std::jthread reader([&] { iterator.next(); });
  EXPECT_TRUE(
      eventually([&] { return iterator.stats().advice.find("stuck") != std::string::npos; }));
  iterator.close();
}

TEST(Planted, SlowStorage) {
  std::mutex disk;
  const auto read = [&](std::int64_t index) {
    const std::scoped_lock one_at_a_time(disk);
    return slow(Tensor::scalar(index));
  };
  expect_verdict(Dataset::from_indexable(1 << 30, read, {kAutotune, true}).prefetch(), 1ms,
                 Bottleneck::kStorage, "from_indexable", "faster storage");
}

TEST(Planted, TooFewCores) {
  const Dataset dataset = kNumbers.map(hard, {kAutotune}).batch(4).prefetch();
  expect_verdict(dataset.with_options({.threads = 1}), 1ms, Bottleneck::kCores, "map",
                 "compute less");
}

TEST(Planted, NoPrefetch) {
  expect_verdict(kNumbers.map(slow), 30ms, Bottleneck::kBuffer, "map", "prefetch");
}

TEST(Planted, SmallBuffer) {
  const Dataset bursty = generator_of([](const Element& index) {
    if (value_of(index) % 40 == 39) sleep_for(80ms);
    return index;
  });
  expect_verdict(bursty.prefetch(2), 4ms, Bottleneck::kBuffer, "prefetch", "AUTOTUNE");
  expect_verdict(bursty.prefetch().with_options({.memory_budget = 16}), 4ms, Bottleneck::kBuffer,
                 "prefetch", "memory_budget");
}

// The arithmetic, on made-up surveys.

// Ten seconds on eight cores, in which a loop that could take 1,000 elements a second got 100.
Survey starved_loop() {
  return {.stats = {.elements = 1001, .time = 10, .rate = 100, .wait_share = 0.9, .threads = 8},
          .lanes = {{10}},
          .cores = 8,
          .cores_used = 1};
}

// A stage with threads of its own.
void add_stage(Survey& survey, Role role, const Times& times, int calls = 0) {
  StageStats stage{.name = "stage"};
  Lane lane{10};
  if (calls > 0) {
    stage.calls = {calls, true};
    lane = {10.0 * calls, survey.facts.size()};
  }
  survey.facts.push_back({role,
                          survey.lanes.size(),
                          times,
                          {calls > 0 ? Knobs::Calls::kBlocking : Knobs::Calls::kNone}});
  survey.lanes.push_back(lane);
  survey.stats.stages.push_back(stage);
}

TEST(Verdict, ExpectsTheRateOfWhatWouldLimitNext) {
  Survey survey = starved_loop();
  add_stage(survey, Role::kMap, {.busy = 10, .asleep = 10});
  EXPECT_NEAR(judge(survey).expected_rate, 1000, 1e-6) << "the loop";
  add_stage(survey, Role::kMap, {.busy = 16, .cpu = 16}, 4);
  EXPECT_NEAR(judge(survey).expected_rate, 500, 1e-6) << "the cores";
  add_stage(survey, Role::kGenerator, {.busy = 4, .asleep = 4});
  EXPECT_NEAR(judge(survey).expected_rate, 250, 1e-6) << "the generator";
  EXPECT_EQ(judge(survey).limiting_stage, 0);
  EXPECT_THAT(explanation(judge(survey)), HasSubstr("waited 90.0% of 10.0 s"));
  EXPECT_THAT(explanation(judge(survey)), HasSubstr("expect up to 250/s"));
}

TEST(Verdict, SaysHowManyCoresWouldDo) {
  Survey survey = starved_loop();
  survey.cores_used = 8;
  add_stage(survey, Role::kMap, {.busy = 80, .cpu = 79.5}, 8);
  EXPECT_THAT(judge(survey).advice, HasSubstr("Use more cores (about 80 would do)"));
}

TEST(Verdict, BlamesTheCoresThatOtherProcessesTake) {
  Survey survey = starved_loop();
  add_stage(survey, Role::kGenerator, {.busy = 10, .cpu = 2});
  EXPECT_EQ(judge(survey).bottleneck, Bottleneck::kCores);
}

TEST(Verdict, TellsASlowCopyFromALoopThatIsAheadOfTheGpu) {
  Survey survey = starved_loop();
  add_stage(survey, Role::kCopy, {.busy = 10, .asleep = 10});
  survey.facts[0].device_time = 1;
  EXPECT_EQ(judge(survey).bottleneck, Bottleneck::kNone);
  survey.facts[0].device_time = 9.9;
  EXPECT_EQ(judge(survey).bottleneck, Bottleneck::kCopy);
}

}  // namespace
}  // namespace headrace::testing
