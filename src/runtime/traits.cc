#include "runtime/traits.h"

namespace headrace::internal {

void override_options(Options& options, const Options& later) {
  const auto& [seed, threads, memory_budget, deterministic, optimize, trace] = later;
  if (seed) options.seed = seed;
  if (threads) options.threads = threads;
  if (memory_budget) options.memory_budget = memory_budget;
  if (deterministic) options.deterministic = deterministic;
  if (optimize) options.optimize = optimize;
  if (trace) options.trace = trace;
}

}  // namespace headrace::internal
