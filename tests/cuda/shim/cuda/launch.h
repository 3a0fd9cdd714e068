// Takes the place of cuda/launch.h, so that a .cu file compiles as C++ and its kernels run on the
// CPU, against the stand-in for the runtime. The threads of a grid run one after another, so the
// kernels may not wait for each other or use shared memory.
#pragma once

#include "tests/cuda/fake_runtime.h"

// NOLINTBEGIN(readability-identifier-naming)
inline thread_local uint3 blockIdx;
inline thread_local uint3 threadIdx;
// NOLINTEND(readability-identifier-naming)

namespace headrace::cuda {

template <typename... Parameters>
cudaError_t launch_grid(void (*kernel)(Parameters...), unsigned blocks, unsigned threads,
                        cudaStream_t stream, Parameters... arguments) {
  if (blocks == 0 || blocks >= 1U << 31 || threads == 0 || threads > 1024)
    return cudaErrorInvalidConfiguration;
  return testing::fake::launch_grid(stream, [=] {
    // Backwards, so that no kernel passes by relying on the order of a plain loop.
    for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
      for (threadIdx.x = threads; threadIdx.x-- > 0;) kernel(arguments...);
    }
  });
}

}  // namespace headrace::cuda
