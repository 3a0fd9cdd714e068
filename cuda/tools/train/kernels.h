// Running the trainer's jobs on a GPU.
#pragma once

#include <cuda_runtime_api.h>

#include "tools/train/backend/jobs.h"

namespace headrace::train {

// Queues one kernel, and returns the status of the launch. With `half`, activations are float16.
cudaError_t launch(const Job& job, bool half, cudaStream_t stream);

}  // namespace headrace::train
