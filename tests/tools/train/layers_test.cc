#include <cmath>
#include <numeric>

#include "tests/support/helpers.h"
#include "tests/tools/train/layer_cases.h"

namespace headrace::testing {
namespace {

using namespace train;
using ::testing::FloatNear;
using ::testing::Pointwise;

// Compares `gradient` with central differences of `loss` over `values`. The loss is rounded by up
// to about 1e-6, in an order that the instruction set decides, which puts the quotient out by 5e-4.
// The nudge is too small to cross a ReLU's 0 or to change a maximum; see spread_values().
void expect_gradient(std::vector<float>& values, const std::vector<float>& gradient,
                     const std::function<double()>& loss) {
  constexpr float kNudge = 2e-3F;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float original = values[i];
    values[i] = original + kNudge;
    const double above = loss();
    values[i] = original - kNudge;
    const double below = loss();
    values[i] = original;
    ASSERT_NEAR(gradient[i], (above - below) / (2 * kNudge), 2e-3) << "at " << i;
  }
}

class Gradients : public ::testing::TestWithParam<LayerCase> {};

TEST_P(Gradients, MatchFiniteDifferences) {
  for (const bool planar : {false, true}) {
    const auto backend = make_backend(Device::cpu(), {{.planar = planar}});
    LayerTrial trial(GetParam());
    const LayerResults results = trial.run(*backend);
    const auto loss = [&] {
      const std::vector<float> y = trial.run(*backend).y;
      return std::inner_product(y.begin(), y.end(), trial.dy.begin(), 0.0);
    };
    expect_gradient(trial.x, results.dx, loss);
    expect_gradient(trial.weights, results.gradients, loss);
  }
}

// float16 rounds each input and result by up to 5e-4 of its size, and the results are under 10.
TEST_P(Gradients, AreMuchTheSameInFloat16) {
  const LayerTrial trial(GetParam());
  const LayerResults halves = trial.run(*make_backend(Device::cpu(), {{.half = true}}));
  const LayerResults floats = trial.run(*make_backend(Device::cpu()));
  expect_near(halves, floats, 1e-2F);
  EXPECT_NE(halves.y, floats.y);
}

// The added products are zeros, so only the order of the sums may differ.
TEST_P(Gradients, AreTheSameWithPaddedChannels) {
  const LayerTrial trial(GetParam());
  for (const Format& format : kFormats) {
    expect_near(trial.run(*make_backend(Device::cpu(), {.format = format, .pad_channels = true})),
                trial.run(*make_backend(Device::cpu(), {format})), format.half ? 1e-2F : 1e-5F);
  }
}

INSTANTIATE_TEST_SUITE_P(Layers, Gradients, ::testing::ValuesIn(layer_cases()),
                         ::testing::PrintToStringParamName());

// Sums of small whole numbers are exact in any order.
TEST(Convolution, CorrelatesInTheDocumentedLayout) {
  LayerTrial trial({"", Convolution{1}, {1, 1, 2, 2}});
  trial.x = {1, 10, 100, 1000};
  std::iota(trial.weights.begin(), trial.weights.end(), -6.0F);  // The middle row is 0 to 5.
  EXPECT_THAT(trial.run(*make_backend(Device::cpu())).y, ::testing::ElementsAre(5432, 3210));
}

TEST(Embedding, LooksUpRowsAndLeavesThePaddingOut) {
  LayerTrial trial({"", Embedding{4, 2}, {2, 1, 2, 1}});
  trial.x = {2, 0, 1, 2};
  trial.weights = {1, 2, 3, 4, 5, 6, 7, 8};
  trial.dy = {10, 20, 30, 40, 50, 60, 70, 80};
  const LayerResults results = trial.run(*make_backend(Device::best()));
  EXPECT_THAT(results.y, ::testing::ElementsAre(5, 6, 0, 0, 3, 4, 5, 6));
  EXPECT_THAT(results.gradients, ::testing::ElementsAre(0, 0, 50, 60, 80, 100, 0, 0));

  // As a GPU divides the work.
  std::vector<float> gradients(8);
  const LookUpBackward job{6, 4, trial.x.data(), trial.dy.data(), gradients.data(), {2, 2, false}};
  for (int i = 0; i < job.count; ++i) job.run<float>(i);
  EXPECT_EQ(gradients, results.gradients);
}

TEST(BatchNorm, TrainsOnTheBatchAndInfersFromRunningStatistics) {
  LayerTrial trial({"", BatchNorm{.momentum = 0.75F, .epsilon = 0}, {2, 1, 1, 1}});
  trial.x = {3, 7};  // The mean is 5, and the variance 4, or 8 unbiased.
  trial.weights = {2, 10};
  const LayerResults results = trial.run(*make_backend(Device::cpu()));
  EXPECT_THAT(results.y, Pointwise(FloatNear(1e-5F), {8, 12}));
  EXPECT_THAT(results.statistics, Pointwise(FloatNear(1e-5F), {2.0, 2.75}));
  EXPECT_THAT(results.inference_y,
              Pointwise(FloatNear(1e-5F), {10 + 2 / std::sqrt(2.75), 10 + 10 / std::sqrt(2.75)}));
}

TEST(BatchNorm, LearnsNoScaleOrShiftThatIsTurnedOff) {
  const auto gradients = [](const BatchNorm& layer) {
    return LayerTrial({"", layer, {4, 1, 1, 1}}).run(*make_backend(Device::cpu())).gradients;
  };
  const std::vector<float> both = gradients({});
  EXPECT_THAT(both, ::testing::Each(::testing::Ne(0)));
  EXPECT_THAT(gradients({.scale = false}), ::testing::ElementsAre(0, both[1]));
  EXPECT_THAT(gradients({.center = false}), ::testing::ElementsAre(both[0], 0));
}

TEST(Losses, ScoreAndHaveTheRightGradient) {
  const auto check = [](LossKind kind, std::vector<float> outputs,
                        const std::vector<float>& targets, const std::vector<double>& expected) {
    std::vector<float> gradient(outputs.size());
    std::vector<float> scores(4);
    const float scale = 1;
    const auto loss = [&] {
      make_backend(Device::cpu())
          ->run(FindLoss{2, kind, static_cast<int>(outputs.size() / 2), outputs.data(),
                         targets.data(), &scale, gradient.data(), scores.data()});
      return (scores[0] + scores[2]) / 2;
    };
    loss();
    EXPECT_THAT(scores, Pointwise(FloatNear(1e-4F), expected));
    expect_gradient(outputs, std::vector(gradient), loss);
  };
  check(LossKind::kSoftmax, {1, 2, 0.5F, 100, 100, -50}, {0, 0}, {1.4644, 0, std::log(2), 1});
  check(LossKind::kSquaredError, {1, 2, 0, 0}, {0, 0, 1, 0}, {2.5, 0, 0.5, 0});
  check(LossKind::kBinary, {0, 100, -1, -100}, {1, 1, 1, 0},
        {std::log(2) / 2, 0, std::log(1 + std::exp(1)) / 2, 0});
}

TEST(Optimizers, TakeTheTextbookSteps) {
  const auto two_steps = [](Optimizer optimizer) {
    float weight = 1;
    float first = 0;
    float second = 0;
    const float skip = 0;
    const float gradients[] = {4, -2};
    Update{1,    optimizer, 0.1F,    0.9F,          0.1F,   0.001F,
           0.5F, &skip,     &weight, &gradients[0], &first, &second}
        .run<float>(0);
    Update{1,    optimizer, 0.1F,    0.9F,          0.19F,  0.001999F,
           0.5F, &skip,     &weight, &gradients[1], &first, &second}
        .run<float>(0);
    return weight;
  };
  EXPECT_NEAR(two_steps(Optimizer::kSgd), 0.9, 1e-6);
  EXPECT_NEAR(two_steps(Optimizer::kMomentum), 0.72, 1e-6);
  EXPECT_NEAR(two_steps(Optimizer::kAdam),
              0.9 - 0.1 * (0.08 / 0.19) / std::sqrt(0.004996 / 0.001999), 1e-5);
}

}  // namespace
}  // namespace headrace::testing
