#include "cuda/train/descriptors.h"

#include "core/errors.h"

namespace headrace::train::cudnn {
namespace {

template <typename Owner>
Owner create(cudnnStatus_t (*function)(typename Owner::pointer*)) {
  typename Owner::pointer handle = nullptr;
  check(function(&handle), "start cuDNN");
  return Owner(handle);
}

PoolingDescriptor describe_pooling(cudnnPoolingMode_t mode, int height, int width) {
  auto pooling = create<PoolingDescriptor>(cudnnCreatePoolingDescriptor);
  check(cudnnSetPooling2dDescriptor(pooling.get(), mode, CUDNN_PROPAGATE_NAN, height, width, 0, 0,
                                    height, width),
        "describe a pooling");
  return pooling;
}

}  // namespace

void check(cudnnStatus_t status, std::string_view action) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  char detail[256] = "";
  cudnnGetLastErrorString(detail, sizeof(detail));
  internal::fail(Code::kUnavailable, "cannot ", action, ": ", cudnnGetErrorString(status), " ",
                 detail);
}

Handle make_handle(cudaStream_t stream) {
  auto handle = create<Handle>(cudnnCreate);
  check(cudnnSetStream(handle.get(), stream), "start cuDNN");
  return handle;
}

// Sizes are given as N, C, H, W whatever the layout.
TensorDescriptor describe(const Dims& dims) {
  auto tensor = create<TensorDescriptor>(cudnnCreateTensorDescriptor);
  check(cudnnSetTensor4dDescriptor(tensor.get(), CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, dims.batch,
                                   dims.channels, dims.height, dims.width),
        "describe a tensor");
  return tensor;
}

TensorDescriptor describe_channels(const TensorDescriptor& tensor) {
  auto channels = create<TensorDescriptor>(cudnnCreateTensorDescriptor);
  check(cudnnDeriveBNTensorDescriptor(channels.get(), tensor.get(), CUDNN_BATCHNORM_SPATIAL),
        "describe batch norm");
  return channels;
}

FilterDescriptor describe_filter(const Convolution& layer, const Dims& input) {
  auto filter = create<FilterDescriptor>(cudnnCreateFilterDescriptor);
  check(cudnnSetFilter4dDescriptor(filter.get(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, layer.filters,
                                   input.channels, layer.height(), layer.size),
        "describe a filter");
  return filter;
}

ConvolutionDescriptor describe(const Convolution& layer) {
  auto convolution = create<ConvolutionDescriptor>(cudnnCreateConvolutionDescriptor);
  check(cudnnSetConvolution2dDescriptor(convolution.get(), layer.height() / 2, layer.size / 2,
                                        layer.stride, layer.stride, 1, 1, CUDNN_CROSS_CORRELATION,
                                        CUDNN_DATA_FLOAT),
        "describe a convolution");
  return convolution;
}

PoolingDescriptor describe(const MaxPool& layer) {
  return describe_pooling(CUDNN_POOLING_MAX_DETERMINISTIC, layer.size, layer.size);
}

PoolingDescriptor describe(const GlobalAveragePool& /*layer*/, const Dims& input) {
  return describe_pooling(CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING, input.height, input.width);
}

PoolingDescriptor describe(const GlobalMaxPool& /*layer*/, const Dims& input) {
  return describe_pooling(CUDNN_POOLING_MAX_DETERMINISTIC, input.height, input.width);
}

ActivationDescriptor describe(const Relu& /*layer*/) {
  auto activation = create<ActivationDescriptor>(cudnnCreateActivationDescriptor);
  check(
      cudnnSetActivationDescriptor(activation.get(), CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0),
      "describe ReLU");
  return activation;
}

}  // namespace headrace::train::cudnn
