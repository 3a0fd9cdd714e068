#include "plan/plan.h"
#include "stages/batching/batch.h"
#include "stages/replicas/detail/share.h"

namespace headrace::internal {
namespace {

constexpr char kForReplica[] = "for_replica";

// Picks the replica's rows of a stream, as far upstream as they are the same rows.
NodePtr rows_of_stream(const Sharing& sharing, const NodePtr& rows) {
  if (rows->flow.keeps_positions()) return rewired(*rows, rows_of_stream(sharing, rows->input()));
  const auto share = relay(kForReplica, rows, share_stage(sharing, kInfinite));
  share->traits.access = Access::kStream;
  return share;
}

// `node` has a batch behind it.
NodePtr shares_of(const Replica& replica, const Node& node) {
  const auto* batch = node.as<BatchStage>();
  if (batch == nullptr) return rewired(node, shares_of(replica, *node.input()));
  const Sharing sharing{batch->size, batch->drop_remainder, replica};
  auto local = std::make_shared<BatchStage>(*batch);
  local->size = sharing.rows_per_step();
  local->drop_remainder = false;

  const NodePtr& rows = node.input();
  if (rows->traits.access == Access::kStream)
    return rewired(node, rows_of_stream(sharing, rows), local);
  const std::int64_t total = rows->traits.cardinality;
  const auto share =
      relay(kForReplica, rows, share_stage(sharing, total));  // gather_last takes it upstream.
  if (total != kInfinite) share->traits.cardinality = sharing.rows_read(total);
  return relay(kForReplica, rewired(node, share, local), steps_stage(sharing, total));
}

// What explain() says of the work that is not divided.
const char* shared_work(const Node* batch) {
  if (batch == nullptr) return "every replica does all the work above";
  if (batch->input()->traits.access != Access::kStream) return "";
  return "every replica reads the whole stream; only the maps just before batch are divided";
}

}  // namespace

NodePtr replica_first(const NodePtr& node) {
  const auto* stage = node->as<ForReplicaStage>();
  if (stage == nullptr) return node;
  const Node* batch = batch_behind(*node->input());
  if (node->display.meter != nullptr && stage->replica.count > 1)
    node->display.meter->note = shared_work(batch);
  if (batch == nullptr) return node;
  auto divided = std::make_shared<ForReplicaStage>(*stage);
  divided->divided = true;
  auto result = rewired(*node, shares_of(stage->replica, *node->input()), std::move(divided));
  if (!stage->pad) result->flow.kind = Flow::Kind::kPick;
  return result;
}

}  // namespace headrace::internal
