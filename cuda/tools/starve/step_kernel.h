// The kernel that plays the part of a training step.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace headrace::starve {

// Queues a kernel that folds `count` words into `checksum`, and runs on until `nanoseconds` have
// passed. Returns the status of the launch.
cudaError_t launch_step(const unsigned* words, std::size_t count, unsigned long long nanoseconds,
                        unsigned* checksum, cudaStream_t stream);

}  // namespace headrace::starve
