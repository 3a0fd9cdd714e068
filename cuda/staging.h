#pragma once

#include <cstddef>
#include <memory>

#include "core/accelerator.h"

namespace headrace::cuda {

std::unique_ptr<internal::Staging> make_staging(Device device, std::size_t memory_limit);

}  // namespace headrace::cuda
