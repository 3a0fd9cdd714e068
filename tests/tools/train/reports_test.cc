#include "tests/support/helpers.h"
#include "tools/train/sweep.h"

namespace headrace::testing {
namespace {

using namespace train;
using ::testing::HasSubstr;

TEST(Speed, HasTheMeasuresOfTfCnnBenchmarks) {
  Speed speed;
  for (const double seconds : {1.0, 2.0, 4.0}) speed.add(8, seconds);
  EXPECT_DOUBLE_EQ(speed.mean(), 24.0 / 7);
  EXPECT_NEAR(speed.uncertainty(), 1.44016, 1e-5);
  EXPECT_DOUBLE_EQ(speed.jitter(), 2 * 1.4826);
}

TEST(Sweep, GivesSharesAndKeepsTextAsText) {
  std::vector<Trial> trials = {{"cnn", 8, FeedKind::kSynthetic},
                               {"cnn", 8, FeedKind::kHeadrace},
                               {"cnn", 16, FeedKind::kHeadrace},
                               {"vgg16", 8, FeedKind::kHeadrace, {}, "=<b>\"a\", b"}};
  for (int i = 0; i < 3; ++i) trials[i].report.speed.add(100 - 2 * i, 1);
  EXPECT_THAT(as_csv(trials),
              ::testing::EndsWith("\ncnn,8,synthetic,100.00,0.00,0.00,100.0,0.0,\n"
                                  "cnn,8,headrace,98.00,0.00,0.00,98.0,0.0,\n"
                                  "cnn,16,headrace,96.00,0.00,0.00,,0.0,\n"
                                  "vgg16,8,headrace,,,,,,\"failed: =<b>\"\"a\"\", b\"\n"));
  const std::string page = as_html(trials, "<b>");
  EXPECT_THAT(page, ::testing::AllOf(HasSubstr("<h2>vgg16</h2>"), HasSubstr("width=\"98.0%\""),
                                     ::testing::Not(HasSubstr("<b>"))));
}

}  // namespace
}  // namespace headrace::testing
