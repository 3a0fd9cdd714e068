// What the parts of the trainer's GPU backend share.
#pragma once

#include <cublas_v2.h>

#include <array>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "cuda/tools/train/descriptors.h"
#include "tools/train/backend/backend.h"

namespace headrace::train {

// The factors that cuDNN and cuBLAS scale by. They are floats for float16 tensors too.
inline constexpr float kOne = 1;
inline constexpr float kZero = 0;

// One of cuDNN's ways to run one pass of a convolution.
struct Algorithm {
  int id;
  cudnnMathType_t math;
  std::size_t workspace;
};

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

  // The memory that the libraries' calls take turns with. It moves when it grows, and a CUDA graph
  // that holds the old address must then be captured again.
  void* workspace() const { return workspace_.get(); }
  std::size_t workspace_size() const { return workspace_size_; }

  // Lets the workspace grow by `bytes` from its present size.
  void offer_workspace(std::size_t bytes);

  // Makes the workspace at least `bytes` long if it may, and returns whether it is. Growing waits
  // for the GPU.
  bool grow_workspace(std::size_t bytes);

  // Where the choice for a pass is kept, so that layers of one shape are timed only once. `pass` is
  // any name for it that outlives this object.
  std::optional<Algorithm>& algorithm_for(std::string_view pass, const Convolution& layer,
                                          const Dims& input);

 private:
  void select() const;

  int index_;
  BackendOptions options_;
  std::size_t workspace_size_;
  std::size_t most_workspace_;
  cuda::OwnedStream stream_;
  cuda::DeviceMemory workspace_;
  cudnn::Handle dnn_;
  std::unique_ptr<cublasContext, cuda::Destroy<cublasDestroy_v2>> blas_;
  std::map<std::pair<std::string_view, std::array<int, 10>>, std::optional<Algorithm>> algorithms_;
};

void check(cublasStatus_t status, std::string_view action);

// cuDNN's or cuBLAS's kernel for the layer.
std::unique_ptr<Kernel> make_library_kernel(Gpu& gpu, const LibraryLayer& layer, const Dims& input);

}  // namespace headrace::train
