// Running the trainer's jobs on the CPU.
#pragma once

#include "tools/train/backend/jobs.h"

namespace headrace::train {

// On OpenMP's threads, which oneDNN uses too. With `half`, activations are float16.
void run_on_cpu(const Job& job, bool half);

}  // namespace headrace::train
