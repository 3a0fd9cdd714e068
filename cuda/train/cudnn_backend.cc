#include "cuda/train/cudnn_backend.h"

#include <cublas_v2.h>

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "cuda/train/descriptors.h"
#include "cuda/train/kernels.h"

namespace headrace::train {
namespace {

using cuda::check;
using cudnn::check;
using cudnn::describe;
using cudnn::TensorDescriptor;

constexpr float kOne = 1;
constexpr float kZero = 0;
constexpr std::size_t kMaxWorkspace = std::size_t{1} << 30;

void check(cublasStatus_t status, std::string_view action) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    internal::fail(Code::kUnavailable, "cannot ", action, ": ", cublasGetStatusString(status));
  }
}

// What the kernels share.
struct Gpu {
  Gpu() : stream(cuda::make_stream()), dnn(cudnn::make_handle(stream.get())) {
    cublasHandle_t handle = nullptr;
    check(cublasCreate(&handle), "start cuBLAS");
    blas.reset(handle);
    check(cublasSetStream(handle, stream.get()), "start cuBLAS");
  }

  // A plain cudaMemset would not be ordered against a non-blocking stream.
  Array zeros(std::size_t count) const {
    const std::size_t size = std::max<std::size_t>(count, 1) * sizeof(float);
    const std::shared_ptr<void> memory = cuda::allocate_device(size);
    check(cudaMemsetAsync(memory.get(), 0, size, stream.get()), "clear GPU memory");
    return {memory, static_cast<float*>(memory.get())};
  }

  void copy(void* target, const void* source, std::size_t size, cudaMemcpyKind kind) const {
    check(cudaMemcpyAsync(target, source, size, kind, stream.get()), "copy to or from the GPU");
    check(cudaStreamSynchronize(stream.get()), "run on the GPU");
  }

  void reserve_workspace(std::size_t size) {
    if (size <= workspace_size) return;
    check(cudaStreamSynchronize(stream.get()), "run on the GPU");
    workspace = cuda::allocate_device(size);
    workspace_size = size;
  }

  cuda::OwnedStream stream;
  cudnn::Handle dnn;
  std::unique_ptr<cublasContext, cuda::Destroy<cublasDestroy_v2>> blas;
  cuda::DeviceMemory workspace;
  std::size_t workspace_size = 0;
};

class EmbeddingKernel final : public Kernel {
 public:
  EmbeddingKernel(Gpu& gpu, const Embedding& layer, const Dims& in)
      : gpu_(gpu), layer_(layer), in_(in) {}

  void forward(const Buffers& b, Mode /*mode*/) override {
    check(launch_forward(lookup(b), gpu_.stream.get()), "look up tokens");
  }

  void backward(const Buffers& b) override {
    const std::size_t size = sizes_of(layer_, in_).weights * sizeof(float);
    check(cudaMemsetAsync(b.gradients, 0, size, gpu_.stream.get()), "clear GPU memory");
    check(launch_backward(lookup(b), gpu_.stream.get()), "find an embedding's gradients");
  }

 private:
  Lookup lookup(const Buffers& b) const {
    constexpr int kLanes = 256;
    return {kLanes, b.x, in_.count(), layer_.channels, b.weights, b.y, b.dy, b.gradients};
  }

  Gpu& gpu_;
  Embedding layer_;
  Dims in_;
};

// One of a convolution's three passes. Each has its own descriptor, which holds its math type.
template <typename Result>
struct ConvolutionPass {
  // Takes the first usable algorithm of those that `rank` lists, best first.
  ConvolutionPass(Gpu& gpu, const Convolution& layer, auto rank, auto workspace_size, auto first,
                  auto second, auto output)
      : descriptor(describe(layer)) {
    std::array<Result, 16> results{};
    int count = 0;
    check(rank(gpu.dnn.get(), first, second, descriptor.get(), output,
               static_cast<int>(results.size()), &count, results.data()),
          "list convolution algorithms");
    for (const Result& result : std::span(results).first(count)) {
      if (result.status != CUDNN_STATUS_SUCCESS) continue;
      check(cudnnSetConvolutionMathType(descriptor.get(), result.mathType), "choose a convolution");
      std::size_t size = 0;
      if (workspace_size(gpu.dnn.get(), first, second, descriptor.get(), output, result.algo,
                         &size) != CUDNN_STATUS_SUCCESS ||
          size > kMaxWorkspace) {
        continue;
      }
      gpu.reserve_workspace(size);
      algorithm = result.algo;
      return;
    }
    internal::fail(Code::kUnavailable, "cuDNN has no algorithm for a convolution");
  }

