#include "tools/train/models/models.h"

#include <algorithm>

#include "core/errors.h"

namespace headrace::train {
namespace {

using enum Pooling::Kind;

// Thumbnails are centred, so where a feature is matters. In photos it does not, and a dense layer
// over every position would only overfit.
Value cnn(Value x) {
  const bool thumbnails = std::min(x.dims().height, x.dims().width) < 48;
  for (const int filters : thumbnails ? std::vector{16, 32} : std::vector{16, 32, 64})
    x = x >> Convolution{filters} >> BatchNorm{} >> Relu{} >> Pooling{kMax, Window::valid(2, 2)};
  return thumbnails ? x : x >> Pooling{kAverage};
}

// ReLU gives the same after the maximum as before it, and has less to do there.
Model text_cnn(const Task& task) {
  Graph graph;
  const Value features = graph.input("text", task.example, Input::Kind::kTokens) >>
                         Embedding{task.tokens, 128} >> Convolution{256, Window::same(1, 3)} >>
                         Pooling{kMax} >> Relu{};
  graph.minimize(LossKind::kSoftmax, dense(features, task.classes), "label");
  return {{graph}};
}

// Radford, Metz and Chintala, 2015.

constexpr int kDiscriminator = 0;
constexpr int kGenerator = 1;
constexpr Window kHalving{4, 4, 2, 1, 1};
constexpr BatchNorm kShiftOnly{.momentum = 0.9F, .scale = false};

Value generate(Graph& graph, const Dims& image) {
  graph.use_group(kGenerator);
  const Reshape seed{image.height / 4, image.width / 4, 128};
  return graph.input("noise", {1, 1, 1, kNoiseWidth}) >>
         Dense{seed.height * seed.width * seed.channels} >> seed >> kShiftOnly >> Relu{} >>
         TransposedConvolution{64, kHalving} >> kShiftOnly >> Relu{} >>
         TransposedConvolution{image.channels, kHalving} >> Bias{} >> Tanh{};
}

// Real and made-up images come in batches of their own, so batch norm would hide from the
// discriminator any difference between their means.
Model dcgan(const Task& task) {
  const Dims& image = task.example;
  if (image.height % 4 != 0 || image.width % 4 != 0) {
    internal::fail(Code::kInvalidArgument, "dcgan needs sides that divide by 4, not ", image.height,
                   "x", image.width);
  }
  const auto objective = [&](int learner, bool real, float verdict) {
    Graph graph;
    graph.learner = learner;
    Value x = real ? graph.input("image", image) : generate(graph, image);
    graph.use_group(kDiscriminator);
    x = x >> Convolution{64, kHalving} >> Bias{} >> Relu{0.2F} >> Convolution{128, kHalving} >>
        Bias{} >> Relu{0.2F};
    graph.minimize(LossKind::kBinary, dense(x, 1), verdict);
    return graph;
  };
  Graph sampler;
  generate(sampler, image);
  return {{objective(kDiscriminator, true, 1), objective(kDiscriminator, false, 0),
           objective(kGenerator, false, 1)},
          sampler};
}

Model multimodal(const Task& /*task*/) {
  Graph graph;
  std::vector<Value> branches;
  for (const auto& [name, width] : std::span(kTableFields).first(3))
    branches.push_back(dense(graph.input(name, {1, 1, 1, width}), width > 100 ? 128 : 32) >>
                       Relu{});
  const Value shared = dense(concat(branches), 64) >> Relu{};
  const TableField& values = kTableFields[3];
  const TableField& odds = kTableFields[4];
  graph.minimize(LossKind::kSquaredError, dense(shared, values.width), values.name);
  graph.minimize(LossKind::kBinary, dense(shared, odds.width), odds.name);
  return {{graph}};
}

template <Value (*kFeatures)(Value)>
Model classifier(const Task& task) {
  Graph graph;
  const Value features = kFeatures(graph.input("image", task.example));
  graph.minimize(LossKind::kSoftmax, dense(features, task.classes), "label");
  return {{graph}};
}

constexpr Descent kMomentum{Optimizer::kMomentum};

constexpr ModelRecipe kModels[] = {
    {"cnn", classifier<cnn>, Diet::kThumbnails, 64},
    {"text_cnn", text_cnn, Diet::kText},
    {"resnet50", classifier<resnet50>, Diet::kImageNet, 224, kMomentum, 0.001},
    {"vgg16", classifier<vgg16>, Diet::kImageNet, 224, kMomentum, 0.001},
    {"inception3", classifier<inception3>, Diet::kImageNet, 299, kMomentum, 0.001},
    {"dcgan", dcgan, Diet::kUnlabelled, 28, {Optimizer::kAdam, 0.5F}, 0.0002},
    {"multimodal", multimodal, Diet::kTable}};

}  // namespace

Value dense(Value x, int units, float gain) { return x >> Dense{units, gain} >> Bias{}; }

const ModelRecipe& find_model(std::string_view name) {
  std::string names;
  for (const ModelRecipe& model : kModels) {
    if (model.name == name) return model;
    names.append(names.empty() ? "" : ", ").append(model.name);
  }
  internal::fail(Code::kInvalidArgument, "unknown model \"", name, "\"; the models are: ", names);
}

}  // namespace headrace::train
