// The starvation benchmark's stand-in for a trainer, on a GPU.
#pragma once

#include <memory>

#include "tools/starve/consumer.h"

namespace headrace::starve {

std::unique_ptr<Consumer> make_gpu_consumer(Device device);

}  // namespace headrace::starve
