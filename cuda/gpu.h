// Finding a GPU, and making it an Accelerator.
#pragma once

#include "headrace/device.h"

namespace headrace::cuda {

// GPU `index`, or for -1 the calling thread's current one. Throws, saying why, if it is unusable.
Device open_gpu(int index);

// Device::best(). If there is a GPU that cannot be used, it warns once of why.
Device best_device();

}  // namespace headrace::cuda
