#include "cuda/tools/train/gpu.h"

#include <algorithm>

#include "core/errors.h"

namespace headrace::train {
namespace {

// Enough for some algorithm of every convolution that the models have.
constexpr std::size_t kFirstWorkspace = std::size_t{1} << 29;

}  // namespace

void check(cublasStatus_t status, std::string_view action) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    internal::fail(Code::kUnavailable, "cannot ", action, ": ", cublasGetStatusString(status));
  }
}

Gpu::Gpu(Device device, const BackendOptions& options)
    : index_(device.index()),
      options_(options),
      workspace_size_(std::min(options.memory_limit / 8, kFirstWorkspace)),
      most_workspace_(workspace_size_) {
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

// The workspace decides which algorithms can run, so in a run that must repeat, it cannot depend on
// what memory happens to be free.
void Gpu::offer_workspace(std::size_t bytes) {
  if (!options_.repeatable) most_workspace_ = workspace_size_ + bytes;
}

bool Gpu::grow_workspace(std::size_t bytes) {
  if (bytes <= workspace_size_) return true;
  if (bytes > most_workspace_) return false;
  cuda::check(cudaStreamSynchronize(stream()), "run on the GPU");
  try {
    workspace_ = cuda::allocate_device(bytes);
  } catch (const Error& error) {
    if (error.code() != Code::kResourceExhausted) throw;
    return false;  // Another program has taken the memory since it was offered.
  }
  workspace_size_ = bytes;
  check(cublasSetWorkspace(blas_.get(), workspace(), workspace_size_), "move cuBLAS's workspace");
  return true;
}

std::optional<Algorithm>& Gpu::algorithm_for(std::string_view pass, const Convolution& layer,
                                             const Dims& input) {
  const Window& window = layer.window;
  return algorithms_[{
      pass,
      {input.batch, input.height, input.width, input.channels, layer.filters, window.height,
       window.width, window.stride, window.pad_height, window.pad_width}}];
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
