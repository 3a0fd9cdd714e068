#include "stages/joining/zip.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/tensors.h"
#include "stages/joining/detail/join.h"
#include "stages/ordering/detail/shuffle_seed.h"

namespace headrace {
namespace internal {
namespace {

// The tuple or dict that a zip makes.
struct Layout {
  Structure::Kind kind;
  std::vector<Structure::Child> children;

  // `part(i)` is the Element or the Spec of input i. The children keep the last structures that
  // they had, so that the whole is looked up only when one changes.
  template <typename Leaf>
  void assemble(const auto& part, StructureRef& whole, Nested<Leaf>& out) {
    for (std::size_t i = 0; i < children.size(); ++i) {
      const Structure* structure = &part(i).structure();
      if (children[i].structure == structure) continue;
      children[i].structure = structure;
      whole = nullptr;
    }
    if (whole == nullptr) whole = Tensors::structure(kind, children);
    auto leaf = Tensors::reset(out, *whole).begin();
    for (std::size_t i = 0; i < children.size(); ++i)
      leaf = std::ranges::move(part(i).tensors(), leaf).out;
  }
};

class ZipCursor final : public InStepCursor {
 public:
  ZipCursor(std::vector<CursorPtr> inputs, Layout layout)
      : InStepCursor(std::move(inputs)), layout_(std::move(layout)) {}

 private:
  void join(std::span<Item> items, Item& out) override {
    out.clear();
    out.key = {};
    out.absent = items.front().absent;
    for (Item& item : items) {
      out.key = {split_mix(out.key.low, item.key.low), split_mix(out.key.high, item.key.high)};
      if (out.from.file.empty() && !out.error) out.from = std::move(item.from);
      if (!out.error) out.error = item.error;
    }
    if (out.error || out.absent) return;
    layout_.assemble([&](std::size_t i) -> Element& { return items[i].element; }, whole_,
                     out.element);
  }

  Layout layout_;
  StructureRef whole_;
};

class ZipStage final : public JoinStage {
 public:
  ZipStage(Layout layout, std::vector<bool> own_key)
      : layout_(std::move(layout)), own_key_(std::move(own_key)) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    std::vector<CursorPtr> inputs;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      inputs.push_back(node.inputs[i]->open(own_key_[i] ? context.child(i) : context));
    }
    return std::make_unique<ZipCursor>(std::move(inputs), layout_);
  }

  std::shared_ptr<const OrderStage> entry(std::size_t index) const override {
    return own_key_[index] ? make_entry(0, kInt64Max, index) : nullptr;
  }

  std::shared_ptr<const Stage> in_step() const override {
    return with_keys(std::vector<bool>(own_key_.size()));
  }

  std::shared_ptr<const Stage> with_keys(std::vector<bool> own_key) const {
    return std::make_shared<ZipStage>(layout_, std::move(own_key));
  }

