#include "cuda/tools/starve/gpu_consumer.h"

#include <cstring>

#include "absl/strings/str_cat.h"
#include "cuda/runtime.h"
#include "cuda/tools/starve/step_kernel.h"

namespace headrace::starve {
namespace {

using namespace cuda;

class GpuConsumer final : public Consumer {
 public:
  explicit GpuConsumer(Device device) : device_(device) {
    const DeviceScope scope(device_.index());
    stream_ = make_stream();
    begun_ = make_timing_event();
    done_ = make_timing_event();
    checksum_ = allocate_device(sizeof(unsigned));
    check(cudaMemsetAsync(checksum_.get(), 0, sizeof(unsigned), stream_.get()), "clear a sum");
  }

  std::string description() const override {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, device_.index()), "name the GPU");
    return absl::StrCat("a kernel on ", device_.name(), " (", properties.name, ")");
  }

  Device device() const override { return device_; }
  Stream stream() const override { return stream_.get(); }

  Tensor pinned(const Tensor& batch) override {
    const DeviceScope scope(device_.index());
    const std::shared_ptr<void> memory = allocate_pinned(batch.nbytes());
    std::memcpy(memory.get(), batch.raw_data(), batch.nbytes());
    return Tensor::wrap(batch.spec(), memory.get(), memory);
  }

  Seconds step(const Tensor& batch, Seconds length) override {
    const DeviceScope scope(device_.index());
    const void* data = batch.device().is_cpu() ? copy(batch) : batch.raw_data();
    check(cudaEventRecord(begun_.get(), stream_.get()), "record a step");
    check(launch_step(static_cast<const unsigned*>(data), batch.nbytes() / sizeof(unsigned),
                      static_cast<unsigned long long>(length * 1e9),
                      static_cast<unsigned*>(checksum_.get()), stream_.get()),
          "launch a step");
    check(cudaEventRecord(done_.get(), stream_.get()), "record a step");
    // As a loop that reads its loss does.
    check(cudaStreamSynchronize(stream_.get()), "wait for a step");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, begun_.get(), done_.get()), "time a step");
    return milliseconds / 1e3;
  }

 private:
  const void* copy(const Tensor& batch) {
    if (batch.nbytes() > input_size_) {
      input_ = allocate_device(batch.nbytes());
      input_size_ = batch.nbytes();
    }
    check(cudaMemcpyAsync(input_.get(), batch.raw_data(), batch.nbytes(), cudaMemcpyHostToDevice,
                          stream_.get()),
          "copy to the GPU");
    return input_.get();
  }

  const Device device_;
  OwnedStream stream_;
  Event begun_;
  Event done_;
  DeviceMemory checksum_;
  DeviceMemory input_;
  std::size_t input_size_ = 0;
};

}  // namespace

std::unique_ptr<Consumer> make_gpu_consumer(Device device) {
  return std::make_unique<GpuConsumer>(device);
}

}  // namespace headrace::starve
