// What the Python bindings use of distribute_datasets_from_function.
#pragma once

#include <vector>

#include "headrace/dataset.h"

namespace headrace::internal {

// distribute_datasets_from_function, once the function has made a dataset for each device.
Dataset distributed(const std::vector<Dataset>& datasets, const std::vector<Device>& devices);

}  // namespace headrace::internal
