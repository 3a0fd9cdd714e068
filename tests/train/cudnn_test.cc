#include <cmath>
#include <sstream>

#include "cuda/train/descriptors.h"
#include "tests/support/helpers.h"
#include "tests/train/layer_cases.h"
#include "train/trainer.h"

namespace headrace::testing {
namespace {

using namespace train;

class GpuLayer : public ::testing::TestWithParam<LayerCase> {};

TEST_P(GpuLayer, AgreesWithOneDnn) {
  SKIP_WITHOUT_GPU();
  const LayerTrial trial(GetParam());
  for (const Format& format : kFormats) {
    // Convolutions may use TF32, which keeps 10 bits of each factor, as float16 does.
    const bool rounds = format.half || multiplies_matrices(GetParam().layer);
    expect_near(trial.run(*make_backend(Device::best(), {format})),
                trial.run(*make_backend(Device::cpu(), {format})), rounds ? 2e-2F : 1e-4F);
  }
}

INSTANTIATE_TEST_SUITE_P(Layers, GpuLayer, ::testing::ValuesIn(layer_cases()),
                         ::testing::PrintToStringParamName());

// How far four steps on different batches move each weight.
std::vector<float> weight_changes(const Settings& settings, Device device) {
  const ModelRecipe& recipe = find_model(settings.model);
  const Data data = load_data(recipe, settings, false);
  const Model model = recipe.build(data.task);
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(make_backend(device, settings.backend));
  const FeedSettings feeding{std::vector(settings.devices.size(), backends[0].get()), 8};
  Team team(feeding.backends, model,
            {{},
             settings.variable_update,
             settings.nccl && !device.is_cpu() ? make_nccl(backends) : nullptr,
             settings.xla});
  const auto weights = [&] {
    const Variables& group = team.replicas().back().groups().back();
    return backends[0]->read(floats(group.weights), group.sizes.weights);
  };
  const std::vector<float> before = weights();
  const auto feed = training_feed(settings.feed.value_or(FeedKind::kHeadrace), data, feeding);
  for (int step = 0; step < 4; ++step) team.step(feed->next(), 0.01F);
  std::vector<float> changes = weights();
  std::ranges::transform(changes, before, changes.begin(), std::minus());
  return changes;
}

TEST(GpuTrainer, TakesTheSameStepsAsTheCpu) {
  SKIP_WITHOUT_GPU();
  // Rounding moves a few values across a ReLU's 0 or a pooling's maximum.
  const auto expect_alike = [](const Settings& settings) {
    const std::vector<float> cpu = weight_changes(settings, Device::cpu());
    const std::vector<float> gpu = weight_changes(settings, Device::best());
    double size = 0;
    double error = 0;
    for (std::size_t i = 0; i < cpu.size(); ++i) {
      size += cpu[i] * cpu[i];
      error += (gpu[i] - cpu[i]) * (gpu[i] - cpu[i]);
    }
    EXPECT_LT(std::sqrt(error), 0.1 * std::sqrt(size)) << settings.model;
  };
  for (const char* model : {"cnn", "text_cnn", "dcgan", "multimodal"}) {
    expect_alike({.model = model});
    expect_alike({.model = model, .backend = {{true, true}}, .xla = true});
    expect_alike({.model = model, .backend = {.format = {.half = true}, .repeatable = true}});
  }
  expect_alike({.model = "multimodal", .feed = FeedKind::kFeedDict});
  expect_alike({.devices = {Device(), Device()},
                .variable_update = VariableUpdate::kParameterServer,
                .xla = true});
#ifdef HEADRACE_NCCL
  expect_alike({.nccl = true});
#endif
}

TEST(GpuTrainer, OnTwoGpusMatchesTwoReplicasOnOne) {
  SKIP_WITHOUT_GPU();
  if (error_of([] { Device::cuda(1); }) != "no error") GTEST_SKIP() << "there is only one GPU";
  for (const auto update : {VariableUpdate::kReplicated, VariableUpdate::kParameterServer}) {
    const auto loss = [&](int second) {
      std::ostringstream out;
      return train::train({.model = "multimodal",
                           .devices = {Device::cuda(0), Device::cuda(second)},
                           .variable_update = update},
                          out)
          .last_loss;
    };
    EXPECT_NEAR(loss(1), loss(0), 1e-2);
  }
}

// cuDNN's idea of a layer's output, if it has one.
std::optional<Dims> cudnn_output(const Layer& layer, const Dims& input, const Format& format) {
  const cudnn::TensorDescriptor x = cudnn::describe(input, format);
  Dims out{};
  if (const auto* convolution = std::get_if<Convolution>(&layer)) {
    cudnn::check(cudnnGetConvolution2dForwardOutputDim(
                     cudnn::describe(*convolution, format).get(), x.get(),
                     cudnn::describe_filter(*convolution, input, format).get(), &out.batch,
                     &out.channels, &out.height, &out.width),
                 "size a convolution");
  } else if (const auto* pooling = std::get_if<Pooling>(&layer)) {
    cudnn::check(
        cudnnGetPooling2dForwardOutputDim(cudnn::describe(*pooling, input).get(), x.get(),
                                          &out.batch, &out.channels, &out.height, &out.width),
        "size a pooling");
  } else {
    return std::nullopt;
  }
  return out;
}

TEST(CudnnDescriptors, GiveTheShapesOfEveryModelsLayers) {
  const auto is = [](const Dims& dims) {
    return ::testing::Optional(
        ::testing::FieldsAre(dims.batch, dims.height, dims.width, dims.channels));
  };
  int checked = 0;
  for (const char* name : {"cnn", "resnet50", "vgg16", "inception3", "dcgan"}) {
    const ModelRecipe& recipe = find_model(name);
    const Model model = recipe.build({{1, recipe.image_size, recipe.image_size, 3}, 10});
    for (const Graph::Node& node : model.objectives.back().nodes) {
      for (const Format& format : kFormats) {
        if (const auto* transposed = std::get_if<TransposedConvolution>(&node.layer)) {
          EXPECT_THAT(cudnn_output(Convolution{node.input.channels, transposed->window},
                                   node.output, format),
                      is(node.input));
        } else if (const auto output = cudnn_output(node.layer, node.input, format)) {
          EXPECT_THAT(output, is(node.output)) << name;
          ++checked;
        }
      }
    }
  }
  EXPECT_GT(checked, 700);
  EXPECT_ERROR(cudnn::describe(Dims{0, 1, 1, 1}, {}), "cannot describe a tensor");
}

TEST(CudnnDescriptors, LayOutValuesAsTheJobsDo) {
  for (const Format& format : kFormats) {
    const cudnn::TensorDescriptor tensor = cudnn::describe(Dims{2, 3, 4, 5}, format);
    cudnnDataType_t type{};
    int size = 0;
    int strides[4] = {};
    const auto read = [&](const cudnn::TensorDescriptor& descriptor) {
      cudnn::check(cudnnGetTensor4dDescriptor(descriptor.get(), &type, &size, &size, &size, &size,
                                              &strides[0], &strides[1], &strides[2], &strides[3]),
                   "read a descriptor");
    };
    read(tensor);
    const Grid grid{12, 5, format.planar};
    EXPECT_THAT(strides, ::testing::ElementsAre(grid.at(12, 0), grid.at(0, 1), grid.at(4, 0),
                                                grid.at(1, 0)));
    EXPECT_EQ(type, format.half ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT);
    read(cudnn::describe_channels(tensor));
    EXPECT_EQ(type, CUDNN_DATA_FLOAT) << "batch norm's weights are the master ones";
  }
}

}  // namespace
}  // namespace headrace::testing
