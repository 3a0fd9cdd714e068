#include "python/gil_watch.h"

#include <gtest/gtest.h>

namespace headrace::python {
namespace {

using namespace std::chrono_literals;

TEST(GilWatch, SamplesNowAndThen) {
  GilWatch watch;
  const GilWatch::Time start{1h};
  EXPECT_TRUE(watch.sample_due(start));
  EXPECT_FALSE(watch.sample_due(start + 9ms));
  EXPECT_TRUE(watch.sample_due(start + 10ms));
}

TEST(GilWatch, SuspectsAtOnceButNeedsManySamplesToBeCertain) {
  GilWatch watch;
  EXPECT_FALSE(watch.suspected());
  watch.record(true);
  EXPECT_TRUE(watch.suspected());
  EXPECT_FALSE(watch.certain());
  for (int i = 0; i < 11; ++i) watch.record(i != 3);
  EXPECT_TRUE(watch.certain());
}

TEST(GilWatch, AcceptsAGilThatIsOftenFreeAndNoticesAChange) {
  GilWatch watch;
  for (int i = 0; i < 10'000; ++i) {
    watch.record(i % 3 != 0);
    EXPECT_FALSE(watch.certain());
  }
  for (int i = 0; i < 500; ++i) watch.record(true);
  EXPECT_TRUE(watch.certain());
}

}  // namespace
}  // namespace headrace::python
