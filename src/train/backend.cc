#include "train/backend.h"

#include "core/errors.h"
#include "train/onednn_backend.h"

#ifdef HEADRACE_CUDNN
#include "cuda/train/cudnn_backend.h"
#endif

namespace headrace::train {

std::unique_ptr<Backend> make_backend(Device device) {
  if (device.is_cpu()) return make_onednn_backend();
#ifdef HEADRACE_CUDNN
  return make_cudnn_backend(device);
#else
  internal::fail(
      Code::kUnavailable,
      "this program was built without cuDNN or nvcc, so it cannot train on a GPU; install "
      "them and build again, or pass --device=cpu");
#endif
}

}  // namespace headrace::train
