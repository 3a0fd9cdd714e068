#include <algorithm>
#include "core/numbers.h"
#include "stages/joining/detail/join.h"
#include "stages/joining/detail/mix_cursor.h"

namespace headrace {
namespace internal {
namespace {

// The last input has the choices.
class ChooseCursor final : public MixCursor {
 public:
  ChooseCursor(const Node& node, const ChooseOptions& options, const Context& context)
      : MixCursor(node, options.stop_on_empty_dataset, context) {}

  bool next(Item& out) override {
    const auto datasets = std::span(inputs_).first(inputs_.size() - 1);
    while (!stopped_ && !std::ranges::all_of(datasets, &Input::ended) &&
           inputs_.back().cursor->next(out)) {
      std::size_t index = 0;
      try {
        if (!out.error) index = index_in(out.element.tensor(), std::ssize(datasets));
      } catch (...) {
        out.fail_in("choose_from_datasets");
      }
      if (out.error || next_from(index, out)) return true;
    }
    return false;
  }

 private:
  static std::size_t index_in(const Tensor& choice, std::int64_t count) {
    if (!is_integer(choice.dtype()) || choice.shape().rank() > 0) {
      fail(Code::kInvalidArgument, "a choice must be one integer, but got ",
           choice.spec().to_string());
    }
    const auto index = number_in<std::int64_t>(choice);
    if (index < 0 || index >= count) {
      fail(Code::kInvalidArgument, "a choice must be from 0 to ", count - 1, ", but got ", index);
    }
    return index;
  }
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::choose_from_datasets(const std::vector<Dataset>& datasets, const Dataset& choices,
                                      const ChooseOptions& options) {
  const Node without_choices = mixture(datasets, "choose_from_datasets");
  std::vector<Dataset> inputs = datasets;
  inputs.push_back(choices);
  Node node = Node::after(inputs, "choose_from_datasets");
  node.require_host();
  node.limit_access(Access::kStream);
  node.traits.spec = without_choices.traits.spec;
  node.identity.depends_on_length = node.flow.needs_order = true;
  if (options.stop_on_empty_dataset) node.identity.text += "stop";
  return std::move(node).finish([options](const Node& self, const Context& context) {
    return std::make_unique<ChooseCursor>(self, options, context);
  });
}

}  // namespace headrace
