#include <array>
#include <optional>

#include "core/errors.h"
#include "cuda/train/gpu.h"

namespace headrace::train {
namespace {

using cudnn::check;
using cudnn::describe;
using cudnn::TensorDescriptor;

// These are floats for float16 tensors too.
constexpr float kOne = 1;
constexpr float kZero = 0;

// One of a convolution's three passes. Each has its own descriptor, which holds its math type.
template <typename Result, auto kWinogradNonfused>
struct ConvolutionPass {
  // Takes the first usable algorithm of those that `rank` lists, best first.
  ConvolutionPass(const Gpu& gpu, const Convolution& layer, auto rank, auto workspace_size,
                  auto first, auto second, auto output)
      : descriptor(describe(layer, gpu.format())) {
    std::array<Result, 16> results{};
    int count = 0;
    check(rank(gpu.dnn(), first, second, descriptor.get(), output, static_cast<int>(results.size()),
               &count, results.data()),
          "list convolution algorithms");
    for (const Result& result : std::span(results).first(count)) {
      if (result.status != CUDNN_STATUS_SUCCESS ||
          (result.determinism != CUDNN_DETERMINISTIC && gpu.options().repeatable) ||
          (result.algo == kWinogradNonfused && !gpu.options().winograd_nonfused)) {
        continue;
      }
      check(cudnnSetConvolutionMathType(descriptor.get(), result.mathType), "choose a convolution");
      std::size_t size = 0;
      if (workspace_size(gpu.dnn(), first, second, descriptor.get(), output, result.algo, &size) ==
              CUDNN_STATUS_SUCCESS &&
          size <= gpu.workspace_size()) {
        algorithm = result.algo;
        return;
      }
    }
    internal::fail(Code::kUnavailable, "cuDNN has no algorithm for a convolution within ",
                   gpu.workspace_size() >> 20, " MiB; lower --batch_size");
  }

  cudnn::ConvolutionDescriptor descriptor;
  decltype(Result::algo) algorithm{};
};

class ConvolutionKernel final : public Kernel {
 public:
  ConvolutionKernel(const Gpu& gpu, const Convolution& layer, const Dims& in)
      : gpu_(gpu),
        layer_(layer),
        x_(describe(in, gpu.format())),
        y_(describe(sizes_of(layer, in).output, gpu.format())),
        filter_(cudnn::describe_filter(layer, in, gpu.format())),
        forward_(gpu, layer, cudnnGetConvolutionForwardAlgorithm_v7,
                 cudnnGetConvolutionForwardWorkspaceSize, x_.get(), filter_.get(), y_.get()),
        to_weights_(gpu, layer, cudnnGetConvolutionBackwardFilterAlgorithm_v7,
                    cudnnGetConvolutionBackwardFilterWorkspaceSize, x_.get(), y_.get(),
                    filter_.get()) {}

  void forward(const Buffers& b, Mode /*mode*/) override {
    check(cudnnConvolutionForward(gpu_.dnn(), &kOne, x_.get(), b.x, filter_.get(), b.weights,
                                  forward_.descriptor.get(), forward_.algorithm, gpu_.workspace(),
                                  gpu_.workspace_size(), &kZero, y_.get(), b.y),
          "run a convolution");
  }

  void backward(const Buffers& b) override {
    if (b.gradients != nullptr) {
      check(cudnnConvolutionBackwardFilter(gpu_.dnn(), &kOne, x_.get(), b.x, y_.get(), b.dy,
                                           to_weights_.descriptor.get(), to_weights_.algorithm,
                                           gpu_.workspace(), gpu_.workspace_size(), &kZero,
                                           filter_.get(), b.gradients),
            "find a convolution's weight gradients");
    }
    if (b.dx == nullptr) return;
    // A first layer never needs this pass, and with few channels cuDNN may have none that fits.
    if (!to_data_) {
      to_data_.emplace(gpu_, layer_, cudnnGetConvolutionBackwardDataAlgorithm_v7,
                       cudnnGetConvolutionBackwardDataWorkspaceSize, filter_.get(), y_.get(),
                       x_.get());
    }
    check(cudnnConvolutionBackwardData(gpu_.dnn(), &kOne, filter_.get(), b.weights, y_.get(), b.dy,
                                       to_data_->descriptor.get(), to_data_->algorithm,
                                       gpu_.workspace(), gpu_.workspace_size(), &kZero, x_.get(),
                                       b.dx),
          "find a convolution's input gradients");
  }

 private:
  const Gpu& gpu_;
  const Convolution layer_;
  TensorDescriptor x_;
  TensorDescriptor y_;
  cudnn::FilterDescriptor filter_;
  ConvolutionPass<cudnnConvolutionFwdAlgoPerf_t, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED>
      forward_;
  std::optional<ConvolutionPass<cudnnConvolutionBwdDataAlgoPerf_t,
                                CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED>>
      to_data_;
  ConvolutionPass<cudnnConvolutionBwdFilterAlgoPerf_t,
                  CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED>
      to_weights_;
};

class BatchNormKernel final : public Kernel {
 public:
  BatchNormKernel(const Gpu& gpu, const BatchNorm& layer, const Dims& in)
      : gpu_(gpu),
        layer_(layer),
        channels_(in.channels),
        x_(describe(in, gpu.format())),
        vector_(cudnn::describe_channels(x_)),
        mean_(gpu.zeros(in.channels * sizeof(float))),
        inverse_deviation_(gpu.zeros(in.channels * sizeof(float))) {}

