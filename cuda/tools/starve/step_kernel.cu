#include "cuda/tools/starve/step_kernel.h"

namespace headrace::starve {
namespace {

// Few enough for all to be resident at once on any GPU, so that they wait side by side.
constexpr unsigned kBlocks = 32;
constexpr unsigned kThreads = 256;

__device__ unsigned long long global_nanoseconds() {
  unsigned long long time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__global__ void step(const unsigned* words, std::size_t count, unsigned long long nanoseconds,
                     unsigned* checksum) {
  const unsigned long long start = global_nanoseconds();
  unsigned folded = 0;
  for (std::size_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += kBlocks * kThreads) {
    folded ^= words[i];
  }
  atomicXor(checksum, folded);
  while (global_nanoseconds() - start < nanoseconds) {
  }
}

}  // namespace

cudaError_t launch_step(const unsigned* words, std::size_t count, unsigned long long nanoseconds,
                        unsigned* checksum, cudaStream_t stream) {
  step<<<kBlocks, kThreads, 0, stream>>>(words, count, nanoseconds, checksum);
  return cudaGetLastError();
}

}  // namespace headrace::starve
