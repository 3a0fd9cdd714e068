#pragma once

#include <memory>

#include "starve/consumer.h"

namespace headrace::starve {

std::unique_ptr<Consumer> make_gpu_consumer(Device device);

}  // namespace headrace::starve
