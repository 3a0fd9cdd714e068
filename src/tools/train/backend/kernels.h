// Choosing the kernel for a layer.
#pragma once

#include <memory>

#include "tools/train/backend/backend.h"

namespace headrace::train {

// For any layer that computes on one input: the backend's own kernel, or one made of jobs.
std::unique_ptr<Kernel> make_kernel(Backend& backend, const Layer& layer, const Dims& input);

}  // namespace headrace::train
