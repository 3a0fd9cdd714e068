// The decoded row groups that a shuffle is drawing from.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/system/mutex.h"
#include "io/parquet/row_groups.h"

namespace headrace::internal {

struct DecodedGroup {
  std::vector<DecodedBatch> batches;  // Nearly always one.
  Tensor path;
  std::exception_ptr error;  // If it could not be decoded.
};

// Keeps the groups that were last asked for. Thread-safe.
class GroupCache {
 public:
  using Groups = std::vector<std::shared_ptr<const DecodedGroup>>;

  // `files` and `groups` must outlive it. `capacity` is in the groups' estimated bytes.
  GroupCache(const GroupedFiles& files, const std::vector<RowGroup>& groups, std::int64_t capacity,
             Meter* meter)
      : files_(files), groups_(groups), capacity_(capacity), held_bytes_(meter) {}

  // The groups with these indices. Calls that need the same ones share out the decoding.
  Groups get(std::span<const std::size_t> indices);

 private:
  struct Entry {
    std::size_t index = 0;
    std::timed_mutex turn;
    bool is_decoded = false;
    DecodedGroup group;
  };

  std::shared_ptr<Entry> entry_for(std::size_t index) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void decode(Entry& entry) const;

  const GroupedFiles& files_;
  const std::vector<RowGroup>& groups_;
  const std::int64_t capacity_;

  Mutex mutex_;
  std::list<std::shared_ptr<Entry>> by_use_ ABSL_GUARDED_BY(mutex_);  // The latest first.
  std::unordered_map<std::size_t, decltype(by_use_)::iterator> by_index_ ABSL_GUARDED_BY(mutex_);
  std::int64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  HeldBytes held_bytes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::internal
