#pragma once

#include <cublas_v2.h>

#include "cuda/train/descriptors.h"
#include "train/backend.h"

namespace headrace::train {

// What the kernels on one GPU share. Asking for a handle makes that GPU the thread's current one.
class Gpu {
 public:
  Gpu(Device device, const BackendOptions& options);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  const BackendOptions& options() const { return options_; }
  const Format& format() const { return options_.format; }

  cudaStream_t stream() const;
  cudnnHandle_t dnn() const;
  cublasHandle_t blas() const;

  Array zeros(std::size_t bytes) const;

  // It never moves, since CUDA graphs hold its address.
  void* workspace() const { return workspace_.get(); }
  std::size_t workspace_size() const { return workspace_size_; }

 private:
  void select() const;

  int index_;
  BackendOptions options_;
  std::size_t workspace_size_;
  cuda::OwnedStream stream_;
  cuda::DeviceMemory workspace_;
  cudnn::Handle dnn_;
  std::unique_ptr<cublasContext, cuda::Destroy<cublasDestroy_v2>> blas_;
};

void check(cublasStatus_t status, std::string_view action);

// cuDNN's or cuBLAS's kernel for the layer.
std::unique_ptr<Kernel> make_library_kernel(const Gpu& gpu, const LibraryLayer& layer,
                                            const Dims& input);

}  // namespace headrace::train
