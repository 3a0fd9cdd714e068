// The contract between stages. A stage's own cursor derives from one of those in cursor_bases.h.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/item.h"
#include "runtime/row_run.h"

namespace headrace::internal {

// A cursor's position: its state at some earlier moment, and how many items it has given since.
struct Snapshot {
  struct Data {
    std::vector<std::uint64_t> numbers;
    std::vector<Item> items;
    std::vector<Snapshot> inputs;
  };

  std::shared_ptr<const Data> data;
  std::int64_t skip = 0;
};

enum class Readiness : std::uint8_t {
  kReady,    // next() has an item, and will call no user's function and wait for no other thread.
  kPending,  // Other threads are still making the item.
  kUnknown,  // Only next() can tell.
};

// One stage's place in one pass. Only one thread at a time calls a cursor, so it needs no locks.
// An exception from any method is fatal: nothing but the destructor may follow.
class Cursor {
 public:
  virtual ~Cursor() = default;

  // Overwrites `out` with the next item. Returns false at the end, and goes on doing so.
  virtual bool next(Item& out) = 0;

  // Overwrites `out` with the next items, up to `most` of them. Returns false, and takes nothing,
  // if only next() can go on: at an item that has failed, say, or at the end.
  virtual bool next_run(std::int64_t /*most*/, RowRun& /*out*/) { return false; }

  // Passes over up to `count` items, errors included, and returns how many there were.
  virtual std::int64_t skip(std::int64_t count);

  // Waits up to `limit` for the next item, without taking it. Unlike next(), this can be given up
  // with nothing lost.
  virtual Readiness await(std::chrono::milliseconds /*limit*/) { return Readiness::kUnknown; }

  // Cheap: tensors are shared, not copied.
  virtual Snapshot save() = 0;

  // Only before the first next() or skip().
  virtual void restore(const Snapshot& snapshot) = 0;

  // True if skip() takes constant time, as in range(). A Window then needs no periodic snapshots.
  virtual bool seeks() const { return false; }

  // How much Snapshot::skip has grown, now that this cursor has given `given` items. Snapshot::skip
  // counts the items of the nearest StatefulCursor, so a batch stands for several.
  virtual std::int64_t progress(std::int64_t given) const { return given; }

  // True if the cursor works on other threads, and so charges its own time to its stage.
  virtual bool times_itself() const { return false; }
};

using CursorPtr = std::unique_ptr<Cursor>;

}  // namespace headrace::internal
