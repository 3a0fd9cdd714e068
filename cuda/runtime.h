// Owners for the CUDA runtime's handles, and the rules for calling it from a library.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <shared_mutex>
#include <string_view>

namespace headrace::cuda {

// Throws an Error that says `action` failed, unless `status` is success.
void check(cudaError_t status, std::string_view action);

// Surrounds every use of CUDA. It makes `device` current, and keeps a graph capture on another
// thread from failing these calls or being ruined by them. It restores both, since the thread may
// be the user's.
class DeviceScope {
 public:
  explicit DeviceScope(int device) noexcept;
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int previous_device_ = -1;  // -1 if there is nothing to restore.
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

// Errors from destroying are ignored: late in a process's exit, every call fails.
template <auto kDestroy>
struct Destroy {
  void operator()(auto* handle) const { kDestroy(handle); }
};

using Event = std::unique_ptr<CUevent_st, Destroy<cudaEventDestroy>>;
using OwnedStream = std::unique_ptr<CUstream_st, Destroy<cudaStreamDestroy>>;

// Allocating and freeing may wait for a GPU's kernels while keeping others from being launched.
// That is a deadlock between two launches that wait for each other, as NCCL's do. So those calls
// share this lock, and whoever makes such launches holds it alone.
std::shared_mutex& allocation_gate();

void free_device(void* memory);
void free_pinned(void* memory);
using DeviceMemory = std::unique_ptr<void, Destroy<free_device>>;
using PinnedMemory = std::unique_ptr<void, Destroy<free_pinned>>;

// An event without timing. The host sleeps, rather than spins, when it waits for one.
Event make_event();

// The same with timing, which makes it slower for streams to wait on.
Event make_timing_event();

// A stream that does not synchronise with the legacy default stream.
OwnedStream make_stream();

DeviceMemory allocate_device(std::size_t size);
PinnedMemory allocate_pinned(std::size_t size);

}  // namespace headrace::cuda
