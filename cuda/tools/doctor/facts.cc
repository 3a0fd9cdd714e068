#include <cuda_runtime_api.h>

#ifdef HEADRACE_CUDNN
#include <cudnn.h>
#endif
#ifdef HEADRACE_NCCL
#include <nccl.h>
#endif

#include "tools/doctor/doctor.h"

namespace headrace::doctor {

void add_cuda_facts(Facts& facts) {
  facts.runtime = CUDART_VERSION;  // It is linked statically.
  cudaDriverGetVersion(&facts.driver);
#ifdef HEADRACE_CUDNN
  facts.cudnn_built = CUDNN_VERSION;
  facts.cudnn = static_cast<int>(cudnnGetVersion());
  facts.cudnn_runtime = static_cast<int>(cudnnGetCudartVersion());
#endif
#ifdef HEADRACE_NCCL
  ncclGetVersion(&facts.nccl);
#endif
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    facts.cuda_error = cudaGetErrorString(status);
    return;
  }
  for (int i = 0; i < count; ++i) {
    cudaDeviceProp gpu{};
    cudaGetDeviceProperties(&gpu, i);
    facts.gpus.push_back({gpu.name, 10 * gpu.major + gpu.minor, gpu.totalGlobalMem});
  }
}

}  // namespace headrace::doctor
