#include "cuda/standardize.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "cuda/launch.h"

namespace headrace::cuda {
namespace {

constexpr unsigned kThreads = 256;

// What one thread of the kernel does. Subtracting first leaves nothing to fuse, so the bits are the
// host's.
__device__ void standardize_pixel(const internal::Standardization& job, std::int64_t pixel) {
  using Result = internal::Standardization::Result;
  const std::int64_t place = job.planar ? pixel % job.pixels_per_image : 0;
  const std::int64_t first = (pixel - place) * job.channels + place;
  for (std::int64_t c = 0; c < job.channels; ++c) {
    const std::int64_t from = pixel * job.channels + c;
    const std::int64_t to = first + c * (job.planar ? job.pixels_per_image : 1);
    const float given = job.from_floats ? static_cast<const float*>(job.in)[from]
                                        : static_cast<const std::uint8_t*>(job.in)[from];
    const std::int64_t i = c % internal::Standardization::kValues;
    const float value = (given - job.mean[i]) * job.scale[i];
    if (job.to == Result::kFloat32) {
      static_cast<float*>(job.out)[to] = value;
    } else if (job.to == Result::kFloat16) {
      static_cast<__half*>(job.out)[to] = __float2half_rn(value);
    } else {
      static_cast<__nv_bfloat16*>(job.out)[to] = __float2bfloat16_rn(value);
    }
  }
}

// It lets the arrays be indexed where they lie, rather than copied for each thread.
#if defined(__CUDACC__) && (!defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 700)
#define HEADRACE_IN_PLACE __grid_constant__
#else
#define HEADRACE_IN_PLACE
#endif

__global__ void standardize(const HEADRACE_IN_PLACE internal::Standardization job) {
  const std::int64_t pixel = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (pixel < job.pixels) standardize_pixel(job, pixel);
}

}  // namespace

cudaError_t launch(const internal::Standardization& job, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>((job.pixels + kThreads - 1) / kThreads);
  return launch_grid(standardize, blocks, kThreads, stream, job);
}

}  // namespace headrace::cuda
