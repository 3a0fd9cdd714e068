#include "stages/reopen.h"

#include "runtime/node.h"
#include "stages/join.h"

namespace headrace::internal {
namespace {

// The source of files that `node` follows element for element, or null.
const FileSource* source_of(const Node& node) {
  if (node.files != nullptr) return node.files.get();
  return node.one_to_one && !node.depends_on_length ? source_of(*node.input()) : nullptr;
}

// A copy of `node`, which has a source_of(), on another `source`.
Node on_source(const Node& node, const Node& source) {
  if (node.files != nullptr) {
    Node replaced = source;
    replaced.traits.options = node.traits.options;
    replaced.traits.spec = node.traits.spec;
    replaced.traits.history = node.traits.history;
    return replaced;
  }
  Node copy = node;
  copy.inputs = {std::make_shared<const Node>(on_source(*node.input(), source))};
  const Node& input = *copy.input();
  // A prefetch ends random access, whatever its input has.
  if (!node.relays || node.as<OrderStage>() != nullptr) {
    copy.traits.access = input.traits.access;
    copy.traits.obstacle = input.traits.obstacle;
  } else if (input.traits.access == Access::kRandom) {
    copy.traits.obstacle = node.name;
  }
  copy.traits.cardinality = input.traits.cardinality;
  copy.gives_runs &= input.gives_runs;
  return copy;
}

}  // namespace

Dataset with_index(const Dataset& dataset, std::string_view stage) {
  const Node& node = *Node::of(dataset);
  const FileSource* source = source_of(node);
  if (source == nullptr || node.traits.access != Access::kStream) return dataset;
  return on_source(node, *Node::of(in_stage(stage, [&] { return source->indexed(); }))).finish();
}

Dataset shard_files(const Dataset& dataset, std::string name, std::int64_t count,
                    std::int64_t index) {
  const Node& whole = *Node::of(dataset);
  const FileSource* source = source_of(whole);
  require(source != nullptr, name,
          "by_file must come right after a reader of files, or maps of one");
  const Dataset part = in_stage(name, [&] { return source->part(count, index); });
  Node node = Node::after(on_source(whole, *Node::of(part)).finish(), std::move(name));
  node.identity += "by file";
  node.relays = node.one_to_one = true;
  node.gives_runs = node.input()->gives_runs;
  if (count > 1) node.traits.shard = split_mix(node.traits.shard, index);
  // A shard gets keys of its own, as its positions are those of every other shard.
  return std::move(node).finish(child_key_stage(index));
}

}  // namespace headrace::internal
