#include "cuda/gpu.h"

#include <array>

#include "core/accelerator.h"
#include "core/errors.h"
#include "core/launcher.h"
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

int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  // With no driver at all, CUDA's own message says that the driver is too old.
  int driver = 0;
  if (status != cudaSuccess && cudaDriverGetVersion(&driver) == cudaSuccess && driver == 0) {
    fail(Code::kUnavailable, "cannot use a GPU: no NVIDIA driver is installed");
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

Device open_own_gpu() {
  // Any current GPU but the first is the program's own choice. A rank may be shown only one.
  const Device current = open_gpu(-1);
  if (current.index() != 0) return current;
  return open_gpu(static_cast<int>(internal::seat_on_host().rank % count_gpus()));
}

}  // namespace headrace::cuda
