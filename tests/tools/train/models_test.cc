#include <sstream>

#include "tests/tools/train/samples.h"
#include "tools/train/trainer.h"

namespace headrace::testing {
namespace {

using namespace train;

TEST(Models, HaveThePublishedNumbersOfParameters) {
  const auto parameters = [](std::string_view name) {
    const ModelRecipe& recipe = find_model(name);
    return recipe.build({{1, recipe.image_size, recipe.image_size, 3}, 1000})
        .groups()
        .front()
        .parameters;
  };
  EXPECT_EQ(parameters("resnet50"), 25'557'032);
  EXPECT_EQ(parameters("vgg16"), 138'357'544);
  EXPECT_EQ(parameters("inception3"), 23'817'352);
}

class ImageNetModel : public ::testing::TestWithParam<std::pair<const char*, int>> {};

TEST_P(ImageNetModel, LearnsABatchByHeart) {
  const auto [name, size] = GetParam();
  std::ostringstream out;
  const Report report = train::train({.model = name,
                                      .devices = {Device::best()},
                                      .num_batches = 16,
                                      .num_warmup_batches = 0,
                                      .batch_size = 8,
                                      .image_size = size,
                                      .num_classes = 10,
                                      .optimizer = Optimizer::kAdam,
                                      .learning_rate = 1e-4},
                                     out);
  EXPECT_LT(report.last_loss, report.first_loss.value() / 2) << out.str();
}

INSTANTIATE_TEST_SUITE_P(Trainer, ImageNetModel,
                         ::testing::Values(std::pair("resnet50", 48), std::pair("vgg16", 32),
                                           std::pair("inception3", 107)),
                         [](const auto& param) { return param.param.first; });

TEST(Trainer, LearnsBothOutputsOfTheMultimodalModel) {
  std::ostringstream out;
  const Report report = train::train(
      {.model = "multimodal", .devices = {Device::best(), Device::best()}, .num_epochs = 6}, out);
  // Guessing scores 1 on the regression, and log 2 on the odds.
  EXPECT_LT(report.test.value().mean_loss(), 0.3) << out.str();
}

TEST(Trainer, TeachesAGeneratorTheLookOfItsData) {
  const TempDir dir;
  write_idx_split(dir, "train", 400);
  const std::string path = dir.path() / "out" / "samples.png";
  std::ostringstream out;
  train::train({.model = "dcgan",
                .data_dir = dir.path(),
                .devices = {Device::best()},
                .num_batches = 400,
                .batch_size = 16,
                .learning_rate = 2e-3,
                .samples_file = path},
               out);
  const Tensor grid =
      applied(image::decode({.channels = 1}), applied(ops::read_file(), Tensor::scalar(path)));
  ASSERT_EQ(grid.shape(), (Shape{64, 64, 1}));
  // In the data, rows 0, 3 and 6 average 100, and the others 50. An untrained generator gives 128.
  double means[2] = {};
  for (int i = 0; i < 64 * 64; ++i) {
    const bool bright = i / 64 % 8 % 3 == 0;
    means[bright ? 1 : 0] += grid.data<std::uint8_t>()[i] / (512.0 * (bright ? 3 : 5));
  }
  EXPECT_NEAR(means[0], 50, 20) << out.str();
  EXPECT_NEAR(means[1], 100, 20) << out.str();
}

}  // namespace
}  // namespace headrace::testing
