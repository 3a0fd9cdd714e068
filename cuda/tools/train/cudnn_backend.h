// The trainer's backend for a GPU.
#pragma once

#include <memory>

#include "tools/train/backend/backend.h"

namespace headrace::train {

// Each of its calls makes `device` the calling thread's current GPU.
std::unique_ptr<Backend> make_cudnn_backend(Device device, const BackendOptions& options);

}  // namespace headrace::train
