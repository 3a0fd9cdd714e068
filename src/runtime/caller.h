// What the runtime knows about the thread that it is running on.
#pragma once

#include "core/memory/block_pool.h"
#include "core/system/interrupts.h"
#include "storage/errand.h"

namespace headrace::internal {

struct Resources;

// Marks this thread as working for one iterator, so that a user's function which calls back into
// that iterator can be kept from waiting for itself, and so that what it builds reuses that
// iterator's memory. Its requests to storage end when that iterator is closed.
class WorkingFor {
 public:
  explicit WorkingFor(const Resources& iterator);
  WorkingFor(const WorkingFor&) = delete;
  WorkingFor& operator=(const WorkingFor&) = delete;
  ~WorkingFor();

  static bool includes(const Resources& iterator);

 private:
  const Resources& iterator_;
  const WorkingFor* outer_;
  PoolScope memory_;
  ErrandScope errand_;
};

// Iterators that this thread makes while it lives do all their work inside next(), on the caller's
// thread. That is how a loop without a pipeline works, which benchmarks compare with.
class InlineScope {
 public:
  InlineScope();
  InlineScope(const InlineScope&) = delete;
  InlineScope& operator=(const InlineScope&) = delete;
  ~InlineScope();

  static bool active();
};

}  // namespace headrace::internal
