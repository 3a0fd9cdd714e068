#include "runtime/node.h"

#include <utility>

#include "core/errors.h"
#include "core/file.h"
#include "runtime/fingerprint.h"
#include "runtime/format1.h"
#include "runtime/metered_cursor.h"

namespace headrace {
namespace internal {
namespace {

class OpenerStage final : public Stage {
 public:
  explicit OpenerStage(Node::Opener opener) : opener_(std::move(opener)) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    return opener_(node, context);
  }

 private:
  Node::Opener opener_;
};

void merge(Options& options, const Options& later) {
  if (later.seed) options.seed = later.seed;
  if (later.threads) options.threads = later.threads;
  if (later.memory_budget) options.memory_budget = later.memory_budget;
  if (later.deterministic) options.deterministic = later.deterministic;
  if (later.optimize) options.optimize = later.optimize;
  if (later.trace) options.trace = later.trace;
}

void merge(Traits& traits, const Traits& other) {
  if (traits.access == Access::kRandom) traits.obstacle = other.obstacle;
  traits.access = std::min(traits.access, other.access);
  if (traits.unrepeatable.empty()) traits.unrepeatable = other.unrepeatable;
  traits.batched &= other.batched;
  if (traits.batch_size != other.batch_size) traits.batch_size = 0;
  traits.random_stages = std::max(traits.random_stages, other.random_stages);
  traits.reshuffled |= other.reshuffled;
  traits.shuffle_seeds.insert(traits.shuffle_seeds.end(), other.shuffle_seeds.begin(),
                              other.shuffle_seeds.end());
  traits.substitutes |= other.substitutes;
  traits.divided |= other.divided;
  if (traits.history == nullptr) traits.history = other.history;
  traits.shard += other.shard;
  if (!traits.replica) traits.replica = other.replica;
  if (!traits.placement || (other.placement && other.placement->limited)) {
    traits.placement = other.placement;
  }
  merge(traits.options, other.options);
}

}  // namespace

const NodePtr& Node::of(const Dataset& dataset) {
  if (dataset.shared_ == nullptr) fail(Code::kFailedPrecondition, "this Dataset was moved from");
  return dataset.shared_->node;
}

const std::shared_ptr<EpochCount>& Node::epochs(const Dataset& dataset,
                                                std::optional<std::uint64_t> likeness) {
  const Node& node = *of(dataset);
  Dataset::Shared& shared = *dataset.shared_;
  std::call_once(shared.counting, [&] {
    const std::shared_ptr<History>& history = node.traits.history;
    shared.epochs = history != nullptr ? history->count_for(likeness_of(node, likeness))
                                       : std::make_shared<EpochCount>();
  });
  return shared.epochs;
}

Node Node::source(std::string name) {
  Node node;
  node.identity = node.name = std::move(name);
  node.traits.access = Access::kRandom;
  return node;
}

Node Node::after(const Dataset& input, std::string name) {
  Node node = source(std::move(name));
  node.inputs = {of(input)};
  node.traits = node.input()->traits;
  return node;
}

Node Node::after(const std::vector<Dataset>& inputs, std::string name) {
  require(!inputs.empty(), name, "there must be at least 1 dataset");
  Node node = after(inputs.front(), std::move(name));
  for (const Dataset& input : std::span(inputs).subspan(1)) {
    merge(node.traits, node.inputs.emplace_back(of(input))->traits);
  }
  node.traits.spec.reset();
  node.traits.cardinality = kUnknown;
  return node;
}

void Node::depend_on_files(FileList list) {
  absl::StrAppend(&identity, list.fingerprint());
  listed = std::make_shared<const FileList>(std::move(list));
}

void Node::keep_history() {
  if (traits.history == nullptr) traits.history = std::make_shared<History>();
}

void Node::limit_access(Access level) {
  if (traits.access == Access::kRandom) traits.obstacle = name;
  traits.access = std::min(traits.access, level);
}

void Node::require_random_access(std::string_view advice) const {
  require(traits.access == Access::kRandom, name,
          absl::StrCat("this needs random access, which ", traits.obstacle, " does not have; ",
                       std::string(advice)));
  require(traits.cardinality != kInfinite, name, "the input never ends; put this before repeat()");
}

void Node::vary_length() {
  require(!traits.replica, name,
          "this could give the replicas different numbers of steps, so put it before for_replica");
  require_host();
  limit_access(Access::kStream);
  traits.cardinality = kUnknown;
  varies_length = true;
}

void Node::hold_elements() {
  require_host();
  depends_on_length = holds_elements = true;
  if (const auto& replica = traits.replica) {
    absl::StrAppend(&identity, " on ", replica->rank, " of ", replica->count);
  }
}

void Node::require_host() const {
  require(!traits.placement, name, "this stage runs on the host, so put it before to_device");
}

CursorPtr Node::open(const Context& context) const {
  CursorPtr cursor = open_bare(context);
  if (context.resources->profile.account(meter) == nullptr) return cursor;
  return std::make_unique<MeteredCursor>(std::move(cursor), *meter);
}

CursorPtr Node::open_bare(const Context& context) const {
  if (meter != nullptr) meter->opened = true;
  Context own = context.with_meter(meter);
  own.keeps_order |= needs_order;
  CursorPtr cursor = stage->open(*this, own);
  if (holds_elements && context.resources->restores_format1)
    format1::convert_held_elements(*cursor, *this, context);
  return cursor;
}

Dataset Node::finish(std::shared_ptr<const Stage> behaviour) && {
  stage = std::move(behaviour);
  return Dataset(std::move(*this));
}

Dataset Node::finish(Opener opener) && {
  return std::move(*this).finish(std::make_shared<OpenerStage>(std::move(opener)));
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
  internal::merge(node.traits.options, options);
  return Dataset(std::move(node));
}

}  // namespace headrace
