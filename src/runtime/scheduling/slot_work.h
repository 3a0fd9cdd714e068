// What a Window runs, and on what schedule.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "headrace/options.h"
#include "runtime/tuning/policy.h"

namespace headrace::internal {

// Room for one result on its way through a Window. Slots are reused. Each SlotWork extends the
// type.
struct Slot {
  virtual ~Slot() = default;

  std::int64_t parts = 0;  // How many pieces fill() has to do.
};

// Makes each result in three steps, and leaves it to the Window when and where they run.
class SlotWork {
 public:
  virtual ~SlotWork() = default;

  virtual std::unique_ptr<Slot> make_slot() const = 0;

  // First, in order: takes what the slot needs, and sets its parts. Returns false at the end.
  virtual bool pull(Slot& slot) = 0;

  // Second, on any number of threads at once: does parts [begin, end).
  virtual void fill(Slot& slot, std::int64_t begin, std::int64_t end) const noexcept = 0;

  // Third, in order, on the thread that takes the slot. This may overlap pull(). The Window does
  // not time this step, so one with much to do needs a Span.
  virtual void finish(Slot& /*slot*/) {}

  // The memory that a slot holds while no fill() is running on it.
  virtual std::size_t bytes(const Slot& slot) const = 0;

  // While this is false, nothing is pulled until the reader has had every slot and waits for
  // another. It is called on any thread.
  virtual bool has_room() const { return true; }

  // True if pull() only passes things on, which costs less than timing it would.
  virtual bool is_trivial() const { return false; }
};

// Where and how far ahead a SlotWork runs.
struct Schedule {
  enum class Kind : std::uint8_t {
    kSerial,    // On the thread that asks for the item.
    kAhead,     // On one thread of its own. It has no parts.
    kPool,      // With fill() on the pool.
    kBlocking,  // With fill() on plain threads.
  };

  Kind kind = Kind::kSerial;
  std::int64_t parallelism = kAutotune;  // Calls of fill() at once.
  std::int64_t depth = kAutotune;        // Slots between pull() and finish().
  bool ordered = true;     // If not, slots have one part, and are finished as they become ready.
  bool on_device = false;  // Whether slots hold GPU or pinned memory.

  // Reading `depth` items ahead, which for 0 is not at all.
  static Schedule ahead(std::int64_t depth) {
    return {.kind = depth == 0 ? Kind::kSerial : Kind::kAhead, .depth = depth};
  }

  bool parallel() const { return kind == Kind::kPool || kind == Kind::kBlocking; }

  Knobs knobs() const {
    Knobs knobs{.calls = parallelism, .depth = depth, .on_device = on_device};
    if (kind == Kind::kPool) knobs.kind = Knobs::Calls::kPool;
    if (kind == Kind::kBlocking) knobs.kind = Knobs::Calls::kBlocking;
    return knobs;
  }

  bool operator==(const Schedule&) const = default;
};

}  // namespace headrace::internal
