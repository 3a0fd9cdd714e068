// How a stage that may run in parallel, or ahead, says what to do. open_work() makes its cursor.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/node.h"
#include "runtime/scheduling/slot_work.h"

namespace headrace::internal {

// One item on its way through a stage. A Work may extend the type.
struct ItemSlot : Slot {
  // The input's position, and its progress() at that moment.
  struct Stamp {
    Snapshot position;
    std::int64_t progress = 0;
  };

  Item item;
  std::int64_t consumed = 0;  // How many input items this one stands for.

  // In place of `item`, a slot in a Window may hold one result for each of several input items:
  // together in `run`, or else one by one in `rows`.
  RowRun run;
  std::vector<Item> rows;

  // These belong to the cursor that runs the Work.
  std::int64_t progress = 0;               // The input's, after this slot.
  std::vector<std::int64_t> row_progress;  // The same after each of `rows`, if it pulled them.
  std::optional<Stamp> stamp;              // Taken after this slot.
  bool stamp_demanded = false;
};

// The steps of a SlotWork, for a stage that makes items from those of its input. A Work keeps no
// state that affects the output, so the stage's position is its input's. The defaults pass items
// through.
class Work {
 public:
  virtual ~Work() = default;

  virtual std::unique_ptr<ItemSlot> make_slot() const { return std::make_unique<ItemSlot>(); }
  virtual bool pull(Cursor& input, ItemSlot& slot);
  virtual void fill(ItemSlot& /*slot*/, std::int64_t /*begin*/,
                    std::int64_t /*end*/) const noexcept {}
  virtual void finish(ItemSlot& /*slot*/) {}  // It completes slot.item.
  virtual std::size_t bytes(const ItemSlot& slot) const;
  virtual bool has_room() const { return true; }

  // If this is above 0, pull() finds up to that many of the input's items in slot.rows already, and
  // is not called for none. fill() replaces each with its result.
  virtual std::int64_t rows_per_slot() const { return 0; }

  // Passes over `count` items without making them.
  virtual std::int64_t skip(Cursor& input, std::int64_t count) const { return input.skip(count); }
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