  cudnn::ConvolutionDescriptor descriptor;
  decltype(Result::algo) algorithm{};
};

class ConvolutionKernel final : public Kernel {
 public:
  ConvolutionKernel(Gpu& gpu, const Convolution& layer, const Dims& in)
      : gpu_(gpu),
        x_(describe(in)),
        y_(describe(sizes_of(layer, in).output)),
        filter_(cudnn::describe_filter(layer, in)),
        forward_(gpu, layer, cudnnGetConvolutionForwardAlgorithm_v7,
                 cudnnGetConvolutionForwardWorkspaceSize, x_.get(), filter_.get(), y_.get()),
        to_data_(gpu, layer, cudnnGetConvolutionBackwardDataAlgorithm_v7,
                 cudnnGetConvolutionBackwardDataWorkspaceSize, filter_.get(), y_.get(), x_.get()),
        to_weights_(gpu, layer, cudnnGetConvolutionBackwardFilterAlgorithm_v7,
                    cudnnGetConvolutionBackwardFilterWorkspaceSize, x_.get(), y_.get(),
                    filter_.get()) {}

  void forward(const Buffers& b, Mode /*mode*/) override {
    check(cudnnConvolutionForward(gpu_.dnn.get(), &kOne, x_.get(), b.x, filter_.get(), b.weights,
                                  forward_.descriptor.get(), forward_.algorithm,
                                  gpu_.workspace.get(), gpu_.workspace_size, &kZero, y_.get(), b.y),
          "run a convolution");
  }

  void backward(const Buffers& b) override {
    check(cudnnConvolutionBackwardFilter(gpu_.dnn.get(), &kOne, x_.get(), b.x, y_.get(), b.dy,
                                         to_weights_.descriptor.get(), to_weights_.algorithm,
                                         gpu_.workspace.get(), gpu_.workspace_size, &kZero,
                                         filter_.get(), b.gradients),
          "find a convolution's weight gradients");
    if (b.dx == nullptr) return;
    check(cudnnConvolutionBackwardData(gpu_.dnn.get(), &kOne, filter_.get(), b.weights, y_.get(),
                                       b.dy, to_data_.descriptor.get(), to_data_.algorithm,
                                       gpu_.workspace.get(), gpu_.workspace_size, &kZero, x_.get(),
                                       b.dx),
          "find a convolution's input gradients");
  }

 private:
  Gpu& gpu_;
  TensorDescriptor x_;
  TensorDescriptor y_;
  cudnn::FilterDescriptor filter_;
  ConvolutionPass<cudnnConvolutionFwdAlgoPerf_t> forward_;
  ConvolutionPass<cudnnConvolutionBwdDataAlgoPerf_t> to_data_;
  ConvolutionPass<cudnnConvolutionBwdFilterAlgoPerf_t> to_weights_;
};

class BatchNormKernel final : public Kernel {
 public:
  BatchNormKernel(Gpu& gpu, const BatchNorm& layer, const Dims& in)
      : gpu_(gpu),
        layer_(layer),
        channels_(in.channels),
        x_(describe(in)),
        vector_(cudnn::describe_channels(x_)),
        mean_(gpu.zeros(in.channels)),
        inverse_deviation_(gpu.zeros(in.channels)) {}

