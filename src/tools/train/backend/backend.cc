#include "tools/train/backend/backend.h"

#include "core/errors.h"
#include "tools/train/backend/onednn_backend.h"

#ifdef HEADRACE_CUDNN
#include "cuda/tools/train/cudnn_backend.h"
#endif

namespace headrace::train {

using internal::fail;

void Backend::charge(std::size_t bytes) {
  if (bytes > options_.memory_limit - allocated_) {
    fail(Code::kResourceExhausted, "this needs over ", (allocated_ + bytes) >> 20,
         " MiB, which is past --gpu_memory_limit; lower --batch_size");
  }
  allocated_ += bytes;
}

Array Backend::allocate(std::size_t bytes) {
  charge(bytes);
  const Array array = zeros(bytes);
  return {array.get(), [this, array, bytes](void* /*memory*/) { allocated_ -= bytes; }};
}

void Backend::write(std::span<const float> values, float* target) {
  copy(values.data(), target, values.size_bytes());
  finish();
}

std::vector<float> Backend::read(const float* source, std::size_t count) {
  std::vector<float> values(count);
  copy(source, values.data(), count * sizeof(float));
  finish();
  return values;
}

std::unique_ptr<Backend> make_backend(Device device, const BackendOptions& options) {
  if (device.is_cpu()) return make_onednn_backend(options);
#ifdef HEADRACE_CUDNN
  return make_cudnn_backend(device, options);
#else
  fail(Code::kUnavailable,
       "this program was built without cuDNN, so it cannot train on a GPU; install it and build "
       "again, or pass --device=cpu");
#endif
}

#ifndef HEADRACE_NCCL
AllReduce make_nccl(std::span<const std::unique_ptr<Backend>> /*backends*/) { return nullptr; }
#endif

}  // namespace headrace::train
