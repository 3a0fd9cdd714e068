#include "runtime/tuner.h"

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using namespace std::chrono_literals;
using internal::Schedule;
using internal::Tuner;

Tuner slow_prefetch() {
  Tuner tuner(Schedule::ahead(kAutotune), 2);
  tuner.pulled(5ms, 0);
  return tuner;
}

TEST(Tuner, StaysShallowWhenDepthWouldNotHelp) {
  Tuner tuner = slow_prefetch();
  for (int i = 0; i < 1000; ++i) tuner.took(true, 0);  // A faster reader.
  for (int i = 0; i < 1000; ++i) {                     // A slower one.
    tuner.idled(1ms, 30ms);
    tuner.took(false, 1);
  }
  EXPECT_EQ(tuner.depth(), 2);
}

TEST(Tuner, DeepensForBurstsAndThenShrinks) {
  Tuner tuner = slow_prefetch();
  for (int burst = 0; burst < 4; ++burst) {
    tuner.idled(1ms, 30ms);
    tuner.took(true, 0);
  }
  EXPECT_EQ(tuner.depth(), 32);
  for (int i = 0; i < 10'000; ++i) tuner.took(false, tuner.depth() - 1);
  EXPECT_EQ(tuner.depth(), 2);
}

TEST(Tuner, IgnoresAFasterReaderThatPausesNowAndThen) {
  Tuner tuner = slow_prefetch();
  for (int i = 0; i < 1000; ++i) {
    tuner.idled(100ms, 2ms);
    tuner.took(true, 0);
  }
  EXPECT_EQ(tuner.depth(), 2);
}

TEST(Tuner, KeepsWhatTheUserFixed) {
  Tuner tuner({Schedule::Kind::kBlocking, 3, 5}, 2);
  tuner.filled(10ms, 1);
  tuner.wanted_more_calls();
  tuner.idled(1ms, 30ms);
  tuner.took(true, 0);
  EXPECT_EQ(tuner.depth(), 5);
  EXPECT_EQ(tuner.parallelism(), 3);
}

TEST(Tuner, SizesTasksByTheirCost) {
  Tuner tuner({Schedule::Kind::kPool}, 4);
  EXPECT_EQ(tuner.grain(), 1);
  tuner.filled(50us, 10);
  EXPECT_EQ(tuner.grain(), 20);
  EXPECT_GT(tuner.depth(), 4 * 20);
  EXPECT_FALSE(tuner.fills_are_trivial());
  for (int i = 0; i < 50; ++i) tuner.filled(1us, 10);
  EXPECT_TRUE(tuner.fills_are_trivial());
}

TEST(Tuner, RaisesBlockingCallsPastTheCores) {
  Tuner tuner({Schedule::Kind::kBlocking}, 2);
  tuner.filled(20ms, 1);
  for (int i = 0; i < 1000; ++i) tuner.wanted_more_calls();
  EXPECT_EQ(tuner.parallelism(), Tuner::kMaxBlockingCalls);
  EXPECT_GT(tuner.depth(), Tuner::kMaxBlockingCalls);
}

}  // namespace
}  // namespace headrace::testing
