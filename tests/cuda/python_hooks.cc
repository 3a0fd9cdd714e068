// What frameworks/fake_gpu.py calls, through ctypes, to queue a framework's work on the stand-in.
#include <cstdio>
#include <cstring>

#include "cuda/runtime.h"
#include "tests/cuda/fake_runtime.h"

namespace fake = headrace::testing::fake;

extern "C" {

// Copies to the GPU then run at once, and a framework's work only when something forces it.
void fake_gpu_start() { fake::reset(fake::Eager::kCopies, fake::Caller::kAny); }

void* fake_gpu_make_stream() { return headrace::cuda::make_stream().release(); }

void fake_gpu_copy(cudaStream_t stream, void* target, const void* source, std::size_t size) {
  fake::queue(stream, [=] { std::memcpy(target, source, size); });
}

void fake_gpu_wait(cudaStream_t stream, cudaStream_t other) {
  const headrace::cuda::Event event = headrace::cuda::make_event();
  cudaEventRecord(event.get(), other);
  cudaStreamWaitEvent(stream, event.get(), 0);
}

void fake_gpu_synchronize(cudaStream_t stream) { cudaStreamSynchronize(stream); }

// Runs all that is queued, prints every breach of CUDA's rules so far, and returns their number.
int fake_gpu_finish() {
  const std::vector<std::string> breaches = fake::finish();
  for (const std::string& breach : breaches) std::puts(breach.c_str());
  return static_cast<int>(breaches.size());
}
}
