#pragma once

#include "headrace/device.h"

namespace headrace::cuda {

// GPU `index`, or for -1 the calling thread's current one. Throws, saying why, if it is unusable.
Device open_gpu(int index);

// The one for this process among those of its host. Throws in the same way.
Device open_own_gpu();

}  // namespace headrace::cuda
