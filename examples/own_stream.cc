// Consumes batches on a non-blocking stream of its own, and never waits for the GPU in the loop.
#include <cuda_runtime_api.h>
#include <headrace/headrace.h>

#include <iostream>
#include <numeric>

namespace hr = headrace;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

int main() try {
  constexpr std::int64_t kCount = 1'000'000;
  const hr::Device gpu = hr::Device::cuda();
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  void* results = nullptr;
  check(cudaMallocHost(&results, kCount * sizeof(std::int64_t)));

  auto* const first = static_cast<std::int64_t*>(results);
  std::int64_t* last = first;
  for (const hr::Element& batch :
       hr::Dataset::range(kCount).shuffle().batch(4096).to_device(gpu, {.stream = stream})) {
    // Your kernels go here. The stream already waits for the batch's copy, and the batch's memory
    // is not reused until what you queue now has run, although the loop lets go of it at once.
    const hr::Tensor& values = batch.tensor();
    check(cudaMemcpyAsync(last, values.data<std::int64_t>(), values.nbytes(),
                          cudaMemcpyDeviceToHost, stream));
    last += values.shape()[0];
  }
  check(cudaStreamSynchronize(stream));

  const std::int64_t sum = std::accumulate(first, last, std::int64_t{0});
  std::cout << "the sum on " << gpu.name() << " is " << sum << '\n';
  check(cudaFreeHost(results));
  check(cudaStreamDestroy(stream));  // Only now that every batch has been released.
  return sum == kCount * (kCount - 1) / 2 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
