// Telling, before a run, whether a model fits in memory.
#pragma once

#include "tools/train/replica.h"

namespace headrace::train {

// The bytes that a model leaves for other uses.
struct MemoryShares {
  std::size_t batches;    // All that is left of the memory limit, if there is one.
  std::size_t workspace;  // With no limit, half of what the model and its batches leave free.
};

// Works out, without allocating, what `replicas` of a model would take on `backend`, with their
// batches in flight. If that is too much, it throws, saying how much and what batch size would fit.
MemoryShares share_memory(const Backend& backend, const Model& model, const Descent& descent,
                          int replicas, int batch_size);

}  // namespace headrace::train