  void forward(const Buffers& b, Mode mode) override {
    if (mode == Mode::kInference) {
      return check(cudnnBatchNormalizationForwardInference(
                       gpu_.dnn(), CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, x_.get(), b.x, x_.get(),
                       b.y, vector_.get(), b.weights, shifts(b), b.statistics,
                       b.statistics + channels_, layer_.epsilon),
                   "run batch norm");
    }
    // cuDNN's factor is the weight of the new batch.
    check(cudnnBatchNormalizationForwardTraining(
              gpu_.dnn(), CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, x_.get(), b.x, x_.get(), b.y,
              vector_.get(), b.weights, shifts(b), 1 - layer_.momentum, b.statistics,
              b.statistics + channels_, layer_.epsilon, mean_.get(), inverse_deviation_.get()),
          "run batch norm");
  }

  void backward(const Buffers& b) override {
    check(cudnnBatchNormalizationBackward(gpu_.dnn(), CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, &kOne,
                                          &kZero, x_.get(), b.x, x_.get(), b.dy, x_.get(), b.dx,
                                          vector_.get(), b.weights, b.gradients,
                                          static_cast<float*>(b.gradients) + channels_,
                                          layer_.epsilon, mean_.get(), inverse_deviation_.get()),
          "find batch norm's gradients");
  }

 private:
  const float* shifts(const Buffers& b) const {
    return static_cast<const float*>(b.weights) + channels_;
  }

  const Gpu& gpu_;
  BatchNorm layer_;
  int channels_;
  TensorDescriptor x_;
  TensorDescriptor vector_;
  Array mean_;  // Of the last batch.
  Array inverse_deviation_;
};

class PoolingKernel final : public Kernel {
 public:
  PoolingKernel(const Gpu& gpu, const Pooling& layer, const Dims& in)
      : gpu_(gpu),
        descriptor_(describe(layer, in)),
        x_(describe(in, gpu.format())),
        y_(describe(sizes_of(layer, in).output, gpu.format())) {}

  void forward(const Buffers& b, Mode /*mode*/) override {
    check(cudnnPoolingForward(gpu_.dnn(), descriptor_.get(), &kOne, x_.get(), b.x, &kZero, y_.get(),
                              b.y),
          "run a pooling");
  }

  void backward(const Buffers& b) override {
    check(cudnnPoolingBackward(gpu_.dnn(), descriptor_.get(), &kOne, y_.get(), b.y, y_.get(), b.dy,
                               x_.get(), b.x, &kZero, x_.get(), b.dx),
          "find a pooling's gradients");
  }

 private:
  const Gpu& gpu_;
  cudnn::PoolingDescriptor descriptor_;
  TensorDescriptor x_;
  TensorDescriptor y_;
};

// cuBLAS is column-major, so it sees each of our matrices transposed.
class DenseKernel final : public Kernel {
 public:
  DenseKernel(const Gpu& gpu, const Dense& layer, const Dims& in)
      : gpu_(gpu), rows_(in.batch), features_(in.features()), units_(layer.units) {}

  void forward(const Buffers& b, Mode /*mode*/) override {
    multiply(CUBLAS_OP_T, CUBLAS_OP_N, units_, rows_, features_, b.weights, b.x, b.y);
  }

  void backward(const Buffers& b) override {
    if (b.gradients != nullptr)
      multiply(CUBLAS_OP_N, CUBLAS_OP_T, features_, units_, rows_, b.x, b.dy, b.gradients);
    if (b.dx != nullptr)
      multiply(CUBLAS_OP_N, CUBLAS_OP_N, features_, rows_, units_, b.weights, b.dy, b.dx);
  }

 private:
  // c[m, n] = op_a(a)[m, k] * op_b(b)[k, n], for densely packed matrices.
  void multiply(cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const void* a,
                const void* b, void* c) const {
    const cudaDataType type = gpu_.format().half ? CUDA_R_16F : CUDA_R_32F;
    train::check(cublasGemmEx(gpu_.blas(), op_a, op_b, m, n, k, &kOne, a, type,
                              op_a == CUBLAS_OP_N ? m : k, b, type, op_b == CUBLAS_OP_N ? k : n,
                              &kZero, c, type, m, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
                 "multiply matrices");
  }

  const Gpu& gpu_;
  int rows_;
  int features_;
  int units_;
};

}  // namespace

std::unique_ptr<Kernel> make_library_kernel(const Gpu& gpu, const LibraryLayer& layer,
                                            const Dims& input) {
  return make_one_of<ConvolutionKernel, DenseKernel, BatchNormKernel, PoolingKernel>(gpu, layer,
                                                                                     input);
}

}  // namespace headrace::train