  void forward(const Buffers& b, Mode mode) override {
    if (mode == Mode::kInference) {
      return check(cudnnBatchNormalizationForwardInference(
                       gpu_.dnn.get(), CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, x_.get(), b.x,
                       x_.get(), b.y, vector_.get(), b.weights, b.weights + channels_, b.statistics,
                       b.statistics + channels_, layer_.epsilon),
                   "run batch norm");
    }
    // cuDNN's factor is the weight of the new batch.
    check(cudnnBatchNormalizationForwardTraining(
              gpu_.dnn.get(), CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, x_.get(), b.x, x_.get(), b.y,
              vector_.get(), b.weights, b.weights + channels_, 1 - layer_.momentum, b.statistics,
              b.statistics + channels_, layer_.epsilon, mean_.get(), inverse_deviation_.get()),
          "run batch norm");
  }

  void backward(const Buffers& b) override {
    check(cudnnBatchNormalizationBackward(
              gpu_.dnn.get(), CUDNN_BATCHNORM_SPATIAL, &kOne, &kZero, &kOne, &kZero, x_.get(), b.x,
              x_.get(), b.dy, x_.get(), b.dx, vector_.get(), b.weights, b.gradients,
              b.gradients + channels_, layer_.epsilon, mean_.get(), inverse_deviation_.get()),
          "find batch norm's gradients");
  }

 private:
  Gpu& gpu_;
  BatchNorm layer_;
  int channels_;
  TensorDescriptor x_;
  TensorDescriptor vector_;
  Array mean_;  // Of the last batch.
  Array inverse_deviation_;
};

// Activations and pooling take the same arguments.
template <typename Descriptor, auto kForward, auto kBackward>
class WeightlessKernel final : public Kernel {
 public:
  WeightlessKernel(Gpu& gpu, Descriptor descriptor, const Layer& layer, const Dims& in)
      : gpu_(gpu),
        descriptor_(std::move(descriptor)),
        x_(describe(in)),
        y_(describe(sizes_of(layer, in).output)) {}

  void forward(const Buffers& b, Mode /*mode*/) override {
    check(kForward(gpu_.dnn.get(), descriptor_.get(), &kOne, x_.get(), b.x, &kZero, y_.get(), b.y),
          "run ReLU or pooling");
  }

  void backward(const Buffers& b) override {
    check(kBackward(gpu_.dnn.get(), descriptor_.get(), &kOne, y_.get(), b.y, y_.get(), b.dy,
                    x_.get(), b.x, &kZero, x_.get(), b.dx),
          "find the gradients of ReLU or pooling");
  }

 private:
  Gpu& gpu_;
  Descriptor descriptor_;
  TensorDescriptor x_;
  TensorDescriptor y_;
};

using ReluKernel =
    WeightlessKernel<cudnn::ActivationDescriptor, cudnnActivationForward, cudnnActivationBackward>;
using PoolingKernel =
    WeightlessKernel<cudnn::PoolingDescriptor, cudnnPoolingForward, cudnnPoolingBackward>;

// cuBLAS is column-major, so it sees each of our matrices transposed.
class DenseKernel final : public Kernel {
 public:
  DenseKernel(Gpu& gpu, const Dense& layer, const Dims& in)
      : gpu_(gpu),
        rows_(in.batch),
        features_(in.features()),
        units_(layer.units),
        ones_(gpu.zeros(rows_)) {
    const std::vector<float> ones(rows_, 1);
    gpu.copy(ones_.get(), ones.data(), ones.size() * sizeof(float), cudaMemcpyHostToDevice);
  }

  void forward(const Buffers& b, Mode /*mode*/) override {
    multiply(CUBLAS_OP_N, CUBLAS_OP_N, units_, rows_, 1, b.weights + bias(), ones_.get(), kZero,
             b.y);
    multiply(CUBLAS_OP_T, CUBLAS_OP_N, units_, rows_, features_, b.weights, b.x, kOne, b.y);
  }

  void backward(const Buffers& b) override {
    multiply(CUBLAS_OP_N, CUBLAS_OP_T, features_, units_, rows_, b.x, b.dy, kZero, b.gradients);
    multiply(CUBLAS_OP_N, CUBLAS_OP_N, units_, 1, rows_, b.dy, ones_.get(), kZero,
             b.gradients + bias());
    if (b.dx == nullptr) return;
    multiply(CUBLAS_OP_N, CUBLAS_OP_N, features_, rows_, units_, b.weights, b.dy, kZero, b.dx);
  }

