#include "tests/support/helpers.h"
#include "tools/train/doctor.h"
#include "tools/train/sweep.h"

namespace headrace::testing {
namespace {

using namespace train;
using ::testing::ElementsAre;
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

TEST(Doctor, GivesTheCureForEachMismatch) {
  const Facts sound{.runtime = 13000,
                    .driver = 13010,
                    .cudnn_built = 91900,
                    .cudnn = 91901,
                    .cudnn_runtime = 13000,
                    .nccl = 22809,
                    .gpus = {{"H100", 90, std::size_t{80} << 30}},
                    .cores = 16,
                    .all_cores = 16};
  EXPECT_THAT(diagnose(sound), ElementsAre());
  EXPECT_THAT(as_table(sound), HasSubstr("H100, compute capability 9.0, 80.0 GiB"));
  const auto expect_one = [&](const std::function<void(Facts&)>& spoil, const char* cure) {
    Facts facts = sound;
    spoil(facts);
    EXPECT_THAT(diagnose(facts), ElementsAre(HasSubstr(cure)));
  };
  expect_one([](Facts& facts) { facts = {}; }, "built without CUDA");
  expect_one([](Facts& facts) { facts.driver = 0; }, "no NVIDIA driver");
  expect_one([](Facts& facts) { facts.driver = 12040; },
             "CUDA 12.4, but this program needs 13. Install driver 580");
  expect_one([](Facts& facts) { facts.gpus = {}, facts.hides_gpus = true; },
             "CUDA_VISIBLE_DEVICES");
  expect_one([](Facts& facts) { facts.gpus[0].capability = 70; }, "too old");
  expect_one([](Facts& facts) { facts.cudnn = 90100; }, "9.1.0 is older than the 9.19.0");
  expect_one([](Facts& facts) { facts.cudnn_runtime = 12090; }, "cuDNN is for CUDA 12");
  expect_one([](Facts& facts) { facts.nccl = 0, facts.gpus.push_back(facts.gpus[0]); },
             "Install NCCL");
  expect_one([](Facts& facts) { facts.cores = 8; }, "leaves 8 of the 16");
  expect_one([](Facts& facts) { facts.cores = facts.all_cores = 2; }, "too few");
}

}  // namespace
}  // namespace headrace::testing
