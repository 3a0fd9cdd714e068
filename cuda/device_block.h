// A block of GPU memory, and the events that say when it may be used again.
#pragma once

#include <cstddef>
#include <vector>

#include "core/memory/block_pool.h"
#include "core/system/mutex.h"
#include "cuda/runtime.h"

namespace headrace::cuda {

// GPU memory that knows which streams use it.
//
// The host runs ahead of the GPU, so a block is handed out before its copy has run, and comes back
// before its consumers' kernels have. Events order both, and the host waits for neither.
class DeviceBlock final : public internal::Block {
 public:
  DeviceBlock(Device device, std::size_t size);
  ~DeviceBlock() override;

  std::byte* data() const override { return static_cast<std::byte*>(memory_.get()); }
  Device device() const override { return device_; }

  // Queues on `stream` a copy from pinned memory, after all earlier use of the block. It records
  // `begun` between the two.
  void start_filling(const void* source, std::size_t size, cudaStream_t stream, cudaEvent_t begun);

  // Makes consumers wait for that copy, and for what has been queued on `stream` since.
  void finish_filling(cudaStream_t stream);

  void use_on(Stream stream) override;

 private:
  struct Consumer {
    cudaStream_t stream;
    Event done;  // Recorded on the stream when the block is released.
  };

  bool retire() noexcept override;

  const Device device_;
  DeviceMemory memory_;
  Event filled_;

  internal::Mutex mutex_;
  // The first `used_` are those of the present loan, or of the last one until the next filling.
  std::vector<Consumer> consumers_ ABSL_GUARDED_BY(mutex_);
  std::size_t used_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace headrace::cuda
