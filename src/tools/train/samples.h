// Pictures from a generative model.
#pragma once

#include <string>

#include "tools/train/replica.h"

namespace headrace::train {

// A PNG file of 8 by 8 images from a Model's sampler, always for the same noise.
std::string draw_samples(Replica& replica, const Graph& sampler);

}  // namespace headrace::train
