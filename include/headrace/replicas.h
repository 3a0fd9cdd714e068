// Feeding several devices from one process.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "headrace/dataset.h"
#include "headrace/device.h"

#pragma GCC visibility push(default)
namespace headrace {

// Which replica a pipeline is for.
struct InputContext {
  std::int64_t num_input_pipelines = 1;
  std::int64_t input_pipeline_id = 0;
  std::int64_t num_replicas_in_sync = 1;

  // Throws unless the replicas divide it evenly.
  std::int64_t get_per_replica_batch_size(std::int64_t global_batch_size) const;
};

// Feeds several devices from one process. It calls `function` once for each, and adds to_device
// unless the function has. An element is a tuple of each device's, until the shortest ends.
//
// Pipelines that have a shard or for_replica shuffle alike before it, so that their parts are
// disjoint. Any others each get shuffles and random numbers of their own.
Dataset distribute_datasets_from_function(
    const std::function<Dataset(const InputContext&)>& function,
    const std::vector<Device>& devices);

}  // namespace headrace
#pragma GCC visibility pop
