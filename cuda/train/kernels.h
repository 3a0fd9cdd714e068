#pragma once

#include <cuda_runtime_api.h>

#include "train/arithmetic.h"

namespace headrace::train {

// Each queues one kernel, and returns the status of the launch.
cudaError_t launch(const CrossEntropy& batch, cudaStream_t stream);
cudaError_t launch(const Update& update, cudaStream_t stream);
cudaError_t launch_forward(const Lookup& batch, cudaStream_t stream);
cudaError_t launch_backward(const Lookup& batch, cudaStream_t stream);

}  // namespace headrace::train
