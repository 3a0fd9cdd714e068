// Starts a kernel. Only .cu files include this, as C++17. The tests put a header of their own in
// its place, which runs the kernel on the CPU.
#pragma once

#include <cuda_runtime_api.h>

namespace headrace::cuda {

// Unlike <<<>>>, this returns its own status, and not one that the thread has left unread.
template <typename... Parameters>
cudaError_t launch_grid(void (*kernel)(Parameters...), unsigned blocks, unsigned threads,
                        cudaStream_t stream, Parameters... arguments) {
  void* addresses[] = {&arguments...};
  return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), blocks, threads, addresses, 0,
                          stream);
}

}  // namespace headrace::cuda
