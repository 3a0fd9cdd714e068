// Finding devices, which depends on what was built.
#include "absl/strings/numbers.h"
#include "core/errors.h"
#include "headrace/device.h"

#ifdef HEADRACE_CUDA
#include "cuda/gpu.h"
#endif

namespace headrace {

using internal::fail;

Device Device::cuda([[maybe_unused]] int index) {
#ifdef HEADRACE_CUDA
  return headrace::cuda::open_gpu(index);
#else
  fail(Code::kUnavailable, "cannot use a GPU: Headrace was built without CUDA");
#endif
}

Device Device::best() {
#ifdef HEADRACE_CUDA
  return headrace::cuda::best_device();
#else
  return cpu();
#endif
}

Device Device::parse(std::string_view name) {
  if (name == "cpu") return cpu();
  if (name == "cuda") return cuda();
  int index = -1;
  if (!name.starts_with("cuda:") || !absl::SimpleAtoi(std::string(name.substr(5)), &index) ||
      index < 0) {
    fail(Code::kInvalidArgument, "unknown device \"", name, R"("; use "cpu", "cuda" or "cuda:N")");
  }
  return cuda(index);
}

}  // namespace headrace
