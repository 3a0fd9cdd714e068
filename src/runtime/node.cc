#include "runtime/node.h"

#include <utility>

#include "core/errors.h"
#include "runtime/identity/fingerprint.h"
#include "runtime/identity/format1.h"
#include "runtime/metrics/metered_cursor.h"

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
  return {.identity = {name}, .display = {std::move(name)}, .flow = Flow::other()};
}

Node Node::after(const Dataset& input, std::string name, Flow flow) {
  Node node = source(std::move(name));
  node.flow = flow;
  node.inputs = {of(input)};
  node.traits = node.input()->traits;
  if (!flow.keeps_elements()) node.traits.notes.clear();
  if (flow.kind != Flow::Kind::kVarying) return node;
  require(!node.traits.replica, node.name(),
          absl::StrCat("this could give the replicas different numbers of steps, so put it ",
                       node.traits.has_streams ? "inside each stream" : "before for_replica"));
  node.require_host();
  node.limit_access(Access::kStream);
  node.traits.cardinality = kUnknown;
  return node;
}

Node Node::after(const std::vector<Dataset>& inputs, std::string name) {
  require(!inputs.empty(), name, "there must be at least 1 dataset");
  Node node = after(inputs.front(), std::move(name), Flow::other());
  node.traits.spec.reset();
  node.traits.cardinality = kUnknown;
  node.traits.notes = node.inputs.front()->traits.notes;
  for (const Dataset& input : std::span(inputs).subspan(1))
    node.traits.merge(node.inputs.emplace_back(of(input))->traits);
  return node;
}

Node Node::on_input(NodePtr other) const {
  Node copy = *this;
  copy.inputs = {std::move(other)};
  static_cast<AccessTraits&>(copy.traits) = copy.input()->traits;
  copy.traits.cardinality = copy.input()->traits.cardinality;
  copy.limit_access(flow.best_access);
  return copy;
}

void Node::limit_access(Access level) {
  flow.best_access = std::min(flow.best_access, level);
  if (traits.access == Access::kRandom && level != Access::kRandom) traits.obstacle = name();
  traits.access = std::min(traits.access, level);
}

void Node::depend_on_files(FileList list) {
  absl::StrAppend(&identity.text, list.fingerprint());
  identity.listed = std::make_shared<const FileList>(std::move(list));
}

void Node::keep_history() {
  if (traits.history == nullptr) traits.history = std::make_shared<History>();
}

void Node::hold_elements() {
  require_host();
  identity.depends_on_length = true;
  identity.holds_elements = true;
  if (const auto& replica = traits.replica)
    absl::StrAppend(&identity.text, " on ", replica->rank, " of ", replica->count);
}

void Node::require_random_access(std::string_view advice) const {
  require(traits.access == Access::kRandom, name(),
          absl::StrCat("this needs random access, which ", traits.obstacle, " does not have; ",
                       std::string(advice)));
  require(traits.cardinality != kInfinite, name(),
          "the input never ends; put this before repeat()");
}

void Node::require_rows() const {
  require(!traits.batched || !traits.is_ragged, name(),
          "a ragged batch has no rows to take apart; use padded_batch, or shard before batching");
}

void Node::require_host() const {
  require(!traits.placement, name(), "this stage runs on the host, so put it before to_device");
}

CursorPtr Node::open(const Context& context) const {
  Meter* meter = display.meter;
  if (meter != nullptr) meter->opened = true;
  Context own = context.with_meter(meter);
  own.keeps_order |= flow.needs_order;
  CursorPtr cursor = stage->open(*this, own);
  if (identity.holds_elements && context.resources->restores_format1)
    format1::convert_held_elements(*cursor, *this, context);
  if (context.resources->profile.account(meter) == nullptr) return cursor;
  return std::make_unique<MeteredCursor>(std::move(cursor), *meter);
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
  if (node.traits.cardinality != kUnknown)
    node.traits.endless = node.traits.cardinality == kInfinite;
  shared_->node = std::make_shared<const Node>(std::move(node));
}

Dataset Dataset::named(std::string_view name) const {
  Node node = *Node::of(*this);
  const std::string suffix = absl::StrCat(" \"", std::string(name), "\"");
  node.display.name += suffix;
  if (!node.display.label.empty()) node.display.label += suffix;
  node.display.hidden = false;
  if (auto stage = node.stage->renamed(node.name())) node.stage = std::move(stage);
  return std::move(node).finish();
}

const Options& Dataset::options() const { return Node::of(*this)->traits.options; }

std::int64_t Dataset::cardinality() const { return Node::of(*this)->traits.cardinality; }

const std::optional<Spec>& Dataset::element_spec() const { return Node::of(*this)->traits.spec; }

}  // namespace headrace
