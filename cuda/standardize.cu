#include "cuda/standardize.h"

namespace headrace::cuda {
namespace {

constexpr unsigned kThreads = 256;

// It lets the arrays be indexed where they lie, rather than copied for each thread.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700
#define HEADRACE_IN_PLACE __grid_constant__
#else
#define HEADRACE_IN_PLACE
#endif

__global__ void standardize(const HEADRACE_IN_PLACE internal::Standardization job) {
  const std::int64_t pixel = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (pixel < job.pixels) standardize_pixel(job, pixel);
}

}  // namespace

// Unlike <<<>>>, this call returns its own status, and not one that the thread has left unread.
cudaError_t launch(const internal::Standardization& job, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>((job.pixels + kThreads - 1) / kThreads);
  void* arguments[] = {const_cast<internal::Standardization*>(&job)};
  return cudaLaunchKernel(reinterpret_cast<const void*>(standardize), blocks, kThreads, arguments,
                          0, stream);
}

}  // namespace headrace::cuda
