#include "python/bindings/gil_watch.h"

#include <gtest/gtest.h>

namespace headrace::python {
namespace {

TEST(GilWatch, NeedsManyCallsAndSomeTime) {
  EXPECT_FALSE(GilWatch().record(5, 4));
  GilWatch watch;
  for (int i = 0; i < 100; ++i) EXPECT_FALSE(watch.record(0.002, 0.0015));
  for (int i = 0; i < 100; ++i) watch.record(0.002, 0.0015);
  EXPECT_TRUE(watch.record(0.002, 0.0015));
}

TEST(GilWatch, AcceptsAGilThatIsOftenFreeAndNoticesAChange) {
  GilWatch watch;
  for (int i = 0; i < 100'000; ++i) ASSERT_FALSE(watch.record(0.01, 0.002));
  for (int i = 0; i < 500; ++i) watch.record(0.01, 0.007);
  EXPECT_TRUE(watch.record(0.01, 0.007));
}

}  // namespace
}  // namespace headrace::python
