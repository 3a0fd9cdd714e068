#include "cuda/staging.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "core/errors.h"
#include "core/tensors.h"
#include "cuda/device_block.h"
#include "cuda/runtime.h"
#include "cuda/standardize.h"

namespace headrace::cuda {
namespace {

using namespace internal;

class PinnedBlock final : public Block {
 public:
  PinnedBlock(int device, std::size_t size) : device_(device) {
    const DeviceScope scope(device_);
    memory_ = allocate_pinned(size);
  }

  ~PinnedBlock() override {
    const DeviceScope scope(device_);
    memory_ = nullptr;
  }

  std::byte* data() const override { return static_cast<std::byte*>(memory_.get()); }

 private:
  int device_;
  PinnedMemory memory_;
};

struct Shared {
  int device;
  std::shared_ptr<BlockPool> pinned_pool;
  std::shared_ptr<BlockPool> device_pool;
  OwnedStream copy_stream;
};

// As cudaMalloc aligns, which is what libraries of kernels expect.
std::size_t aligned(std::size_t offset) { return round_up<std::size_t>(offset, 256); }

bool is_numeric(const Tensor& tensor) { return !is_string(tensor.dtype()); }

class CudaUploader final : public Uploader {
 public:
  explicit CudaUploader(const Shared& shared) : shared_(shared) {
    const DeviceScope scope(shared_.device);
    for (Copy& copy : copies_) {
      copy.begun = make_timing_event();
      copy.done = make_timing_event();
    }
  }

  ~CudaUploader() override {
    const DeviceScope scope(shared_.device);
    cudaStreamSynchronize(shared_.copy_stream.get());
  }

  bool upload(Element& element, std::span<const Kernel> kernels, bool needed_now) override {
    const auto first = std::ranges::find_if(element.tensors(), is_numeric);
    if (first == element.tensors().end()) return true;
    const DeviceScope scope(shared_.device);
    Copy& copy = copies_[uploads_++ % copies_.size()];
    check(cudaEventSynchronize(copy.done.get()), "wait for a copy to the GPU");
    copy.source = {};
    if (std::exchange(copy.timed, false)) {
      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, copy.begun.get(), copy.done.get()), "time a copy");
      copy_time_ += milliseconds / 1e3;
    }
    if (!is_pinned_together(element, Tensors::buffer(*first).get())) pin(element);

    copy.source = Tensors::buffer(*first);
    const std::byte* source = static_cast<const Block*>(copy.source.get())->data();
    const auto offset = [&](const Tensor& tensor) { return Tensors::writable(tensor) - source; };
    std::size_t size = 0;
    for (const Tensor& tensor : element.tensors()) {
      if (is_numeric(tensor)) size = std::max(size, offset(tensor) + tensor.nbytes());
    }
    // The kernels' results follow the copy in the same block, which the same events then guard.
    std::size_t total = size;
    for (const Kernel& kernel : kernels) total = aligned(total) + array_bytes(kernel.result);
    last_size_.store(total, std::memory_order_relaxed);
    if (!needed_now && !has_room()) return false;

    BlockPool::Loan loan;
    try {
      loan = shared_.device_pool->acquire(total);
    } catch (const Error& error) {
      // Another iterator took the room, or the GPU is full. That may pass before it is needed.
      if (needed_now || error.code() != Code::kResourceExhausted) throw;
      return false;
    }
    const auto& [reference, block] = loan;
    auto& target = static_cast<DeviceBlock&>(*block);
    cudaStream_t stream = shared_.copy_stream.get();
    target.start_filling(source, size, stream, copy.begun.get());
    check(cudaEventRecord(copy.done.get(), stream), "record a copy");
    copy.timed = true;
    for (Tensor& tensor : element.tensors()) {
      if (!is_numeric(tensor)) continue;
      tensor = Tensors::view(tensor.spec(), reference, block->data() + offset(tensor));
    }
    for (const Kernel& kernel : kernels) {
      Tensor& tensor = element.tensors()[kernel.field];
      Standardization job = kernel.job;
      job.in = tensor.raw_data();
      job.out = block->data() + aligned(size);
      size = aligned(size) + array_bytes(kernel.result);
      if (job.pixels > 0) check(launch(job, stream), "normalize on the GPU");
      tensor = Tensors::view(kernel.result, reference, job.out);
    }
    target.finish_filling(stream);
    return true;
  }

  double take_copy_time() override { return std::exchange(copy_time_, 0); }

  bool has_room() const override {
    return shared_.device_pool->has_room(last_size_.load(std::memory_order_relaxed));
  }

 private:
  // A copy that may not have run yet. Holding its source keeps the pool from lending that block
  // again until the host has seen `done`.
  struct Copy {
    BufferRef source;
    Event begun;
    Event done;
    bool timed = false;  // Whether the events are of a copy that has not been counted.
  };

  bool is_pinned_together(const Element& element, const Buffer* buffer) const {
    const auto* block = dynamic_cast<const PinnedBlock*>(buffer);
    return block != nullptr && block->pool() == shared_.pinned_pool.get() &&
           std::ranges::all_of(element.tensors(), [&](const Tensor& tensor) {
             return !is_numeric(tensor) || Tensors::buffer(tensor).get() == buffer;
           });
  }

  void pin(Element& element) {
    pageable_ = element;
    allocate_together(*shared_.pinned_pool, element.tensors());
    for (std::size_t i = 0; i < element.tensors().size(); ++i) {
      const Tensor& from = pageable_.tensors()[i];
      if (is_numeric(from))
        std::memcpy(Tensors::writable(element.tensors()[i]), from.raw_data(), from.nbytes());
    }
    Tensors::clear(pageable_);
  }

  const Shared& shared_;
  // Three keep the bus busy. Waiting for the oldest also bounds the pinned memory when the host is
  // far ahead of the GPU.
  std::array<Copy, 3> copies_;
  std::size_t uploads_ = 0;
  double copy_time_ = 0;
  std::atomic<std::size_t> last_size_ = 0;
  Element pageable_;
};

class CudaStaging final : public Staging {
 public:
  CudaStaging(Device device, std::size_t memory_limit) {
    const int index = shared_.device = device.index();
    shared_.pinned_pool = std::make_shared<BlockPool>(
        [index](std::size_t size) { return std::make_unique<PinnedBlock>(index, size); });
    shared_.device_pool = std::make_shared<BlockPool>(
        [device](std::size_t size) { return std::make_unique<DeviceBlock>(device, size); },
        memory_limit);
    const DeviceScope scope(index);
    shared_.copy_stream = make_stream();
  }

  ~CudaStaging() override {
    shared_.pinned_pool->close();
    shared_.device_pool->close();
  }

  std::shared_ptr<BlockPool> pinned_pool() const override { return shared_.pinned_pool; }
  std::unique_ptr<Uploader> open() const override {
    return std::make_unique<CudaUploader>(shared_);
  }

 private:
  Shared shared_;
};

}  // namespace

std::unique_ptr<Staging> make_staging(Device device, std::size_t memory_limit) {
  return std::make_unique<CudaStaging>(device, memory_limit);
}

}  // namespace headrace::cuda
