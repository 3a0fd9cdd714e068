#include "cuda/train/gpu.h"

#include <algorithm>

#include "core/errors.h"

namespace headrace::train {
namespace {

// A convolution whose best algorithm needs more takes the next best.
constexpr std::size_t kMostWorkspace = std::size_t{1} << 29;

}  // namespace

void check(cublasStatus_t status, std::string_view action) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    internal::fail(Code::kUnavailable, "cannot ", action, ": ", cublasGetStatusString(status));
  }
}

Gpu::Gpu(Device device, const BackendOptions& options)
    : index_(device.index()),
      options_(options),
      workspace_size_(std::min(options.memory_limit / 8, kMostWorkspace)) {
  select();
  stream_ = cuda::make_stream();
  workspace_ = cuda::allocate_device(workspace_size_);
  dnn_ = cudnn::make_handle(stream_.get());
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle), "start cuBLAS");
  blas_.reset(handle);
  // Setting the stream forgets the workspace, so it comes first.
  check(cublasSetStream(handle, stream_.get()), "start cuBLAS");
  check(cublasSetWorkspace(handle, workspace(), workspace_size_), "start cuBLAS");
}

Gpu::~Gpu() {
  cudaSetDevice(index_);
  cudaStreamSynchronize(stream_.get());
}

void Gpu::select() const { cuda::check(cudaSetDevice(index_), "select the GPU"); }

cudaStream_t Gpu::stream() const {
  select();
  return stream_.get();
}

cudnnHandle_t Gpu::dnn() const {
  select();
  return dnn_.get();
}

cublasHandle_t Gpu::blas() const {
  select();
  return blas_.get();
}

// A plain cudaMemset would not be ordered against a non-blocking stream, and cudaFree is not
// promised to wait for one.
Array Gpu::zeros(std::size_t bytes) const {
  cudaStream_t queue = stream();
  bytes = std::max<std::size_t>(bytes, 1);
  const Array memory(cuda::allocate_device(bytes).release(), [index = index_, queue](void* freed) {
    cudaSetDevice(index);
    cudaStreamSynchronize(queue);
    cuda::free_device(freed);
  });
  cuda::check(cudaMemsetAsync(memory.get(), 0, bytes, queue), "clear GPU memory");
  return memory;
}

}  // namespace headrace::train
