#include "stages/ordering/detail/reopen.h"

namespace headrace::internal {
namespace {

// The source of files that `node` follows element for element, or null.
const FileSource* source_of(const Node& node) {
  if (node.file_source != nullptr) return node.file_source.get();
  const bool follows = node.flow.keeps_positions() && !node.identity.depends_on_length;
  return follows ? source_of(*node.input()) : nullptr;
}

// A copy of `node`, which has a source_of(), on another `source`.
Node on_source(const Node& node, const Node& source) {
  if (node.file_source == nullptr)
    return node.on_input(std::make_shared<const Node>(on_source(*node.input(), source)));
  Node replaced = source;
  replaced.traits.options = node.traits.options;
  replaced.traits.history = node.traits.history;
  return replaced;
}

}  // namespace

std::optional<Dataset> with_source_remade(const Dataset& dataset,
                                          absl::FunctionRef<Dataset(const FileSource&)> remake) {
  const Node& node = *Node::of(dataset);
  const FileSource* source = source_of(node);
  if (source == nullptr) return std::nullopt;
  return on_source(node, *Node::of(remake(*source))).finish();
}

Dataset with_index(const Dataset& dataset, std::string_view stage) {
  if (Node::of(dataset)->traits.access != Access::kStream) return dataset;
  return in_stage(stage, [&] {
    const auto indexed = [](const FileSource& files) { return files.indexed(); };
    return with_source_remade(dataset, indexed).value_or(dataset);
  });
}

}  // namespace headrace::internal
