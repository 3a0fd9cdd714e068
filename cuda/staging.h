// Copying elements to a GPU through pinned memory, ahead of the loop.
#pragma once

#include <cstddef>
#include <memory>

#include "core/memory/accelerator.h"

namespace headrace::cuda {

std::unique_ptr<internal::Staging> make_staging(Device device, std::size_t memory_limit);

}  // namespace headrace::cuda
