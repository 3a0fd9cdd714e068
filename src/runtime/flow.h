// How a stage's output relates to its input. Rewrites and checkpoints derive what they may do from
// this, so a new stage needs no change to them.
#pragma once

#include <cstdint>

namespace headrace::internal {

// How cheaply the element at a given position can be found. Each level includes those before it.
enum class Access : std::uint8_t {
  kStream,   // Only by reading everything before the element.
  kForward,  // By arithmetic, which is cheap while positions ascend.
  kRandom,   // By arithmetic, in any order.
};

struct Flow {
  enum class Kind : std::uint8_t {
    kRelay,     // Every element, unchanged and in order, as from prefetch.
    kPick,      // Unchanged elements, chosen by their positions, as from take or repeat.
    kOneToOne,  // One element from each, with no regard to the others, as from map.
    kGroups,    // One element from every `group_size`, with no regard to the others, as from batch.
    kVarying,   // As many elements as the data decides, as from filter.
    kOther,     // Anything else, such as a source, a shuffle or a zip. Rewrites assume nothing.
  };

  // What the stage's cursors do about Cursor::next_run().
  enum class Runs : std::uint8_t { kNone, kForwards, kGives };

  static Flow relay() { return {.kind = Kind::kRelay, .runs = Runs::kForwards}; }
  static Flow pick() { return {.kind = Kind::kPick, .runs = Runs::kForwards}; }
  static Flow one_to_one() { return {Kind::kOneToOne}; }
  static Flow groups(std::int64_t size) { return {Kind::kGroups, size}; }
  static Flow varying() { return {Kind::kVarying}; }
  static Flow other() { return {Kind::kOther}; }

  // Whether the stage hands on its input's own elements, and holds no more than a Window does.
  bool keeps_elements() const { return kind == Kind::kRelay || kind == Kind::kPick; }

  // Whether position n of the output comes from position n of the input alone.
  bool keeps_positions() const { return kind == Kind::kRelay || kind == Kind::kOneToOne; }

  // How many consecutive input elements make each output element, or 0 if that is not fixed.
  std::int64_t inputs_per_element() const { return keeps_positions() ? 1 : group_size; }

  Kind kind;
  std::int64_t group_size = 0;
  Runs runs = Runs::kNone;

  // The best access that the output can have, whatever the input has. See Node::limit_access().
  Access best_access = Access::kRandom;

  // Whether the stage relies on its inputs' order, so that deterministic = false stops here.
  bool needs_order = false;
};

}  // namespace headrace::internal
