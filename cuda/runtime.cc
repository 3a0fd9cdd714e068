#include "cuda/runtime.h"

#include "core/errors.h"
#include "core/system/process.h"

namespace headrace::cuda {

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the user's next check after a kernel launch would report it again.
  internal::fail(
      status == cudaErrorMemoryAllocation ? Code::kResourceExhausted : Code::kUnavailable,
      "cannot ", action, ": ", cudaGetErrorString(status), " (", cudaGetErrorName(status), ")");
}

// If these calls fail, so do those in the scope, which can say more.
DeviceScope::DeviceScope(int device) noexcept {
  cudaThreadExchangeStreamCaptureMode(&mode_);
  // A new thread's device reads as 0, and setting that again would start a context on a GPU that
  // the program may not use. So the library's own threads keep the device that they were given.
  int current = device;
  cudaGetDevice(&current);
  if (current != device && !internal::on_library_thread()) previous_device_ = current;
  cudaSetDevice(device);
}

DeviceScope::~DeviceScope() {
  if (previous_device_ >= 0) cudaSetDevice(previous_device_);
  cudaThreadExchangeStreamCaptureMode(&mode_);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync),
        "create an event");
  return Event(event);
}

Event make_timing_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync), "create an event");
  return Event(event);
}

OwnedStream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return OwnedStream(stream);
}

std::shared_mutex& allocation_gate() {
  static auto& gate = *new std::shared_mutex;  // Blocks may be freed while the process exits.
  return gate;
}

void free_device(void* memory) {
  const std::shared_lock lock(allocation_gate());
  cudaFree(memory);
}

void free_pinned(void* memory) {
  const std::shared_lock lock(allocation_gate());
  cudaFreeHost(memory);
}

DeviceMemory allocate_device(std::size_t size) {
  const std::shared_lock lock(allocation_gate());
  void* memory = nullptr;
  check(cudaMalloc(&memory, size), absl::StrCat("allocate ", size, " bytes on the GPU"));
  return DeviceMemory(memory);
}

PinnedMemory allocate_pinned(std::size_t size) {
  const std::shared_lock lock(allocation_gate());
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, size, cudaHostAllocPortable),
        absl::StrCat("pin ", size, " bytes of memory"));
  return PinnedMemory(memory);
}

}  // namespace headrace::cuda
