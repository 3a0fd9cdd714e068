// What rewrites and other stages use of Dataset::batch.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/work.h"
#include "stages/batching/detail/group.h"
#include "stages/mapping/detail/transform.h"

namespace headrace::internal {

struct BatchStage final : Stage {
  enum class Method : std::uint8_t {
    kRowByRow,
    kFromTable,  // Row by row, but each row is read from the input's table in parallel too.
    kInRuns,     // Many rows at a time, a column at a time.
  };

  CursorPtr open(const Node& node, const Context& context) const override;
  std::shared_ptr<const Stage> renamed(const std::string& other) const override;

  // Passes over the rows of `count` batches, and returns how many batches there were.
  std::int64_t skip(Cursor& input, std::int64_t count) const;

  std::string name;
  std::int64_t size = 0;
  bool drop_remainder = false;
  std::optional<Spec> row_spec;

  // Makes each batch once all its rows are there, in place of stacking. Then there is no
  // `row_spec`.
  Combine combine{};

  // Set by rewrites.
  Transform transform;                // Applied to each row first.
  Schedule schedule;                  // Of that transform.
  std::shared_ptr<BlockPool> memory;  // For the batches. By default, the iterator's.
  Method method = Method::kRowByRow;
  bool borrows = false;  // Whether rows may be views of much more, as they are copied at once.
};

}  // namespace headrace::internal
