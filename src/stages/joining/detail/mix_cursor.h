// What the stages share that take each element from one of their inputs.
#pragma once

#include <vector>

#include "runtime/node.h"

namespace headrace::internal {

class MixCursor : public StatefulCursor {
 protected:
  struct Input {
    CursorPtr cursor;
    bool ended = false;
  };

  MixCursor(const Node& node, bool stop_on_empty, const Context& context)
      : stop_on_empty_(stop_on_empty) {
    for (const NodePtr& input : node.inputs)
      inputs_.push_back({input->open(context.child(inputs_.size()))});
  }

  bool next_from(std::size_t index, Item& out) {
    Input& input = inputs_[index];
    input.ended = !input.cursor->next(out);
    stopped_ = input.ended && stop_on_empty_;
    return !input.ended;
  }

  void visit(State& state) override {
    state(stopped_);
    for (Input& input : inputs_) state(input.ended, *input.cursor);
  }

  std::vector<Input> inputs_;
  bool stop_on_empty_;
  bool stopped_ = false;
};

}  // namespace headrace::internal
