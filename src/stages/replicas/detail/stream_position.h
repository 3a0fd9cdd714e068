// Where a replica of from_streams is, in a form that can be dealt out to other replicas.
#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "runtime/cursor.h"
#include "runtime/traits.h"

namespace headrace::internal {

struct StreamsPosition {
  struct Stream {
    Snapshot snapshot;
    std::int64_t skip = 0;  // Elements that the stream has given since the snapshot.
  };

  // Counts the snapshot's skip too. Throws if it is not that of a replica of `count` streams.
  static StreamsPosition from(const Snapshot& snapshot, std::int64_t count);

  // Gives `replica` its streams, out of the positions of all the replicas of another job.
  static StreamsPosition dealt(std::span<const StreamsPosition> all, const Replica& replica,
                               std::int64_t count);

  Snapshot to_snapshot() const;

  // The place in the whole of the replica's next element. Streams that have ended keep their turns
  // in this count.
  std::int64_t next = 0;

  // Elements still to pass over from there. Which streams have them shows only once they are read.
  std::int64_t skip = 0;

  std::map<std::int64_t, Stream> streams;  // The replica's own, by their indices.
};

}  // namespace headrace::internal