 private:
  Layout layout_;
  std::vector<bool> own_key_;
};

std::int64_t shorter(std::int64_t a, std::int64_t b) {
  if (a == kUnknown || b == kUnknown) return kUnknown;
  return a == kInfinite || b == kInfinite ? std::max(a, b) : std::min(a, b);
}

// Input number `branch` of a zip, remade to run on the zip's own key. Its shuffles that were given
// a seed then draw the same order as their twins in other inputs. Everything else in it still has
// random numbers of its own, since the branch's key takes over just before the first such shuffle.
NodePtr sharing_seeded_shuffles(const NodePtr& node, std::uint64_t branch) {
  const std::vector<std::uint64_t>& seeds = node->traits.shuffle_seeds;
  if (seeds.empty()) return Node::of(under_child_key(*node, branch));
  const auto copy = std::make_shared<Node>(*node);
  const auto* zip = node->as<ZipStage>();
  for (std::size_t i = 0; i < copy->inputs.size(); ++i)
    copy->inputs[i] =
        sharing_seeded_shuffles(node->inputs[i], zip != nullptr ? split_mix(branch, i) : branch);
  if (zip != nullptr) copy->stage = zip->in_step();
  if (const auto* shuffle = node->as<ShuffleStage>()) {
    // Twins may come after different numbers of random stages, so only seeded shuffles are counted.
    const std::uint64_t stage = shuffle->seed().given()
                                    ? seeds.size() - 1
                                    : split_mix(branch, node->traits.random_stages) >> 33;
    copy->stage = shuffle->with(shuffle->seed().as_stage(static_cast<int>(stage)));
  }
  return copy;
}

// As in tf.data, inputs that were given equal seeds shuffle alike.
Dataset with_twins_aligned(Node node) {
  std::vector<bool> own_key;
  const std::vector<NodePtr> written = node.inputs;
  for (std::size_t i = 0; i < written.size(); ++i) {
    const std::vector<std::uint64_t>& seeds = written[i]->traits.shuffle_seeds;
    const auto has_a_twin_in = [&](const NodePtr& other) {
      return &other != &written[i] &&
             std::ranges::find_first_of(seeds, other->traits.shuffle_seeds) != seeds.end();
    };
    own_key.push_back(std::ranges::none_of(written, has_a_twin_in));
    if (!own_key.back()) node.inputs[i] = sharing_seeded_shuffles(written[i], i);
  }
  node.stage = node.as<ZipStage>()->with_keys(std::move(own_key));
  return std::move(node).finish();
}

}  // namespace

Node zipped(std::string name, Structure::Kind kind, const std::vector<ZipInput>& inputs) {
  std::vector<Dataset> datasets;
  for (const ZipInput& input : inputs) datasets.push_back(input.dataset);
  Node node = Node::after(datasets, std::move(name));
  node.identity.depends_on_length = true;
  node.flow.needs_order = true;

  node.traits.cardinality = kInfinite;
  node.traits.notes.clear();
  Layout layout{kind, {}};
  std::vector<bool> own_key;
  std::vector<Spec> specs;
  for (const ZipInput& input : inputs) {
    const Traits& traits = Node::of(input.dataset)->traits;
    require(
        !traits.placement || traits.placement->stream == node.traits.placement->stream, node.name(),
        "the inputs are for different streams; leave to_device's stream unset, and call use_on");
    node.traits.cardinality = shorter(node.traits.cardinality, traits.cardinality);
    absl::StrAppend(&node.identity.text, input.own_key ? "+" : "=", input.name);
    const FieldPath place =
        kind == Structure::Kind::kDict ? FieldPath{input.name} : FieldPath{layout.children.size()};
    for (const Notes& notes : traits.notes)
      put_note(node.traits.notes.emplace_back(), place, notes);
    layout.children.push_back({input.name, &Structure::tensor()});
    own_key.push_back(input.own_key);
    if (traits.spec) specs.push_back(*traits.spec);
  }
  StructureRef whole =
      in_stage(node.name(), [&] { return Tensors::structure(kind, layout.children); });
  if (specs.size() == inputs.size()) {
    layout.assemble([&](std::size_t i) -> Spec& { return specs[i]; }, whole,
                    node.traits.spec.emplace());
  }
  node.stage = std::make_shared<ZipStage>(std::move(layout), std::move(own_key));
  return node;
}

}  // namespace internal

using namespace internal;

Dataset Dataset::zip(const std::vector<Dataset>& datasets) {
  std::vector<ZipInput> inputs;
  for (const Dataset& dataset : datasets) inputs.push_back({dataset});
  return with_twins_aligned(zipped("zip", Structure::Kind::kTuple, inputs));
}

Dataset Dataset::zip(const std::vector<std::pair<std::string, Dataset>>& datasets) {
  std::vector<ZipInput> inputs;
  for (const auto& [name, dataset] : datasets) inputs.push_back({dataset, name});
  std::ranges::sort(inputs, {}, &ZipInput::name);
  return with_twins_aligned(zipped("zip", Structure::Kind::kDict, inputs));
}

}  // namespace headrace
