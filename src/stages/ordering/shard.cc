#include "stages/joining/detail/join.h"
#include "stages/ordering/detail/reopen.h"
#include "stages/ordering/detail/stride.h"

namespace headrace {
namespace internal {
namespace {

Dataset shard_files(const Dataset& dataset, const std::string& name, std::int64_t count,
                    std::int64_t index) {
  const std::optional<Dataset> part = in_stage(name, [&] {
    return with_source_remade(dataset,
                              [&](const FileSource& files) { return files.part(count, index); });
  });
  require(part.has_value(), name,
          "by_file must come right after a reader of files, or maps of one");
  Node node = Node::after(part.value(), name, Flow::relay());
  node.identity.text += "by file";
  if (count > 1) node.traits.shard = split_mix(node.traits.shard, index);
  // A shard gets keys of its own, as its positions are those of every other shard.
  return std::move(node).finish(child_key_stage(index));
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::shard(std::int64_t num_shards, std::int64_t index,
                       const ShardOptions& options) const {
  Node node =
      Node::after(*this, absl::StrCat("shard(", num_shards, ", ", index, ")"), Flow::pick());
  require(num_shards >= 1, node.name(), "there must be at least 1 shard");
  require(index >= 0 && index < num_shards, node.name(),
          absl::StrCat("the index must be from 0 to ", num_shards - 1));
  if (options.by_file) return shard_files(*this, node.name(), num_shards, index);
  node.flow.needs_order = true;
  node.traits.divided |= num_shards > 1 && node.traits.reshuffled;
  if (num_shards > 1) node.traits.shard = split_mix(node.traits.shard, index);
  return finish_strided(std::move(node), {index, num_shards});
}

}  // namespace headrace
