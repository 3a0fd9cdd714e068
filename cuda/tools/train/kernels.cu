#include "cuda/tools/train/kernels.h"

#include <cuda_fp16.h>

#include <type_traits>

#include "cuda/launch.h"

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

// A thread takes N consecutive items. The last one may have fewer, and takes them one by one.
template <typename T, int N, typename Kind>
__global__ void run_packs(Kind job) {
  const unsigned first = (blockIdx.x * kThreads + threadIdx.x) * N;
  const auto count = static_cast<unsigned>(job.count);
  if (first + N <= count) {
    job.template run<T, N>(static_cast<int>(first));
  } else {
    for (unsigned i = first; i < count; ++i) job.template run<T>(static_cast<int>(i));
  }
}

template <typename Kind, typename = void>
constexpr bool kIsElementwise = false;
template <typename Kind>
constexpr bool kIsElementwise<Kind, std::void_t<decltype(&Kind::fits_packs)>> = true;

// These have no activations, so their packs are of floats in either precision.
template <typename Kind>
constexpr bool kHasOnlyFloats = std::is_same_v<Kind, Fill> || std::is_same_v<Kind, FindOverflow> ||
                                std::is_same_v<Kind, Update>;

unsigned blocks_for(int count, unsigned items_per_thread) {
  return (count - 1) / (kThreads * items_per_thread) + 1;
}

template <typename T, typename Kind>
cudaError_t launch_as(const Kind& job, cudaStream_t stream) {
  if (job.count == 0) return cudaSuccess;
  if constexpr (kIsElementwise<Kind>) {
    constexpr int kPack = kPackBytes / sizeof(T);
    if (job.fits_packs(kPack)) {
      return cuda::launch_grid(run_packs<T, kPack, Kind>, blocks_for(job.count, kPack), kThreads,
                               stream, job);
    }
  }
  const unsigned items = job.count >= kLargeCount ? kItemsIfLarge : 1;
  return cuda::launch_grid(run_items<T, Kind>, blocks_for(job.count, items), kThreads, stream, job,
                           items);
}

struct Launcher {
  template <typename Kind>
  cudaError_t operator()(const Kind& job) const {
    if constexpr (!kHasOnlyFloats<Kind>) {
      if (half) return launch_as<__half>(job, stream);
    }
    return launch_as<float>(job, stream);
  }

  bool half;
  cudaStream_t stream;
};

}  // namespace

cudaError_t launch(const Job& job, bool half, cudaStream_t stream) {
  return std::visit(Launcher{half, stream}, job);
}

}  // namespace headrace::train
