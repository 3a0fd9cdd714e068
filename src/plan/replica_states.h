// The checkpoints of from_streams, of which each replica saves its own.
#pragma once

#include <cstdint>
#include <vector>

#include "plan/checkpoint.h"
#include "runtime/node.h"

namespace headrace::internal {

// A checkpoint's position, after from_streams.
struct ReplicaState {
  // Throws if `snapshot` is not one.
  static ReplicaState from(const Snapshot& snapshot);
  Snapshot to_snapshot() const;

  Replica replica;
  std::int64_t steps;  // Elements and errors that the loop has had in this epoch.
  Snapshot position;
};

// The state for the replica that `root` is for. `saved` is that replica's own, or else those of all
// the replicas of some job. Throws, naming the cause, if they are neither.
ReplicaState state_for_replica(const Node& root, const std::vector<Checkpoint>& saved);

}  // namespace headrace::internal
