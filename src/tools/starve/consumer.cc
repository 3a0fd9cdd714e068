#include "tools/starve/consumer.h"

#include <thread>

#include "core/errors.h"

#ifdef HEADRACE_CUDA
#include "cuda/tools/starve/gpu_consumer.h"
#endif

namespace headrace::starve {
namespace {

class Sleeper final : public Consumer {
 public:
  std::string description() const override { return "a sleep, with no GPU"; }
  Device device() const override { return Device::cpu(); }

  Seconds step(const Tensor& /*batch*/, Seconds length) override {
    const Seconds start = internal::now();
    std::this_thread::sleep_for(std::chrono::duration<double>(length));
    return internal::now() - start;
  }
};

}  // namespace

std::unique_ptr<Consumer> make_consumer(Device device) {
  if (device.is_cpu()) return std::make_unique<Sleeper>();
#ifdef HEADRACE_CUDA
  return make_gpu_consumer(device);
#else
  internal::fail(Code::kUnavailable,
                 "this program was built without nvcc, so it has no kernel to run on a GPU; "
                 "install it and build again, or pass --device=cpu");
#endif
}

}  // namespace headrace::starve
