#include "cuda/train/descriptors.h"
#include "tests/support/helpers.h"
#include "tests/train/layer_cases.h"
#include "train/models.h"

namespace headrace::testing {
namespace {

using namespace train;
using ::testing::FloatNear;
using ::testing::Pointwise;

class GpuLayer : public ::testing::TestWithParam<LayerCase> {};

TEST_P(GpuLayer, AgreesWithOneDnn) {
  SKIP_WITHOUT_GPU();
  const LayerTrial trial(GetParam());
  const LayerResults cpu = trial.run(*make_backend(Device::cpu()));
  const LayerResults gpu = trial.run(*make_backend(Device::best()));
  // Convolutions may use TF32, which keeps 10 bits of each factor.
  const auto near =
      FloatNear(std::holds_alternative<Convolution>(GetParam().layer) ? 1e-2F : 1e-4F);
  EXPECT_THAT(gpu.y, Pointwise(near, cpu.y));
  EXPECT_THAT(gpu.dx, Pointwise(near, cpu.dx));
  EXPECT_THAT(gpu.gradients, Pointwise(near, cpu.gradients));
  EXPECT_THAT(gpu.statistics, Pointwise(near, cpu.statistics));
  EXPECT_THAT(gpu.inference_y, Pointwise(near, cpu.inference_y));
}

INSTANTIATE_TEST_SUITE_P(Layers, GpuLayer, ::testing::ValuesIn(layer_cases()),
                         ::testing::PrintToStringParamName());

// Four steps on one batch of four examples, in three classes.
void expect_the_same_steps(std::string_view model, const Task& task,
                           const std::vector<float>& inputs) {
  const auto losses = [&](Device device, Optimizer optimizer) {
    const auto backend = make_backend(device);
    Network network(*backend, find_model(model).build(task), task.example, 0);
    const Dataset batches = Dataset::from_tensors(Element::tuple({inputs, Ints{0, 1, 2, 1}}));
    std::vector<float> result;
    for (const Element& batch :
         batches.repeat(4).to_device(device, {.stream = backend->stream()})) {
      const Score score = network.train(
          {batch[0].data<float>(), batch[1].data<std::int64_t>(), 4, task.example.width}, optimizer,
          1e-3F);
      result.push_back(static_cast<float>(score.mean_loss()));
    }
    return result;
  };
  for (const Optimizer optimizer : {Optimizer::kAdam, Optimizer::kMomentum, Optimizer::kSgd}) {
    EXPECT_THAT(losses(Device::best(), optimizer),
                Pointwise(FloatNear(1e-2F), losses(Device::cpu(), optimizer)));
  }
}

TEST(GpuNetwork, TakesTheSameStepsAsOnTheCpu) {
  SKIP_WITHOUT_GPU();
  const Dims photos{4, 48, 48, 3};
  expect_the_same_steps("cnn", {photos, 3}, spread_values(photos.count(), 1));
  expect_the_same_steps("text_cnn", {{4, 1, 4, 1}, 3, 200},
                        {1, 65, 3, 0, 4, 1, 0, 0, 199, 7, 8, 9, 129, 0, 0, 0});
}

TEST(CudnnDescriptors, GiveTheShapesThatTheLayersDo) {
  for (const auto& [name, layer, input] : layer_cases()) {
    const cudnn::TensorDescriptor x = cudnn::describe(input);
    Dims out = input;
    const auto pool = [&](const cudnn::PoolingDescriptor& pooling) {
      return cudnnGetPooling2dForwardOutputDim(pooling.get(), x.get(), &out.batch, &out.channels,
                                               &out.height, &out.width);
    };
    if (const auto* convolution = std::get_if<Convolution>(&layer)) {
      cudnn::check(
          cudnnGetConvolution2dForwardOutputDim(cudnn::describe(*convolution).get(), x.get(),
                                                cudnn::describe_filter(*convolution, input).get(),
                                                &out.batch, &out.channels, &out.height, &out.width),
          name);
    } else if (const auto* max_pool = std::get_if<MaxPool>(&layer)) {
      cudnn::check(pool(cudnn::describe(*max_pool)), name);
    } else if (std::holds_alternative<GlobalAveragePool>(layer)) {
      cudnn::check(pool(cudnn::describe(GlobalAveragePool{}, input)), name);
    } else if (std::holds_alternative<GlobalMaxPool>(layer)) {
      cudnn::check(pool(cudnn::describe(GlobalMaxPool{}, input)), name);
    } else {
      continue;
    }
    const Dims expected = sizes_of(layer, input).output;
    EXPECT_THAT(out, ::testing::FieldsAre(expected.batch, expected.height, expected.width,
                                          expected.channels))
        << name;
  }
  EXPECT_ERROR(cudnn::describe(Dims{0, 1, 1, 1}), "cannot describe a tensor");
}

}  // namespace
}  // namespace headrace::testing
