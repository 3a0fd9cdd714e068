#include "cuda/gpu.h"

#include <array>

#include "core/errors.h"
#include "core/memory/accelerator.h"
#include "core/system/launcher.h"
#include "core/warnings.h"
#include "cuda/runtime.h"
#include "cuda/staging.h"

namespace headrace::cuda {
namespace {

using internal::fail;

constexpr int kMaxGpus = 64;

class Gpu final : public internal::Accelerator {
 public:
  static const Gpu& at(int index) { return all[index]; }

  int index() const override { return static_cast<int>(this - all.data()); }
  std::string name() const override { return absl::StrCat("cuda:", index()); }

  std::unique_ptr<internal::Staging> make_staging(std::size_t memory_limit) const override {
    return cuda::make_staging(device(), memory_limit);
  }

 private:
  static const std::array<Gpu, kMaxGpus> all;
};

constinit const std::array<Gpu, kMaxGpus> Gpu::all{};

// 0 if there is no driver.
int driver_version() {
  int version = 0;
  cudaDriverGetVersion(&version);
  return version;
}

int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  // CUDA's own message is the same with no driver at all, and gives no versions.
  if (const int driver = driver_version(); status != cudaSuccess && driver == 0) {
    fail(Code::kUnavailable, "cannot use a GPU: no NVIDIA driver is installed");
  } else if (status == cudaErrorInsufficientDriver) {
    fail(Code::kUnavailable, "cannot use a GPU: the NVIDIA driver is for CUDA ", driver / 1000,
         ", but this build needs CUDA ", CUDART_VERSION / 1000,
         ". Update the driver, or build with an older toolkit");
  }
  check(status, "use a GPU");
  return std::min(count, kMaxGpus);
}

}  // namespace

Device open_gpu(int index) {
  const int count = count_gpus();
  if (index == -1) check(cudaGetDevice(&index), "find the current GPU");
  if (index < 0 || index >= count) {
    fail(Code::kUnavailable, "cannot use cuda:", index, ": the number of GPUs is ", count);
  }
  return Gpu::at(index).device();
}

Device best_device() {
  int count = 0;
  if (driver_version() == 0 || cudaGetDeviceCount(&count) == cudaErrorNoDevice)
    return Device::cpu();
  try {
    // Any current GPU but the first is the program's own choice. A rank may be shown only one.
    const Device current = open_gpu(-1);
    if (current.index() != 0) return current;
    const Device own = open_gpu(static_cast<int>(internal::seat_on_host().rank % count));
    // Otherwise the rank's kernels would run on the first GPU, and it would hold a context there.
    if (own != current) check(cudaSetDevice(own.index()), "make the rank's GPU the current one");
    return own;
  } catch (const Error& error) {
    static const internal::WarnOnce warn_once;
    warn_once(absl::StrCat("using the CPU. Headrace ", error.what()));
    return Device::cpu();
  }
}

}  // namespace headrace::cuda
