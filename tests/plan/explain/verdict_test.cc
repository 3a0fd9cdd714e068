#include <thread>

#include "plan/explain/survey.h"
#include "plan/explain/text.h"
#include "plan/iterator_impl.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using namespace internal;
using ::testing::HasSubstr;

// Bottlenecks planted in real pipelines. The stages, their threads and their settings are real, and
// the clock is not: ten seconds have passed, and one stage has filled its threads' time.

const Dataset kNumbers = Dataset::range(INT64_MAX);
const Dataset kGenerated = counting_stream(INT64_MAX);

Element passed_on(const Element& element) { return element; }

struct Planted {
  Planted(const Dataset& dataset, const std::string& name) {
    Iterator iterator = dataset.iterator();
    drain(iterator, 4);
    const Survey real = IteratorImpl::of(iterator).survey();
    survey = {.stats = real.stats, .facts = real.facts, .groups = real.groups, .cores = 8};
    survey.stats.elements = 1001;
    survey.stats.time = 10;
    survey.stats.startup_time = 0;
    survey.stats.wait_share = 0.9;
    for (StageFacts& each : survey.facts)
      each = {.role = each.role, .group = each.group, .knobs = each.knobs};
    for (ThreadGroup& group : survey.groups)
      group.capacity = 10 * (group.owner ? survey.stats.stages[*group.owner].calls->value : 1);
    stage = std::ranges::find(survey.stats.stages, name, &StageStats::name) -
            survey.stats.stages.begin();
  }

  StageFacts& facts() { return survey.facts.at(stage); }

  Planted& sleeping(double share = 0.9) {
    const Seconds time = share * survey.groups[facts().group].capacity;
    facts().times = {.busy = time, .asleep = time};
    return *this;
  }

  void expect(Bottleneck bottleneck, const std::string& advice) const {
    const Stats stats = judge(survey);
    EXPECT_EQ(stats.bottleneck, bottleneck) << explanation(stats);
    EXPECT_EQ(stats.limiting_stage, stage);
    EXPECT_THAT(stats.advice, HasSubstr(advice));
  }

  Survey survey;
  std::size_t stage = 0;
};

TEST(Planted, Nothing) {
  Planted planted(kNumbers.map(passed_on).prefetch(), "map");
  planted.sleeping(0.3).survey.stats.wait_share = 0.001;
  EXPECT_EQ(judge(planted.survey).advice, "The pipeline keeps up.");
  planted.survey.stats.wait_share = 0.1;
  planted.survey.since_trouble = Period{};
  planted.survey.since_trouble->length = 8;
  planted.survey.since_trouble->elements = 900;
  EXPECT_THAT(judge(planted.survey).advice, HasSubstr("keeps up now"));
}

TEST(Planted, SerialMap) {
  const Dataset dataset = kNumbers.map(ops::cast(DType::kInt32)).map(passed_on).batch(2);
  for (const Dataset& each : {dataset, dataset.prefetch()})
    Planted(each, "map").sleeping().expect(Bottleneck::kFewCalls, "num_parallel_calls");
}

TEST(Planted, TooFewCallsOfAFusedMap) {
  Planted(kNumbers.map(passed_on, {2, true}).batch(4).prefetch(), "map")
      .sleeping()
      .expect(Bottleneck::kFewCalls, "is 2");
}

TEST(Planted, SlowGenerator) {
  Planted(Dataset::zip({kNumbers.prefetch(), kGenerated}).batch(2).prefetch(), "from_generator")
      .sleeping()
      .expect(Bottleneck::kSource, "one thread");
}

TEST(Planted, SlowGeneratorsOrFunctionOfAnInterleave) {
  const Dataset dataset = Dataset::range(2).interleave(
      [](const Element&) { return kGenerated; }, {.cycle_length = 2, .num_parallel_calls = 2});
  Planted(dataset, "from_generator").sleeping().expect(Bottleneck::kSource, "cycle_length");
  Planted(dataset, "interleave").sleeping().expect(Bottleneck::kFewCalls, "cycle_length");
}

