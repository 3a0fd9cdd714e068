#pragma once

#include <memory>

#include "train/backend.h"

namespace headrace::train {

// Makes `device` the calling thread's current GPU, which it must stay while the backend is in use.
std::unique_ptr<Backend> make_cudnn_backend(Device device);

}  // namespace headrace::train
