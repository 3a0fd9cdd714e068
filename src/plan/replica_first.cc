#include "plan/plan.h"
#include "stages/batch.h"
#include "stages/share.h"

namespace headrace::internal {
namespace {

constexpr char kForReplica[] = "for_replica";

// Picks the replica's rows of a stream, as far upstream as they are the same rows.
NodePtr rows_of_stream(const Deal& deal, const NodePtr& rows) {
  if (rows->one_to_one) return rewired(*rows, rows_of_stream(deal, rows->input()));
  const auto share = relay(kForReplica, rows, share_stage(deal, kInfinite));
  share->traits.access = Access::kStream;
  return share;
}

// `node` has a batch behind it.
NodePtr shares_of(const Replica& replica, const Node& node) {
  const auto* batch = node.as<BatchStage>();
  if (batch == nullptr) return rewired(node, shares_of(replica, *node.input()));
  const Deal deal{batch->size, batch->drop_remainder, replica};
  auto local = std::make_shared<BatchStage>(*batch);
  local->size = deal.rows_per_step();
  local->drop_remainder = false;

  const NodePtr& rows = node.input();
  if (rows->traits.access == Access::kStream)
    return rewired(node, rows_of_stream(deal, rows), local);
  const std::int64_t total = rows->traits.cardinality;
  const auto share =
      relay(kForReplica, rows, share_stage(deal, total));  // gather_last takes it upstream.
  if (total != kInfinite) share->traits.cardinality = deal.rows_read(total);
  return relay(kForReplica, rewired(node, share, local), steps_stage(deal, total));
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
  if (node->meter != nullptr && stage->replica.count > 1) node->meter->note = shared_work(batch);
  if (batch == nullptr) return node;
  auto divided = std::make_shared<ForReplicaStage>(*stage);
  divided->divided = true;
  auto result = rewired(*node, shares_of(stage->replica, *node->input()), std::move(divided));
  result->relays = !stage->pad;
  return result;
}

}  // namespace headrace::internal
