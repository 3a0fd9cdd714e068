// An iterator's statistics as TensorBoard events.
#pragma once

#include <cstdint>
#include <filesystem>

#include "core/system/mutex.h"
#include "headrace/stats.h"

namespace headrace::internal {

// Writes one iterator's TensorBoard scalars. Thread-safe.
class SummaryWriter {
 public:
  // Appends to this process's event file in `directory` what has happened since the last call.
  void write(const std::filesystem::path& directory, std::int64_t step, const Stats& stats);

 private:
  Mutex mutex_;
  Stats last_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headrace::internal
