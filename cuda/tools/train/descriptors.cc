#include "cuda/tools/train/descriptors.h"

#include "core/errors.h"

namespace headrace::train::cudnn {
namespace {

template <typename Owner>
Owner create(cudnnStatus_t (*function)(typename Owner::pointer*)) {
  typename Owner::pointer handle = nullptr;
  check(function(&handle), "start cuDNN");
  return Owner(handle);
}

cudnnTensorFormat_t layout_of(const Format& format) {
  return format.planar ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC;
}
cudnnDataType_t type_of(const Format& format) {
  return format.half ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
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
TensorDescriptor describe(const Dims& dims, const Format& format) {
  auto tensor = create<TensorDescriptor>(cudnnCreateTensorDescriptor);
  check(cudnnSetTensor4dDescriptor(tensor.get(), layout_of(format), type_of(format), dims.batch,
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

FilterDescriptor describe_filter(const Convolution& layer, const Dims& input,
                                 const Format& format) {
  auto filter = create<FilterDescriptor>(cudnnCreateFilterDescriptor);
  check(cudnnSetFilter4dDescriptor(filter.get(), type_of(format), layout_of(format), layer.filters,
                                   input.channels, layer.window.height, layer.window.width),
        "describe a filter");
  return filter;
}

// Sums are in float32 whatever the tensors hold.
ConvolutionDescriptor describe(const Convolution& layer, const Format& format) {
  const Window& window = layer.window;
  auto convolution = create<ConvolutionDescriptor>(cudnnCreateConvolutionDescriptor);
  check(cudnnSetConvolution2dDescriptor(convolution.get(), window.pad_height, window.pad_width,
                                        window.stride, window.stride, 1, 1, CUDNN_CROSS_CORRELATION,
                                        CUDNN_DATA_FLOAT),
        "describe a convolution");
  check(cudnnSetConvolutionMathType(convolution.get(),
                                    format.half ? CUDNN_TENSOR_OP_MATH : CUDNN_DEFAULT_MATH),
        "describe a convolution");
  return convolution;
}

PoolingDescriptor describe(const Pooling& layer, const Dims& input) {
  const Window window = layer.window.over(input);
  const auto mode = layer.kind == Pooling::Kind::kMax ? CUDNN_POOLING_MAX_DETERMINISTIC
                                                      : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
  auto pooling = create<PoolingDescriptor>(cudnnCreatePoolingDescriptor);
  check(cudnnSetPooling2dDescriptor(pooling.get(), mode, CUDNN_PROPAGATE_NAN, window.height,
                                    window.width, window.pad_height, window.pad_width,
                                    window.stride, window.stride),
        "describe a pooling");
  return pooling;
}

}  // namespace headrace::train::cudnn
