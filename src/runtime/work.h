// How a stage says what to do, and leaves when and where to a Window.
#pragma once

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "runtime/node.h"

namespace headrace::internal {

// One item on its way through a stage. Slots are reused, and a Work may extend the type.
struct Slot {
  virtual ~Slot() = default;

  Item item;
  std::int64_t consumed = 0;  // How many input items it stands for.
  std::int64_t parts = 0;     // How many pieces fill() has to do.
};

// Makes each item in three steps. It keeps no state that affects the output, so the stage's
// position is its input's. The defaults pass items through.
class Work {
 public:
  virtual ~Work() = default;

  virtual std::unique_ptr<Slot> make_slot() const { return std::make_unique<Slot>(); }

  // First, in order: takes what the slot needs from `input`. Returns false at the end.
  virtual bool pull(Cursor& input, Slot& slot);

  // Second, on any number of threads at once: does parts [begin, end). It never pulls.
  virtual void fill(Slot& /*slot*/, std::int64_t /*begin*/, std::int64_t /*end*/) const noexcept {}

  // Third, in order, on the thread that takes the item: completes slot.item. It may overlap pull().
  // A Window does not time it, so one with much to do needs a Span.
  virtual void finish(Slot& /*slot*/) {}

  // Passes over `count` items without making them.
  virtual std::int64_t skip(Cursor& input, std::int64_t count) const { return input.skip(count); }

  // The memory that a slot holds while no fill() is running on it.
  virtual std::size_t bytes(const Slot& slot) const;

  // If false, nothing is pulled until the reader has had every item and waits for another. Called
  // on any thread.
  virtual bool has_room() const { return true; }
};

// Where and how far ahead a Work runs.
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
  Knobs knobs() const;
  bool operator==(const Schedule&) const = default;
};

using InputOpener = absl::FunctionRef<CursorPtr(const Context&)>;

// Opens `input`, and returns the cursor that runs `work` over it.
CursorPtr open_work(std::unique_ptr<Work> work, const Schedule& schedule, InputOpener input,
                    const Context& context);
CursorPtr open_work(std::unique_ptr<Work> work, const Schedule& schedule, const Node& input,
                    const Context& context);

// The parallel calls that a user has asked for. Throws if they are out of range.
std::int64_t checked_calls(std::int64_t num_parallel_calls, std::string_view stage);

// What a stage with deterministic = false notes as its SaveObstacle.
inline constexpr char kUnorderedObstacle[] =
    "with deterministic = false the order cannot be repeated; leave it true to resume exactly";

}  // namespace headrace::internal
