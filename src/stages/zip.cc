#include "stages/zip.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/tensors.h"
#include "core/warnings.h"
#include "stages/join.h"
#include "stages/range.h"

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
  void assemble(const auto& part, const Structure*& whole, Nested<Leaf>& out) {
    for (std::size_t i = 0; i < children.size(); ++i) {
      const Structure* structure = &part(i).structure();
      if (std::exchange(children[i].structure, structure) != structure) whole = nullptr;
    }
    if (whole == nullptr) whole = &Tensors::structure(kind, children);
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
  const Structure* whole_ = nullptr;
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
    return std::make_shared<ZipStage>(layout_, std::vector<bool>(own_key_.size()));
  }

 private:
  Layout layout_;
  std::vector<bool> own_key_;
};

std::int64_t shorter(std::int64_t a, std::int64_t b) {
  if (a == kUnknown || b == kUnknown) return kUnknown;
  return a == kInfinite || b == kInfinite ? std::max(a, b) : std::min(a, b);
}

// In tf.data, equal seeds keep such inputs aligned.
Dataset warned_of_twin_shuffles(Node node) {
  for (auto input = node.inputs.begin(); input != node.inputs.end(); ++input) {
    const Traits& one = (*input)->traits;
    if (one.shuffle_seed && std::any_of(node.inputs.begin(), input, [&](const NodePtr& other) {
          return other->traits.shuffle_seed == one.shuffle_seed &&
                 other->traits.cardinality == one.cardinality;
        })) {
      warn(
          "zip: each input is shuffled in its own way, even with equal seeds. To keep rows "
          "together, zip first and then shuffle");
      break;
    }
  }
  return std::move(node).finish();
}

}  // namespace

Node zipped(std::string name, Structure::Kind kind, const std::vector<ZipInput>& inputs) {
  std::vector<Dataset> datasets;
  for (const ZipInput& input : inputs) datasets.push_back(input.dataset);
  Node node = Node::after(datasets, std::move(name));
  node.depends_on_length = node.needs_order = true;
  node.traits.shuffle_seed.reset();
  node.traits.cardinality = kInfinite;
  Layout layout{kind, {}};
  std::vector<bool> own_key;
  std::vector<Spec> specs;
  for (const ZipInput& input : inputs) {
    const Traits& traits = Node::of(input.dataset)->traits;
    require(
        !traits.placement || traits.placement->stream == node.traits.placement->stream, node.name,
        "the inputs are for different streams; leave to_device's stream unset, and call use_on");
    node.traits.cardinality = shorter(node.traits.cardinality, traits.cardinality);
    absl::StrAppend(&node.identity, input.own_key ? "+" : "=", input.name);
    layout.children.push_back({input.name, &Structure::tensor()});
    own_key.push_back(input.own_key);
    if (traits.spec) specs.push_back(*traits.spec);
  }
  const Structure* whole =
      in_stage(node.name, [&] { return &Tensors::structure(kind, layout.children); });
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
  return warned_of_twin_shuffles(zipped("zip", Structure::Kind::kTuple, inputs));
}

Dataset Dataset::zip(const std::vector<std::pair<std::string, Dataset>>& datasets) {
  std::vector<ZipInput> inputs;
  for (const auto& [name, dataset] : datasets) inputs.push_back({dataset, name});
  std::ranges::sort(inputs, {}, &ZipInput::name);
  return warned_of_twin_shuffles(zipped("zip", Structure::Kind::kDict, inputs));
}

Dataset Dataset::enumerate(std::int64_t start) const {
  // With the same key, the input keeps the order that it has alone.
  Node node =
      zipped("enumerate", Structure::Kind::kTuple,
             {{.dataset = counter(start), .own_key = false}, {.dataset = *this, .own_key = false}});
  node.require_host();
  return std::move(node).finish();
}

}  // namespace headrace
