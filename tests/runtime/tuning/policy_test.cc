#include "runtime/tuning/policy.h"

#include <gtest/gtest.h>

#include "tests/runtime/tuning/simulated_host.h"

namespace headrace::testing {
namespace {

using namespace internal;

const Schedule kPool{Schedule::Kind::kPool};
const Schedule kBlocking{Schedule::Kind::kBlocking};
const Schedule kSerial{Schedule::Kind::kBlocking, 1};

constexpr Seconds kTimeToTune = 2;

double best_fixed_rate(int cores, const Workload& workload, Schedule schedule) {
  double best = 0;
  const bool serial = schedule.parallelism == 1;
  for (std::int64_t calls = 1; calls <= (serial ? 1 : 256); calls *= 4) {
    schedule.parallelism = calls;
    schedule.depth = 4 * calls + 128;
    SimulatedHost host(cores);
    const SimulatedTrainer& trainer = host.add(workload, schedule);
    host.run(kTimeToTune);
    host.run(10);
    best = std::max(best, trainer.rate);
  }
  return best;
}

TEST(Policy, ComesCloseToTheBestFixedSettingsInTwoSeconds) {
  struct Case {
    const char* name;
    Workload workload;
    Schedule schedule;
    int most_calls;
  };
  const Case cases[] = {
      {"latency", {.sleep = 0.04, .step = 0.004}, kBlocking, 20},
      {"remote", {.sleep = 0.1, .step = 0.02, .batch = 32}, kBlocking, 320},
      {"bursts", {.sleep = 0.001, .step = 0.004, .slow_every = 50, .slow_factor = 100}, kSerial, 1},
      {"compute", {.cpu = 0.01, .step = 0.01, .batch = 3}, kPool, 6},
      {"too few cores", {.cpu = 0.02, .step = 0.001}, kBlocking, 8},
      {"read and decode",
       {.sleep = 0.02, .cpu = 0.01, .step = 0.001, .spread = 0.5},
       kBlocking,
       40},
      {"a disk", {.sleep = 0.02, .step = 0.001, .channels = 6}, kBlocking, 32},
      {"slow elements",
       {.cpu = 0.01, .step = 0.001, .slow_every = 50, .slow_factor = 20},
       kPool,
       8}};
  for (const auto& [name, workload, schedule, most_calls] : cases) {
    SimulatedHost host(8);
    const SimulatedTrainer& trainer = host.add(workload, schedule);
    host.run(kTimeToTune);
    host.run(4);
    EXPECT_GE(trainer.rate, 0.95 * best_fixed_rate(8, workload, schedule)) << name;
    EXPECT_LE(trainer.calls(), most_calls) << name;
  }
}

TEST(Policy, StaysAtTheKneeOfStorageThatIsFull) {
  for (const int channels : {1, 4}) {
    SimulatedHost host(2);
    const SimulatedTrainer& trainer =
        host.add({.sleep = 0.02, .step = 0.002, .channels = channels, .spread = 0.5}, kBlocking);
    host.run(kTimeToTune);
    for (int i = 0; i < 100; ++i) {
      host.run(0.3);
      ASSERT_LE(trainer.calls(), 5 * channels) << i;
    }
  }
}

TEST(Policy, FeedsEightConsumersOnLargeHosts) {
  for (const int cores : {16, 64, 256}) {
    for (const Schedule& schedule : {kPool, kBlocking}) {
      // Together they need three quarters of the host.
      const Workload workload{.cpu = 0.015, .step = 0.02, .batch = cores / 8};
      SimulatedHost host(cores);
      for (int i = 0; i < 8; ++i) host.add(workload, schedule);
      host.run(kTimeToTune);
      host.run(8);
      for (const SimulatedTrainer& trainer : host.trainers()) {
        EXPECT_LE(trainer.wait_share, 0.01) << cores;
        EXPECT_LE(trainer.calls(), cores / 4 + 1) << cores;
        EXPECT_LE(trainer.depth(), 2 * cores) << cores;
      }
    }
  }
}

TEST(Policy, UsesAllOfAHostThatCannotKeepUp) {
  for (const int cores : {16, 256}) {
    const Workload workload{.cpu = 0.04, .step = 0.02, .batch = cores / 8};
    SimulatedHost host(cores);
    for (int i = 0; i < 8; ++i) host.add(workload, kPool);
    host.run(kTimeToTune);
    host.run(2);
    for (const SimulatedTrainer& trainer : host.trainers())
      EXPECT_NEAR(trainer.rate, 25, 1.5) << cores;
  }
}

TEST(Policy, FollowsAChangeOfPaceInEitherDirection) {
  SimulatedHost host(2);
  SimulatedTrainer& trainer = host.add({.sleep = 0.04, .step = 0.04}, kBlocking);
  for (int round = 0; round < 3; ++round) {
    trainer.workload.step = 0.04;
    host.run(100);
    EXPECT_LE(trainer.calls(), 2);
    EXPECT_LE(trainer.depth(), 8);
    trainer.workload.step = 0.001;
    host.run(kTimeToTune);
    host.run(1);
    EXPECT_LE(trainer.wait_share, 0.01);
  }
}

TEST(Policy, GivesMemoryBackWhenBurstsEnd) {
  SimulatedHost host(2);
  SimulatedTrainer& trainer = host.add(
      {.sleep = 0.001, .step = 0.004, .bytes = 4 << 20, .slow_every = 100, .slow_factor = 200},
      kSerial);
  host.run(10);
  EXPECT_GE(trainer.depth(), 50);
  EXPECT_LE(trainer.depth(), 80);
  trainer.workload.slow_factor = 1;
  host.run(3);
  EXPECT_LE(trainer.depth(), 4);
}

TEST(Policy, LearnsToWaitForRareBursts) {
  SimulatedHost host(2);
  const SimulatedTrainer& trainer =
      host.add({.sleep = 0.001, .step = 0.01, .slow_every = 1000, .slow_factor = 500}, kSerial);
  host.run(35);
  host.run(100);
  EXPECT_LE(trainer.wait_share, 0.002);
}

TEST(Policy, StaysShallowWhenDepthWouldNotHelp) {
  for (const Seconds step : {0.001, 0.05}) {
    SimulatedHost host(2);
    const SimulatedTrainer& trainer = host.add({.sleep = 0.01, .step = step}, kSerial);
    host.run(20);
    EXPECT_EQ(trainer.station().settings.extra_depth, 0) << step;
  }
}

TEST(Policy, ObeysTheBudgets) {
  SimulatedHost host(64);
  const SimulatedTrainer& computing =
      host.add({.cpu = 0.02, .step = 0.001}, kBlocking, {3, kInt64Max});
  const SimulatedTrainer& bursty =
      host.add({.sleep = 0.001, .step = 0.004, .slow_every = 200, .slow_factor = 400}, kSerial,
               {3, 20 << 20});
  host.run(10);
  EXPECT_EQ(computing.calls(), 3);
  EXPECT_EQ(bursty.depth(), 20);
}

TEST(Policy, TakesAwayCallsThatOnlyQueueForTheGil) {
  SimulatedHost host(16);
  const SimulatedTrainer& trainer =
      host.add({.cpu = 0.002, .step = 0.001, .holds_gil = true}, kBlocking);
  host.run(4.5);
  EXPECT_EQ(trainer.calls(), 1);
  EXPECT_TRUE(trainer.station().gil_bound);
}

TEST(Policy, DeepensTheBufferWhoseBytesAreCheapest) {
  std::vector<Station> stations(3, Station({}, 2));
  stations[0].slot_bytes = 4 << 20;
  stations[1].slot_bytes = 2 << 20;
  stations[2].slot_bytes = 1 << 20;
  stations[2].knobs.on_device = true;
  for (const Seconds waited : {0.0, 0.0, 0.04}) {
    for (Station& station : stations) {
      station.depth = 2;
      station.usage = {.buffer_time = 0.05, .starved = waited, .held = 0.04 - waited, .taken = 10};
    }
    EXPECT_EQ(tune({0.05, waited, 10}, {2, kInt64Max}, stations), waited > 0);
  }
  EXPECT_EQ(stations[0].settings.extra_depth, 0);
  EXPECT_GT(stations[1].settings.extra_depth, 0);
  EXPECT_EQ(stations[2].settings.extra_depth, 0);
}

}  // namespace
}  // namespace headrace::testing
