#include "core/arithmetic.h"
#include "core/warnings.h"
#include "runtime/node.h"
#include "stages/ordering/detail/reopen.h"

namespace headrace {
namespace internal {
namespace {

// Counts one stage's errors over all its epochs. Thread-safe.
class ErrorLog {
 public:
  explicit ErrorLog(bool every) : every_(every) {}

  void add(const Item& item, const Context& context) {
    const Activity activity = context.resources->activity;
    if (activity == Activity::kSampling || activity == Activity::kRestoring) return;
    if (context.meter != nullptr) ++context.meter->errors;
    const std::int64_t count = ++count_;
    if (every_ || is_milestone(count)) {
      warn(absl::StrCat("ignore_errors: error ", count, ": ", item.as_error().what()));
    }
  }

 private:
  // 1 to 10, 100, 1000 and so on.
  static bool is_milestone(std::int64_t count) {
    if (count <= 10) return true;
    while (count % 10 == 0) count /= 10;
    return count == 1;
  }

  bool every_;
  std::atomic<std::int64_t> count_ = 0;
};

Context dropping_errors(Context context) {
  context.drops_errors = true;
  return context;
}

class DropCursor final : public StatelessCursor {
 public:
  DropCursor(const Node& input, ErrorLog& log, const Context& context)
      : StatelessCursor(input.open(dropping_errors(context))), log_(log), context_(context) {}

  bool next(Item& out) override {
    while (pull(out)) {
      if (!out.error) return true;
      context_.throw_if_stopped();  // An interruption may look like an error.
      log_.add(out, context_);
    }
    return false;
  }

  bool next_run(std::int64_t most, RowRun& out) override { return pull_run(most, out); }

 private:
  ErrorLog& log_;
  Context context_;
};

// Later stages are folded into this one's input, so substitutes come from a cursor of their own,
// over the input as it was written. Each is a function of the failed element's key.
class SubstituteCursor final : public StatelessCursor {
 public:
  SubstituteCursor(const Node& input, const NodePtr& written, ErrorLog& log, const Context& context)
      : StatelessCursor(input.open(context)), written_(written), log_(log), context_(context) {
    context_.threaded = false;
  }

  bool next(Item& out) override {
    if (!pull(out)) return false;
    if (out.error) substitute(out);
    return true;
  }

  std::int64_t skip(std::int64_t count) override { return input_->skip(count); }

 private:
  // If every attempt fails, the data is broken rather than blemished, and the error stays.
  static constexpr int kAttempts = 100;

  void substitute(Item& item) {
    if (planned_ == nullptr) planned_ = context_.resources->plan(written_, /*keeps_order=*/true);
    const std::int64_t size = written_->traits.cardinality;
    const Key draws = item.key.child(stable_hash("substitute"));
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const Key key = draws.child(attempt);
      const CursorPtr cursor = planned_->open(context_.with_key(key));
      cursor->skip(
          static_cast<std::int64_t>(scale_to(key.high, size == kInfinite ? kInt64Max / 2 : size)));
      if (Item other; cursor->next(other) && !other.error) {
        log_.add(item, context_);
        item.element = std::move(other.element);
        item.from = std::move(other.from);
        item.error = nullptr;
        return;
      }
    }
  }

  const NodePtr& written_;
  NodePtr planned_;
  ErrorLog& log_;
  Context context_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::ignore_errors(const IgnoreErrorsOptions& options) const {
  const Dataset input = options.substitute ? with_index(*this, "ignore_errors") : *this;
  Node node = Node::after(input, "ignore_errors",
                          options.substitute ? Flow::one_to_one() : Flow::varying());
  node.keep_notes();
  auto log = std::make_shared<ErrorLog>(options.log_warning);
  if (!options.substitute) {
    node.flow.runs = Flow::Runs::kForwards;
    return std::move(node).finish([log](const Node& self, const Context& context) {
      return std::make_unique<DropCursor>(*self.input(), *log, context);
    });
  }
  require(node.traits.access != Access::kStream, node.name(),
          absl::StrCat("a substitute needs random access, which ", node.traits.obstacle,
                       " does not have; put this before that stage, or drop the errors"));
  node.identity.text += "(substitute)";
  node.traits.substitutes = true;
  node.keep_history();
  node.identity.depends_on_length = true;
  return std::move(node).finish(
      [log, written = Node::of(input)](const Node& self, const Context& context) {
        return std::make_unique<SubstituteCursor>(*self.input(), written, *log, context);
      });
}

}  // namespace headrace
