#include "core/arithmetic.h"
#include "runtime/node.h"

namespace headrace {
namespace internal {
namespace {

// Opens its input once for each pass, with a key of that pass.
class RepeatCursor final : public StatefulCursor {
 public:
  RepeatCursor(const Node& source, std::int64_t count, Context context)
      : source_(source), count_(count), context_(std::move(context)) {
    open_pass();
  }

  bool next(Item& out) override {
    while (input_ != nullptr && !input_->next(out)) end_pass();
    pass_is_empty_ &= input_ == nullptr;
    return input_ != nullptr;
  }

  bool next_run(std::int64_t most, RowRun& out) override {
    const bool got = input_ != nullptr && input_->next_run(most, out);
    pass_is_empty_ &= !got;
    return got;
  }

  Readiness await(std::chrono::milliseconds limit) override {
    return input_ != nullptr ? input_->await(limit) : Readiness::kUnknown;
  }

  std::int64_t skip(std::int64_t count) override {
    std::int64_t left = count;
    while (input_ != nullptr && left > 0) {
      const std::int64_t skipped = input_->skip(left);
      pass_is_empty_ &= skipped == 0;
      left -= skipped;
      if (left > 0) end_pass();
    }
    return count - left;
  }

 private:
  void end_pass() {
    context_.throw_if_stopped();
    gave_up_ = count_ == kInfinite && pass_is_empty_;
    ++pass_;
    pass_is_empty_ = true;
    open_pass();
  }

  void open_pass() {
    input_ = nullptr;
    if (gave_up_ || (count_ != kInfinite && pass_ >= count_)) return;
    input_ = source_.open(context_.child(pass_));
  }

  // The count may differ when restoring, so a pass may be open now that was not then.
  void visit(State& state) override {
    bool was_open = input_ != nullptr;
    state(pass_, pass_is_empty_, gave_up_, was_open);
    if (state.restoring()) open_pass();
    if (!was_open) return;
    if (input_ == nullptr) fail_past_end();
    state(*input_);
  }

  const Node& source_;
  std::int64_t count_;
  Context context_;
  CursorPtr input_;  // Null at the end.
  std::int64_t pass_ = 0;
  bool pass_is_empty_ = true;
  bool gave_up_ = false;
};

class RepeatStage final : public OrderStage {
 public:
  RepeatStage(std::int64_t count, std::int64_t input_size)
      : count_(count), pass_size_(input_size == kInfinite ? kInt64Max : input_size) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    return std::make_unique<RepeatCursor>(*node.input(), pass_size_ == 0 ? 0 : count_, context);
  }

  Reindexer reindexer(const Context& /*context*/) const override {
    // Rows come in runs from one pass, so the division and the key are worked out once for each.
    return
        [size = pass_size_, pass = std::optional<Row>(), key = Key()](std::span<Row> rows) mutable {
          for (Row& row : rows) {
            if (!pass || row.context != pass->context || row.index < pass->index ||
                row.index - pass->index >= size) {
              pass = {row.index / size * size, row.context};
              key = row.context.child(row.index / size);
            }
            row = {row.index - pass->index, key};
          }
        };
  }

 private:
  std::int64_t count_;
  std::int64_t pass_size_;
};

std::int64_t repeated_size(std::int64_t size, std::int64_t count) {
  if (size == 0 || count == 0) return 0;
  if (size == kInfinite || count == kInfinite) return kInfinite;
  return size == kUnknown ? kUnknown : saturating_multiply(size, count);
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::repeat(std::int64_t count) const {
  Node node = Node::after(*this, count == -1 ? "repeat()" : absl::StrCat("repeat(", count, ")"),
                          Flow::pick());
  require(count >= -1, node.name(), "the count must be at least 0, or -1 for ever");
  node.identity.text = "repeat";
  node.identity.length = count;
  node.identity.depends_on_length = true;
  const std::int64_t input_size = node.traits.cardinality;
  node.traits.cardinality = repeated_size(input_size, count);
  return std::move(node).finish(std::make_shared<RepeatStage>(count, input_size));
}

}  // namespace headrace
