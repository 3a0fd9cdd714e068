// The kernel that runs image::normalize on a GPU.
#pragma once

#include <cuda_runtime_api.h>

#include "core/memory/standardization.h"

namespace headrace::cuda {

// Queues the kernel, and returns the status of the launch. There must be at least one pixel.
cudaError_t launch(const internal::Standardization& job, cudaStream_t stream);

}  // namespace headrace::cuda
