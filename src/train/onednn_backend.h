#pragma once

#include <memory>

#include "train/backend.h"

namespace headrace::train {

std::unique_ptr<Backend> make_onednn_backend(const BackendOptions& options);

}  // namespace headrace::train
