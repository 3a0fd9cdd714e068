#include <cmath>
#include <numeric>

#include "tests/support/helpers.h"
#include "tests/train/layer_cases.h"

namespace headrace::testing {
namespace {

using namespace train;
using ::testing::FloatNear;
using ::testing::Pointwise;

// Compares `gradient` with central differences of `loss` over `values`.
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
  const auto backend = make_backend(Device::cpu());
  LayerTrial trial(GetParam());
  const LayerResults results = trial.run(*backend);
  const auto loss = [&] {
    const std::vector<float> y = trial.run(*backend).y;
    return std::inner_product(y.begin(), y.end(), trial.dy.begin(), 0.0);
  };
  expect_gradient(trial.x, results.dx, loss);
  expect_gradient(trial.weights, results.gradients, loss);
}

INSTANTIATE_TEST_SUITE_P(Layers, Gradients, ::testing::ValuesIn(layer_cases()),
                         ::testing::PrintToStringParamName());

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
  const Lookup batch{3, trial.x.data(), 4, 2, nullptr, nullptr, trial.dy.data(), gradients.data()};
  for (int i = 0; i < 6; ++i) add_to_rows(batch, i);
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

TEST(CrossEntropy, ScoresAndHasTheRightGradient) {
  std::vector<float> logits = {1, 2, 0.5F, 100, 100, -50};
  const Ints labels = {0, 0};
  std::vector<float> gradient(6);
  std::vector<float> scores(4);
  const auto loss = [&] {
    make_backend(Device::cpu())
        ->run(CrossEntropy{logits.data(), labels.data(), 2, 3, gradient.data(), scores.data()});
    return (scores[0] + scores[2]) / 2;
  };
  loss();
  EXPECT_THAT(scores, Pointwise(FloatNear(1e-4F), {1.4644, 0.0, std::log(2), 1.0}));
  expect_gradient(logits, std::vector(gradient), loss);
}

TEST(Optimizers, TakeTheTextbookSteps) {
  const auto two_steps = [](Optimizer optimizer) {
    float weight = 1;
    float first = 0;
    float second = 0;
    const float gradients[] = {2, -1};
    update_weight({optimizer, 0.1F, 0.1F, 0.001F, 1, &weight, &gradients[0], &first, &second}, 0);
    update_weight({optimizer, 0.1F, 0.19F, 0.001999F, 1, &weight, &gradients[1], &first, &second},
                  0);
    return weight;
  };
  EXPECT_NEAR(two_steps(Optimizer::kSgd), 0.9, 1e-6);
  EXPECT_NEAR(two_steps(Optimizer::kMomentum), 0.72, 1e-6);
  EXPECT_NEAR(two_steps(Optimizer::kAdam),
              0.9 - 0.1 * (0.08 / 0.19) / std::sqrt(0.004996 / 0.001999), 1e-5);
}

}  // namespace
}  // namespace headrace::testing
