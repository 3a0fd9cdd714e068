#include "cuda/train/kernels.h"

#include <cuda_fp16.h>

namespace headrace::train {
namespace {

constexpr unsigned kThreads = 256;

// In a large job a thread takes several items, as one is too little work to be worth a thread.
constexpr int kLargeCount = 1 << 20;
constexpr unsigned kItemsIfLarge = 4;

template <typename T, typename Kind>
__global__ void run_items(Kind job, unsigned items) {
  unsigned i = blockIdx.x * kThreads * items + threadIdx.x;
  for (unsigned item = 0; item < items && i < static_cast<unsigned>(job.count);
       ++item, i += kThreads)
    job.template run<T>(static_cast<int>(i));
}

struct Launcher {
  template <typename Kind>
  cudaError_t operator()(Kind job) const {
    if (job.count == 0) return cudaSuccess;
    unsigned items = job.count >= kLargeCount ? kItemsIfLarge : 1;
    const unsigned blocks = (job.count - 1) / (kThreads * items) + 1;
    void* arguments[] = {&job, &items};
    void (*kernel)(Kind, unsigned) = run_items<float, Kind>;
    if (half) kernel = run_items<__half, Kind>;
    return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), blocks, kThreads, arguments, 0,
                            stream);
  }

  bool half;
  cudaStream_t stream;
};

}  // namespace

cudaError_t launch(const Job& job, bool half, cudaStream_t stream) {
  return std::visit(Launcher{half, stream}, job);
}

}  // namespace headrace::train
