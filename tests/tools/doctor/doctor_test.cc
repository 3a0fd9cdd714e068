#include "tools/doctor/doctor.h"

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using namespace doctor;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Doctor, GivesTheCureForEachMismatch) {
  const Facts sound{.runtime = 13000,
                    .driver = 13010,
                    .cudnn_built = 91900,
                    .cudnn = 91901,
                    .cudnn_runtime = 13000,
                    .nccl = 22809,
                    .gpus = {{"H100", 90, std::size_t{80} << 30}},
                    .cores = 16,
                    .all_cores = 16,
                    .has_trainer = true};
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
  expect_one(
      [](Facts& facts) {
        facts.gpus = {};
        facts.hides_gpus = true;
      },
      "CUDA_VISIBLE_DEVICES");
  expect_one([](Facts& facts) { facts.gpus[0].capability = 70; }, "too old");
  expect_one([](Facts& facts) { facts.cudnn = 90100; }, "9.1.0 is older than the 9.19.0");
  expect_one([](Facts& facts) { facts.cudnn_runtime = 12090; }, "cuDNN is for CUDA 12");
  expect_one(
      [](Facts& facts) {
        facts.nccl = 0;
        facts.gpus.push_back(facts.gpus[0]);
      },
      "Install NCCL");
  expect_one([](Facts& facts) { facts.cores = 8; }, "leaves 8 of the 16");
  expect_one([](Facts& facts) { facts.cores = facts.all_cores = 2; }, "too few");
}

TEST(Doctor, AsksForTheTrainersLibrariesOnlyWhereThereIsATrainer) {
  const Facts::Gpu gpu{"H100", 90, std::size_t{80} << 30};
  Facts facts{.runtime = 12080, .driver = 13000, .gpus = {gpu, gpu}, .cores = 16, .all_cores = 16};
  EXPECT_THAT(diagnose(facts), ElementsAre());
  EXPECT_THAT(as_table(facts), ::testing::Not(HasSubstr("cuDNN")));
  facts.has_trainer = true;
  EXPECT_THAT(diagnose(facts), ElementsAre(HasSubstr("cuDNN"), HasSubstr("NCCL")));
}

}  // namespace
}  // namespace headrace::testing