 private:
  std::size_t bias() const { return static_cast<std::size_t>(units_) * features_; }

  // c[m, n] = op_a(a)[m, k] * op_b(b)[k, n] + keep * c, for densely packed matrices.
  void multiply(cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, const float* a,
                const float* b, float keep, float* c) const {
    check(cublasSgemm(gpu_.blas.get(), op_a, op_b, m, n, k, &kOne, a, op_a == CUBLAS_OP_N ? m : k,
                      b, op_b == CUBLAS_OP_N ? k : n, &keep, c, m),
          "multiply matrices");
  }

  Gpu& gpu_;
  int rows_;
  int features_;
  int units_;
  Array ones_;
};

class CudnnBackend final : public Backend {
 public:
  explicit CudnnBackend(Device device) : device_(device) {}

  std::string description() const override {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, device_.index()), "identify the GPU");
    return absl::StrCat(device_.name(), " (", properties.name, "), with cuDNN ",
                        cudnnGetVersion() / 10000, ".", cudnnGetVersion() / 100 % 100);
  }
  Device device() const override { return device_; }
  Stream stream() const override { return gpu_.stream.get(); }

  Array allocate(std::size_t count) override { return gpu_.zeros(count); }

  void write(std::span<const float> values, float* target) override {
    gpu_.copy(target, values.data(), values.size_bytes(), cudaMemcpyHostToDevice);
  }

  std::vector<float> read(const float* source, std::size_t count) override {
    std::vector<float> values(count);
    gpu_.copy(values.data(), source, count * sizeof(float), cudaMemcpyDeviceToHost);
    return values;
  }

  std::unique_ptr<Kernel> compile(const Layer& layer, const Dims& input) override {
    return std::visit([&](const auto& kind) { return make(kind, input); }, layer);
  }

  void run(const CrossEntropy& batch) override {
    check(launch(batch, gpu_.stream.get()), "find the loss");
  }
  void run(const Update& update) override {
    check(launch(update, gpu_.stream.get()), "update the weights");
  }

 private:
  std::unique_ptr<Kernel> make(const Embedding& layer, const Dims& in) {
    return std::make_unique<EmbeddingKernel>(gpu_, layer, in);
  }
  std::unique_ptr<Kernel> make(const Convolution& layer, const Dims& in) {
    return std::make_unique<ConvolutionKernel>(gpu_, layer, in);
  }
  std::unique_ptr<Kernel> make(const BatchNorm& layer, const Dims& in) {
    return std::make_unique<BatchNormKernel>(gpu_, layer, in);
  }
  std::unique_ptr<Kernel> make(const Relu& layer, const Dims& in) {
    return std::make_unique<ReluKernel>(gpu_, describe(layer), layer, in);
  }
  std::unique_ptr<Kernel> make(const MaxPool& layer, const Dims& in) {
    return std::make_unique<PoolingKernel>(gpu_, describe(layer), layer, in);
  }
  std::unique_ptr<Kernel> make(const GlobalAveragePool& layer, const Dims& in) {
    return std::make_unique<PoolingKernel>(gpu_, describe(layer, in), layer, in);
  }
  std::unique_ptr<Kernel> make(const GlobalMaxPool& layer, const Dims& in) {
    return std::make_unique<PoolingKernel>(gpu_, describe(layer, in), layer, in);
  }
  std::unique_ptr<Kernel> make(const Dense& layer, const Dims& in) {
    return std::make_unique<DenseKernel>(gpu_, layer, in);
  }

  Device device_;
  Gpu gpu_;
};

}  // namespace

std::unique_ptr<Backend> make_cudnn_backend(Device device) {
  check(cudaSetDevice(device.index()), "select the GPU");
  return std::make_unique<CudnnBackend>(device);
}

}  // namespace headrace::train
