#include <algorithm>

#include "core/tensors.h"
#include "plan/plan.h"
#include "stages/batching/batch.h"
#include "stages/mapping/map.h"
#include "stages/sources/detail/table.h"

namespace headrace::internal {
namespace {

// Whether a table's rows can be copied a column at a time, with a dimension to spare for the run.
bool can_gather(const Node& table) {
  return std::ranges::all_of(table.traits.spec->tensors(), [](const TensorSpec& spec) {
    return !is_string(spec.dtype) && spec.shape.rank() + 2 <= Shape::kMaxRank;
  });
}

// How many rows of `spec` make a task of a useful size. A string counts as 1 KiB.
std::int64_t run_size_for(const Spec& spec) {
  std::size_t row_bytes = 1;
  for (const TensorSpec& field : spec.tensors())
    row_bytes += array_bytes(field) * (is_string(field.dtype) ? 1024 / size_of(field.dtype) : 1);
  return std::clamp<std::int64_t>(kRunBytes / row_bytes, 1, 1024);
}

// `node`, with the maps upstream set to take runs, or null if its cursor would give none. A table's
// rows are read only by whoever takes the run, so they must not pass a stage that looks for errors.
NodePtr giving_runs(const NodePtr& node, bool must_be_read = false) {
  if (node->as<RowsStage>() != nullptr) return can_gather(*node) && !must_be_read ? node : nullptr;
  if (node->flow.runs == Flow::Runs::kGives) return node;
  if (node->flow.runs == Flow::Runs::kForwards) {
    NodePtr input = giving_runs(node->input(), must_be_read || !node->flow.keeps_elements());
    return input != nullptr ? rewired(*node, std::move(input)) : nullptr;
  }
  const auto* map = node->as<MapStage>();
  if (map == nullptr || !map->schedule.parallel() || !map->schedule.ordered ||
      !map->transform.takes_runs() || !is_complete(node->traits.spec))
    return nullptr;
  NodePtr input = giving_runs(node->input());
  if (input == nullptr) return nullptr;
  auto in_runs = std::make_shared<MapStage>(*map);
  in_runs->run_size = run_size_for(*node->traits.spec);
  return rewired(*node, std::move(input), std::move(in_runs));
}

// Whether only stages that hold no rows stand between a reader and `node`'s output.
bool comes_straight_from_reader(const Node& node) {
  if (node.flow.runs == Flow::Runs::kForwards) return comes_straight_from_reader(*node.input());
  return node.flow.runs == Flow::Runs::kGives;
}

}  // namespace

NodePtr choose_batching(const NodePtr& node) {
  const auto* batch = node->as<BatchStage>();
  if (batch == nullptr) return node;
  auto chosen = std::make_shared<BatchStage>(*batch);
  chosen->borrows = !batch->combine && comes_straight_from_reader(*node->input());
  if (is_complete(batch->row_spec) && batch->transform.takes_runs()) {
    if (NodePtr input = giving_runs(node->input())) {
      chosen->method = BatchStage::Method::kInRuns;
      return rewired(*node, std::move(input), std::move(chosen));
    }
  }
  if (node->input()->as<RowsStage>() != nullptr) chosen->method = BatchStage::Method::kFromTable;
  return rewired(*node, node->input(), std::move(chosen));
}

}  // namespace headrace::internal
