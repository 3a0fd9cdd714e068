#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include "core/standardization.h"

namespace headrace::cuda {

// Queues the kernel, and returns the status of the launch. There must be at least one pixel.
cudaError_t launch(const internal::Standardization& job, cudaStream_t stream);

// What one thread of the kernel does. Subtracting first leaves nothing to fuse, so the bits are the
// host's.
__host__ __device__ inline void standardize_pixel(const internal::Standardization& job,
                                                  std::int64_t pixel) {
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

}  // namespace headrace::cuda
