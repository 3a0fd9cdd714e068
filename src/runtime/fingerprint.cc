#include "runtime/fingerprint.h"

#include "core/file.h"

namespace headrace::internal {
namespace {

std::uint64_t add(std::uint64_t hash, const Node& node, bool of_output, bool length_matters) {
  if (!node.identity.empty()) {
    hash = split_mix(stable_hash(node.identity, hash), node.inputs.size());
    if (length_matters) hash = split_mix(hash, node.length);
    if (of_output) {
      hash = split_mix(stable_hash(node.adjustable, hash), node.stage->digest());
      hash = hash_contents(node.sampled_files, hash);
    } else if (node.as<OrderStage>() != nullptr && node.traits.access == Access::kStream) {
      ++hash;  // It keeps its own state on a stream, and none on a table.
    }
  }
  for (const NodePtr& input : node.inputs) {
    hash = add(hash, *input, of_output, length_matters || node.depends_on_length);
  }
  return hash;
}

}  // namespace

std::uint64_t position_fingerprint(const Node& root) { return add(0, root, false, false); }

std::uint64_t output_fingerprint(const Node& root) {
  const Replica replica = root.traits.replica.value_or(Replica{0, 1});
  return add(split_mix(replica.rank, replica.count), root, true, true);
}

}  // namespace headrace::internal
