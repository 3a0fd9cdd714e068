#include "cuda/tools/train/batch_norm.h"
#include "cuda/tools/train/convolution.h"
#include "cuda/tools/train/gpu.h"

namespace headrace::train {
namespace {

using cudnn::check;
using cudnn::describe;
using cudnn::TensorDescriptor;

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

std::unique_ptr<Kernel> make_library_kernel(Gpu& gpu, const LibraryLayer& layer,
                                            const Dims& input) {
  return make_one_of<cudnn::Convolver, DenseKernel, cudnn::Normalizer, PoolingKernel>(gpu, layer,
                                                                                      input);
}

}  // namespace headrace::train
