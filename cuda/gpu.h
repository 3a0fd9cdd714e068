#pragma once

#include "headrace/device.h"

namespace headrace::cuda {

// GPU `index`, or for -1 the calling thread's current one. Throws, saying why, if it is unusable.
Device open_gpu(int index);

}  // namespace headrace::cuda
