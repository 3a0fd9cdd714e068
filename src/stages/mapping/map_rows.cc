#include "stages/mapping/map_rows.h"

#include "core/tensors.h"
#include "runtime/work.h"

namespace headrace {
namespace internal {
namespace {

struct RowsMapping {
  RowsCall call;
  std::int64_t rows;
  std::optional<Spec> signature;
  Schedule schedule;
};

class MapRowsWork final : public Work {
 public:
  MapRowsWork(const std::string& name, const RowsMapping& how) : name_(name), how_(how) {}

  std::int64_t rows_per_slot() const override { return how_.rows; }

  bool pull(Cursor& /*input*/, ItemSlot& slot) override {
    slot.parts = 1;
    return true;
  }

  void fill(ItemSlot& slot, std::int64_t /*begin*/, std::int64_t /*end*/) const noexcept override {
    const auto is_sound = [](const Item& item) { return !item.error && !item.absent; };
    try {
      std::vector<Item*> sound;
      for (Item& item : slot.rows) {
        if (is_sound(item)) sound.push_back(&item);
      }
      if (!sound.empty()) apply(sound);
    } catch (...) {
      for (Item& item : slot.rows) {
        if (is_sound(item)) item.fail_in(name_);
      }
    }
  }

 private:
  // If the call throws, each half is tried again, so that an error fails only its own row.
  void apply(std::span<Item* const> rows) const {
    try {
      how_.call(rows);
    } catch (const Miscount& count) {
      fail(Code::kInvalidArgument, "the function was given ", count.rows,
           " elements, and returned ", count.results, "; it must return one for each");
    } catch (...) {
      if (rows.size() == 1) return rows.front()->fail_in(name_);
      apply(rows.first(rows.size() / 2));
      return apply(rows.subspan(rows.size() / 2));
    }
    for (Item* item : rows) check(*item);
  }

  void check(Item& item) const {
    try {
      if (how_.signature) check_signature(*how_.signature, item.element);
    } catch (const Error&) {
      item.fail_in(name_);
    }
  }

  const std::string& name_;
  const RowsMapping& how_;
};

}  // namespace

Node start_map_rows(const Dataset& input, std::string name) {
  Node node = Node::after(input, std::move(name), Flow::one_to_one());
  node.require_host();
  node.display.role = Role::kMap;
  return node;
}

Dataset finish_map_rows(Node node, RowsCall call, std::int64_t rows, const MapOptions& options) {
  require(rows >= 1, node.name(), "rows must be at least 1");
  RowsMapping how{std::move(call), rows, options.output_signature, {}};
  if (const auto calls = options.num_parallel_calls) {
    how.schedule = {options.blocking ? Schedule::Kind::kBlocking : Schedule::Kind::kPool,
                    checked_calls(*calls, node.name())};
  }
  return std::move(node).finish([how = std::move(how)](const Node& self, const Context& context) {
    return open_work(std::make_unique<MapRowsWork>(self.name(), how), how.schedule, *self.input(),
                     context);
  });
}

}  // namespace internal

using namespace internal;

Dataset Dataset::map_rows(std::function<std::vector<Element>(std::span<const Element>)> function,
                          std::int64_t rows, const MapOptions& options) const {
  Node node = start_map_rows(*this, "map");
  node.identity.likeness = unique_likeness();
  node.traits.spec = options.output_signature;
  node.traits.batched = false;
  RowsCall call = [function = std::move(function)](std::span<Item* const> items) {
    std::vector<Element> elements;
    for (const Item* item : items) elements.push_back(item->element);
    std::vector<Element> results = function(elements);
    if (results.size() != items.size()) throw Miscount{items.size(), results.size()};
    for (std::size_t i = 0; i < items.size(); ++i) items[i]->element = std::move(results[i]);
  };
  return finish_map_rows(std::move(node), std::move(call), rows, options);
}

}  // namespace headrace
