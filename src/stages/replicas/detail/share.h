// for_replica ahead of its batch: the stages that pick a replica's rows before they are made.
//
// A share that is to be empty takes the global batch's first row as a filler, since the empty batch
// must have a shape, and a step must not go missing.
#pragma once

#include <memory>

#include "stages/replicas/for_replica.h"

namespace headrace::internal {

// How global batches are dealt to one replica.
struct Sharing {
  std::int64_t batch_size;
  bool drop_remainder;
  Replica replica;

  // The rows that the replica reads for a global batch of `rows`.
  Share read_for(std::int64_t rows) const {
    const Share share = share_of(rows, replica);
    return share.size > 0 ? share : Share{0, 1};
  }

  std::int64_t rows_per_step() const { return read_for(batch_size).size; }

  // How many rows it reads of the first `total`.
  std::int64_t rows_read(std::int64_t total) const;
};

// Gives the rows that the replica reads. `total` is the input's cardinality.
std::shared_ptr<const OrderStage> share_stage(const Sharing& sharing, std::int64_t total);

// Follows the batch when the above is folded into a table, whose position is then in one replica's
// rows. It keeps a count of steps instead, which suits any replica.
std::shared_ptr<const Stage> steps_stage(const Sharing& sharing, std::int64_t total);

}  // namespace headrace::internal
