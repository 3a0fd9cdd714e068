#pragma once

#include "train/replica.h"

namespace headrace::train {

// Works out, without allocating, what `replicas` of a model would take on `backend`, with their
// batches in flight. If that is too much, it throws, saying how much and what batch size would fit.
// Returns what the memory limit leaves for those batches.
std::size_t check_memory(const Backend& backend, const Model& model, const Descent& descent,
                         int replicas, int batch_size);

}  // namespace headrace::train
