// A stand-in for the CUDA runtime that the real staging code is linked against. "Device" memory is
// host memory, and queued work runs in the most hostile order that CUDA's rules allow. The trainer
// runs on it too, with the stand-ins for NVIDIA's libraries in fake_libraries.h.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace headrace::testing::fake {

// Which queued work runs as soon as its waits allow. All else runs only when something forces it.
enum class Eager : std::uint8_t { kNothing, kCopies, kKernels, kRandom };

struct Counts {
  std::int64_t allocations = 0;
  std::int64_t captures = 0;
  std::int64_t copies = 0;
  std::int64_t copied_bytes = 0;
  std::int64_t device_bytes = 0;
  std::int64_t peak_device_bytes = 0;
  std::int64_t live_handles = 0;    // Memory, events and streams.
  bool helper_chose_gpu_0 = false;  // Whether any thread but the caller of reset() made it current.
};

// Staging must make every call in a DeviceScope for GPU 1. The trainer and frameworks need not.
enum class Caller : std::uint8_t { kStaging, kAny };

// Forgets everything. The machine has two GPUs, of 16 GiB each.
void reset(Eager eager, Caller caller = Caller::kStaging);

// Queues `work`, or adds it to the graph that `stream` is capturing.
void queue(cudaStream_t stream, std::function<void()> work);

// Notes a breach of CUDA's rules.
void report(const std::string& breach);

// Notes one unless these bytes are in live device memory.
void expect_on_device(const void* data, std::size_t size, const std::string& what);

// Queues a kernel that reads the device memory at `data`.
void launch(cudaStream_t stream, const void* data, std::function<void()> kernel);

// Queues the library's own kernel, with the checks and the failures of any call of the runtime.
cudaError_t launch_grid(cudaStream_t stream, std::function<void()> grid);

// Runs all that is queued, and returns every breach of CUDA's rules so far.
std::vector<std::string> finish();

Counts counts();

// The first byte of the last copy's source.
const void* last_copy_source();

// What timing events say of every copy from now on.
void claim_copy_time(float milliseconds);

// Makes the next cudaMalloc run out of memory.
void fail_device_allocation_once();

// The CUDA version that the driver supports, or 0 for no driver.
void claim_driver(int version);

// Makes the call after the next `successes` fail, of those that allocate, create, queue or wait. -1
// lets them all succeed.
void fail_call_after(std::int64_t successes);

// Makes the copy after the next `successes` fail.
void fail_copy_after(std::int64_t successes);

}  // namespace headrace::testing::fake