TEST(Planted, SlowStorage) {
  const auto read = [](std::int64_t index) { return index; };
  Planted planted(Dataset::from_indexable(1 << 30, read, {kAutotune, true}).prefetch(),
                  "from_indexable");
  planted.sleeping().expect(Bottleneck::kFewCalls, "still being tuned");
  planted.facts().past_knee = true;
  planted.expect(Bottleneck::kStorage, "faster storage");
}

TEST(Planted, TooFewCores) {
  const Dataset dataset = kNumbers.map(passed_on, {kAutotune}).batch(4).prefetch();
  Planted planted(dataset.with_options({.threads = 1}), "map");
  planted.facts().times = {.busy = 10, .cpu = 10};
  planted.expect(Bottleneck::kCores, "Raise the threads option");
}

TEST(Planted, NoPrefetch) {
  Planted planted(kNumbers.map(passed_on), "map");
  planted.sleeping(0.25).survey.stats.wait_share = 0.25;
  planted.expect(Bottleneck::kBuffer, "prefetch");
}

TEST(Planted, SmallBuffer) {
  Planted fixed(kGenerated.prefetch(2), "prefetch");
  fixed.facts().usage = {.starved = 9, .held = 5};
  fixed.expect(Bottleneck::kBuffer, "AUTOTUNE");
  Planted tuned(kGenerated.prefetch(), "prefetch");
  tuned.facts().usage = {.starved = 9, .over_budget = 5};
  tuned.expect(Bottleneck::kBuffer, "memory_budget");
}

// These two read the real instruments. Each waits for its verdict, which on a busy machine may come
// late.

TEST(Measured, SerialMapThatWaits) {
  const auto slow = [](const Element& element) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return element;
  };
  Iterator iterator = kNumbers.map(slow).batch(2).prefetch().iterator();
  EXPECT_TRUE(eventually([&] {
    iterator.next();
    const Stats stats = iterator.stats();
    return stats.bottleneck == Bottleneck::kFewCalls && stats.limiting_stage == 1;
  })) << iterator.explain();
}

TEST(Measured, StuckCall) {
  const FIFOQueue queue(1);
  Iterator iterator = Dataset::from_queue(queue).prefetch().iterator();
  const std::jthread reader([&] { iterator.next(); });
  EXPECT_TRUE(
      eventually([&] { return iterator.stats().advice.find("stuck") != std::string::npos; }));
  iterator.close();
}

// The arithmetic, on made-up surveys.

// Ten seconds on eight cores, in which a loop that could take 1,000 elements a second got 100.
Survey starved_loop() {
  return {.stats = {.elements = 1001, .time = 10, .rate = 100, .wait_share = 0.9, .threads = 8},
          .groups = {{10}},
          .cores = 8,
          .cores_used = 1};
}

// A stage with threads of its own.
void add_stage(Survey& survey, Role role, const Times& times, int calls = 0) {
  StageStats stage{.name = "stage"};
  ThreadGroup group{10};
  if (calls > 0) {
    stage.calls = {calls, true};
    group = {10.0 * calls, survey.facts.size()};
  }
  survey.facts.push_back({role,
                          survey.groups.size(),
                          times,
                          {calls > 0 ? Knobs::Calls::kBlocking : Knobs::Calls::kNone}});
  survey.groups.push_back(group);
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

TEST(Verdict, LeavesOutTheLoopsPauses) {
  Survey survey = starved_loop();
  survey.paused = 6;
  survey.stats.wait_share = 0.35;
  add_stage(survey, Role::kMap, {.busy = 4, .asleep = 4});
  for (ThreadGroup& group : survey.groups) group.capacity = 4;
  EXPECT_EQ(judge(survey).bottleneck, Bottleneck::kFewCalls);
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
