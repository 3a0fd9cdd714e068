// What the GPU's backend asks of cuDNN. The program also has the tests of
// train/gpu_trainer_test.cc.
#include <sstream>

#include "tests/cuda/fake_libraries.h"
#include "tests/cuda/fake_runtime.h"
#include "tests/support/helpers.h"
#include "tests/tools/train/layer_cases.h"
#include "tools/train/trainer.h"

namespace headrace::testing {
namespace {

using namespace train;
using ::testing::ElementsAre;
using enum fake::Algorithm;

// Gives each test a new machine, on which work runs only once something waits for it.
class FreshMachine final : public ::testing::EmptyTestEventListener {
  void OnTestStart(const ::testing::TestInfo& /*test*/) override {
    fake::reset(fake::Eager::kNothing, fake::Caller::kAny);
    fake::take_library_use();
  }

  void OnTestEnd(const ::testing::TestInfo& /*test*/) override {
    EXPECT_THAT(fake::finish(), ::testing::IsEmpty());
    EXPECT_EQ(fake::counts().live_handles, 0);
  }
};

[[maybe_unused]] const bool listening = [] {
  ::testing::UnitTest::GetInstance()->listeners().Append(new FreshMachine);
  return true;
}();

// What three steps of the small CNN ask for.
fake::LibraryUse use_by(Settings settings) {
  settings.devices = {Device::cuda(0)};
  settings.num_batches = 3;
  settings.num_warmup_batches = 0;
  settings.batch_size = 2;
  settings.image_size = 8;
  settings.num_classes = 3;
  std::ostringstream out;
  train::train(settings, out);
  return fake::take_library_use();
}

TEST(Convolutions, TakeTheFastestAlgorithmThatMemoryAndFlagsAllow) {
  constexpr std::size_t kLimit = std::size_t{8} << 30;
  EXPECT_THAT(use_by({.xla = true}).algorithms, ElementsAre(kGreedy));
  EXPECT_THAT(use_by({.backend = {.memory_limit = kLimit}}).algorithms,
              ElementsAre(kWinogradNonfused));
  EXPECT_THAT(use_by({.backend = {.memory_limit = kLimit, .winograd_nonfused = false}}).algorithms,
              ElementsAre(kNondeterministic));
}

TEST(Convolutions, OfARunThatIsSavedDependOnNeitherTimingsNorFreeMemory) {
  const TempDir dir;
  const fake::LibraryUse use = use_by({.train_dir = dir.path()});
  EXPECT_THAT(use.algorithms, ElementsAre(kGuessed));
  EXPECT_EQ(use.timings, 0);
}

TEST(Convolutions, OfOneShapeAreTimedOnce) {
  const auto gpu = make_backend(Device::cuda(0));
  for (const int filters : {4, 4, 5, 4})
    LayerTrial({"", Convolution{filters}, {2, 5, 6, 3}}).run(*gpu);
  EXPECT_EQ(fake::take_library_use().timings, 2 * 3) << "two shapes, of three passes each";
}

TEST(Convolutions, DoWithoutAWorkspaceThatAnotherProgramHasTaken) {
  const auto gpu = make_backend(Device::cuda(0));
  gpu->offer_workspace(fake::kGreedyWorkspace);
  const auto kernel = gpu->compile(Convolution{1}, {1, 2, 2, 1});
  const Array memory = gpu->allocate_floats(32);
  fake::fail_device_allocation_once();
  kernel->forward({.x = floats(memory), .y = floats(memory) + 4, .weights = floats(memory) + 8},
                  Mode::kTraining);
  EXPECT_THAT(fake::take_library_use().algorithms, ElementsAre(kWinogradNonfused));
}

TEST(Convolutions, OfImagesGetTheChannelsThatTensorCoresNeed) {
  EXPECT_THAT(use_by({}).input_channels, ElementsAre(4, 16));
  EXPECT_THAT(use_by({.backend = {{.half = true}}}).input_channels, ElementsAre(8, 16));
  EXPECT_THAT(use_by({.backend = {{.planar = true}}}).input_channels, ElementsAre(3, 16));
  LayerTrial({"", Convolution{8, Window::same(7, 7, 2)}, {1, 8, 8, 3}})
      .run(*make_backend(Device::cuda(0), {.format = {.half = true}, .pad_channels = true}));
  EXPECT_THAT(fake::take_library_use().input_channels, ElementsAre(4));
}

TEST(BatchNorms, ArePersistentInNhwcIfTheWorkspaceHasRoom) {
  const auto kinds = [](const BackendOptions& options) {
    const fake::LibraryUse use = use_by({.backend = options});
    return std::pair(use.persistent_batch_norms, use.plain_batch_norms);
  };
  EXPECT_EQ(kinds({{.half = true}}), std::pair(6, 0));
  EXPECT_EQ(kinds({{.half = true, .planar = true}}), std::pair(0, 6));
  EXPECT_EQ(kinds({.memory_limit = 4 << 20}), std::pair(0, 6));
}

TEST(Graphs, AreCapturedAgainOnceTheWorkspaceHasMoved) {
  const auto gpu = make_backend(Device::cuda(0));
  const auto dense = gpu->compile(Dense{1}, {1, 1, 1, 1});
  const Array memory = gpu->allocate_floats(3);
  float* values = floats(memory);
  const auto step = gpu->record([&] {
    dense->forward({.x = values, .y = values + 1, .weights = values + 2}, Mode::kTraining);
  });
  for (int i = 0; i < 3; ++i) step();
  EXPECT_EQ(fake::counts().captures, 1);
  gpu->offer_workspace(fake::kGreedyWorkspace);
  LayerTrial({"", Convolution{1}, {1, 2, 2, 1}}).run(*gpu);
  for (int i = 0; i < 3; ++i) step();
  EXPECT_EQ(fake::counts().captures, 2);
}

}  // namespace
}  // namespace headrace::testing
