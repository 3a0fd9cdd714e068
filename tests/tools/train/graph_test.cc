#include "tests/support/helpers.h"
#include "tests/tools/train/layer_cases.h"
#include "tools/train/models/models.h"

namespace headrace::testing {
namespace {

using namespace train;

// It has every way of joining and sharing values, with smooth layers only. The first group is
// frozen.
Graph tangle() {
  Graph graph;
  graph.learner = 1;
  const Value fixed = graph.input("image", {1, 3, 2, 2}) >> Convolution{2};
  graph.use_group(1);
  const Value x = fixed >> Convolution{2} >> Bias{};
  const Value y = x >> Tanh{} >> Convolution{2} >> BatchNorm{};
  const Value sum = (y + x) + (x + x);
  const Value joined = concat({sum >> Tanh{}, sum >> Convolution{3, {1, 1}}, x, fixed});
  const Value shared = joined >> Reshape{1, 2, 27} >> Bias{} >> Tanh{};
  graph.minimize(LossKind::kSoftmax, dense(shared, 3), "label");
  graph.minimize(LossKind::kBinary, dense(shared, 2), 1.0F);
  return graph;
}

// With no kink in the graph, the only error is the rounding of the loss, of about 1e-6, divided by
// twice the nudge.
TEST(Plan, FindsTheGradientOfAWholeGraph) {
  const Model model{{tangle()}};
  const std::vector<float> images = spread_values(36, 1);
  const std::vector<float> labels = {0, 2, 1};
  const Batch batch{{{"image", images.data()}, {"label", labels.data()}}, 3};
  for (const bool planar : {false, true}) {
    const auto backend = make_backend(Device::cpu(), {{.planar = planar}});
    Replica replica(*backend, model, {}, false);
    Rng rng(0);
    for (const Variables& group : replica.groups()) {
      for (float& weight : std::span(floats(group.weights), group.sizes.weights))
        weight = static_cast<float>(rng.uniform(-0.5, 0.5));
    }
    const auto loss = [&] {
      replica.run(model.objectives[0], batch, Mode::kTraining);
      return replica.take_score(3).mean_loss();
    };
    loss();
    const Variables& frozen = replica.groups()[0];
    EXPECT_THAT(backend->read(floats(frozen.gradients), frozen.sizes.weights), ::testing::Each(0));
    const Variables& learner = replica.groups()[1];
    const std::vector<float> gradients =
        backend->read(floats(learner.gradients), learner.sizes.weights);
    EXPECT_GT(std::ranges::count_if(gradients, [](float value) { return std::abs(value) > 0.01; }),
              200);
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      constexpr float kNudge = 2e-3F;
      float& weight = floats(learner.weights)[i];
      const float original = std::exchange(weight, weight + kNudge);
      const double above = loss();
      weight = original - kNudge;
      ASSERT_NEAR(gradients[i], (above - loss()) / (2 * kNudge), 2e-3) << i;
      weight = original;
    }
  }
}

TEST(Plan, TakesAndGivesNhwcWhateverTheFormat) {
  Graph graph;
  const Value x = graph.input("x", {1, 1, 2, 2});
  concat({x, x >> Relu{}});
  const Model model{{graph}};
  const std::vector<float> values = {1, -2, 3, -4, -5, 6, -7, 8};
  const Batch batch{{{"x", values.data()}}, 2};
  for (const Format& format : kFormats) {
    const auto backend = make_backend(Device::cpu(), {format});
    Replica replica(*backend, model, {}, false);
    const Plan& plan = replica.prepare(model.objectives[0], batch, Mode::kInference);
    plan.run(batch);
    EXPECT_THAT(plan.read_output(),
                ::testing::ElementsAre(1, -2, 1, 0, 3, -4, 3, 0, -5, 6, 0, 6, -7, 8, 0, 8));
  }
}

TEST(Graph, RefusesToJoinDifferentShapes) {
  Graph graph;
  const Value x = graph.input("x", {1, 4, 4, 2});
  EXPECT_ERROR(x + (x >> Convolution{3}), "different shapes");
  EXPECT_ERROR(x >> (Convolution{3, Window::valid(5)}), "too small");
}

}  // namespace
}  // namespace headrace::testing
