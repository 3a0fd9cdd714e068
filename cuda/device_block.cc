#include "cuda/device_block.h"

#include <algorithm>
#include <span>

namespace headrace::cuda {

using internal::Lock;

DeviceBlock::DeviceBlock(Device device, std::size_t size) : device_(device) {
  const DeviceScope scope(device_.index());
  filled_ = make_event();
  memory_ = allocate_device(size);
}

// cudaFree is not promised to wait for anything.
DeviceBlock::~DeviceBlock() {
  const DeviceScope scope(device_.index());
  cudaEventSynchronize(filled_.get());
  for (const Consumer& consumer : std::span(consumers_).first(used_)) {
    cudaEventSynchronize(consumer.done.get());
  }
  memory_ = nullptr;
}

void DeviceBlock::start_filling(const void* source, std::size_t size, cudaStream_t stream,
                                cudaEvent_t begun) {
  const Lock lock(mutex_);
  for (const Consumer& consumer : std::span(consumers_).first(used_)) {
    check(cudaStreamWaitEvent(stream, consumer.done.get(), 0), "wait for a batch's last use");
  }
  used_ = 0;
  check(cudaEventRecord(begun, stream), "record a copy");
  check(cudaMemcpyAsync(data(), source, size, cudaMemcpyHostToDevice, stream), "copy to the GPU");
  finish_filling(stream);  // In case the caller fails before it calls that.
}

void DeviceBlock::finish_filling(cudaStream_t stream) {
  check(cudaEventRecord(filled_.get(), stream), "record a copy");
}

void DeviceBlock::use_on(Stream stream) {
  auto* const given = static_cast<cudaStream_t>(stream.handle());
  // The per-thread stream is another one on the thread that releases the block. The legacy stream
  // runs after every thread's, so the release is recorded there.
  const bool per_thread = given == cudaStreamPerThread;
  auto* const tracked = per_thread ? cudaStreamLegacy : given;

  const Lock lock(mutex_);
  const bool known =
      std::ranges::count(std::span(consumers_).first(used_), tracked, &Consumer::stream) > 0;
  if (known && given != cudaStreamLegacy && !per_thread) return;
  const DeviceScope scope(device_.index());
  check(cudaStreamWaitEvent(given, filled_.get(), 0), "make a stream wait for a batch");
  if (known) return;
  if (used_ == consumers_.size()) consumers_.push_back({tracked, make_event()});
  consumers_[used_++].stream = tracked;
}

bool DeviceBlock::retire() noexcept {
  const Lock lock(mutex_);
  const DeviceScope scope(device_.index());
  bool recorded = true;
  for (const Consumer& consumer : std::span(consumers_).first(used_)) {
    if (cudaEventRecord(consumer.done.get(), consumer.stream) == cudaSuccess) continue;
    // The block is about to be freed, and no event says when this stream has done with it.
    cudaStreamSynchronize(consumer.stream);
    recorded = false;
  }
  return recorded;
}

}  // namespace headrace::cuda
