// The trainer's backend for the CPU.
#pragma once

#include <memory>

#include "tools/train/backend/backend.h"

namespace headrace::train {

std::unique_ptr<Backend> make_onednn_backend(const BackendOptions& options);

}  // namespace headrace::train
