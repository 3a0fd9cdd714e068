#include "cuda/tools/train/descriptors.h"

#include "tests/support/helpers.h"
#include "tests/tools/train/layer_cases.h"
#include "tools/train/models/models.h"

namespace headrace::testing {
namespace {

using namespace train;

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
