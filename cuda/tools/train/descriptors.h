// cuDNN's descriptions of the layers. Making them needs no GPU, so CPU tests check them.
#pragma once

#include <cudnn.h>

#include <memory>
#include <string_view>

#include "cuda/runtime.h"
#include "tools/train/models/layers.h"

namespace headrace::train::cudnn {

void check(cudnnStatus_t status, std::string_view action);

using Handle = std::unique_ptr<cudnnContext, cuda::Destroy<cudnnDestroy>>;
using TensorDescriptor =
    std::unique_ptr<cudnnTensorStruct, cuda::Destroy<cudnnDestroyTensorDescriptor>>;
using FilterDescriptor =
    std::unique_ptr<cudnnFilterStruct, cuda::Destroy<cudnnDestroyFilterDescriptor>>;
using ConvolutionDescriptor =
    std::unique_ptr<cudnnConvolutionStruct, cuda::Destroy<cudnnDestroyConvolutionDescriptor>>;
using PoolingDescriptor =
    std::unique_ptr<cudnnPoolingStruct, cuda::Destroy<cudnnDestroyPoolingDescriptor>>;

Handle make_handle(cudaStream_t stream);

TensorDescriptor describe(const Dims& dims, const Format& format);

// One value for each channel of `tensor`.
TensorDescriptor describe_channels(const TensorDescriptor& tensor);

FilterDescriptor describe_filter(const Convolution& layer, const Dims& input, const Format& format);
ConvolutionDescriptor describe(const Convolution& layer, const Format& format);
PoolingDescriptor describe(const Pooling& layer, const Dims& input);

}  // namespace headrace::train::cudnn
