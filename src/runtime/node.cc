#include "runtime/node.h"

#include <utility>

#include "core/errors.h"

namespace headrace {
namespace internal {

const NodePtr& Node::of(const Dataset& dataset) {
  if (dataset.shared_ == nullptr) fail(Code::kFailedPrecondition, "this Dataset was moved from");
  return dataset.shared_->node;
}

Node Node::source(std::string name) {
  Node node;
  node.identity = node.name = std::move(name);
  node.traits.access = Access::kRandom;
  return node;
}

Node Node::after(const Dataset& input, std::string name) {
  Node node = source(std::move(name));
  node.input = of(input);
  node.traits = node.input->traits;
  return node;
}

void Node::limit_access(Access level) {
  if (traits.access == Access::kRandom) traits.obstacle = name;
  traits.access = std::min(traits.access, level);
}

void Node::require_host() const {
  require(!traits.placement, name, "this stage runs on the host, so put it before to_device");
}

Dataset Node::finish(std::shared_ptr<const Stage> behaviour) && {
  stage = std::move(behaviour);
  return Dataset(std::move(*this));
}

}  // namespace internal

using internal::Node;

Dataset::Dataset(Node node) : shared_(std::make_shared<Shared>()) {
  shared_->node = std::make_shared<const Node>(std::move(node));
}

std::int64_t Dataset::cardinality() const { return Node::of(*this)->traits.cardinality; }

const std::optional<Spec>& Dataset::element_spec() const { return Node::of(*this)->traits.spec; }

Dataset Dataset::with_options(const Options& options) const {
  const int threads = options.threads.value_or(1);
  internal::require(threads >= 1 && threads <= internal::kMaxThreads, "with_options",
                    "threads must be from 1 to 1024");
  Node node = *Node::of(*this);
  Options& merged = node.traits.options;
  if (options.seed) merged.seed = options.seed;
  if (options.threads) merged.threads = options.threads;
  if (options.memory_budget) merged.memory_budget = options.memory_budget;
  if (options.optimize) merged.optimize = options.optimize;
  return Dataset(std::move(node));
}

}  // namespace headrace
