// The slots of a cycle take turns. A slot whose dataset has ended loses that turn, and gets the
// next dataset when its turn comes again. In parallel, each dataset is behind a Window, and a
// cycle's worth of those to come are opened early. Neither changes the order.
#include "stages/joining/interleave.h"

#include <deque>

#include "runtime/work.h"
#include "stages/joining/detail/inner.h"

namespace headrace {
namespace internal {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kDefaultCycleLength = 8;
constexpr std::int64_t kMaxCycleLength = 1 << 20;

class InterleaveCursor final : public StatefulCursor {
 public:
  InterleaveCursor(const InterleaveStage& stage, const Node& node, const Context& context)
      : stage_(stage),
        name_(node.name()),
        context_(context),
        parallel_(stage.options.num_parallel_calls && context.threaded),

        input_(open_work(std::make_unique<Work>(),
                         Schedule::ahead(parallel_ ? stage.options.cycle_length : 0), *node.input(),
                         context.with_meter(nullptr))),
        cycle_(stage.options.cycle_length) {
    if (!stage.ordered) context.resources->save_obstacle.note(kUnorderedObstacle);
  }

  bool next(Item& out) override {
    for (std::size_t passed_over = 0;; end_turn()) {
      Inner& inner = cycle_[turn_];
      if (inner.cursor == nullptr && !replace(inner)) {
        if (open_ == 0) return false;
        continue;
      }
      if (!stage_.ordered && !is_ready(inner, passed_over++ >= open_)) continue;
      if (inner.cursor->next(out)) {
        if (++in_block_ >= stage_.options.block_length) end_turn();
        return true;
      }
      inner = {};
      --open_;
    }
  }

 private:
  struct Inner {
    Item outer;
    CursorPtr cursor;  // Null in a vacant slot.
  };

  void end_turn() {
    turn_ = (turn_ + 1) % std::ssize(cycle_);
    in_block_ = 0;
  }

  // Once all have been found busy, each gets a moment.
  bool is_ready(const Inner& inner, bool all_are_busy) const {
    context_.throw_if_stopped();
    return inner.cursor->await(all_are_busy ? 1ms : 0ms) != Readiness::kPending;
  }

  // Returns false if there are no more datasets.
  bool replace(Inner& vacant) {
    if (upcoming_.empty() && !open_upcoming()) return false;
    vacant = std::move(upcoming_.front());
    upcoming_.pop_front();
    ++open_;
    while (parallel_ && upcoming_.size() < cycle_.size() && input_->await(1ms) == Readiness::kReady)
      open_upcoming();
    return true;
  }

  bool open_upcoming() {
    Inner inner;
    if (!input_->next(inner.outer)) return false;
    open(inner);
    upcoming_.emplace_back(std::move(inner)).cursor->await(0ms);
    return true;
  }

  void open(Inner& inner) {
    if (parallel_ && !permits_) {
      permits_.emplace(*stage_.options.num_parallel_calls, std::ssize(cycle_), context_);
    }
    const auto opener = [&](const Context& context) {
      return open_inner(stage_.function, inner.outer, name_, permits_ ? &*permits_ : nullptr,
                        context);
    };
    inner.cursor = parallel_ ? open_work(std::make_unique<Work>(), Schedule::ahead(kAutotune),
                                         opener, context_)
                             : opener(context_);
  }

  void visit(State& state) override {
    std::int64_t upcoming = std::ssize(upcoming_);
    state(turn_, in_block_, upcoming, *input_);
    State::expect(turn_ < std::ssize(cycle_) && upcoming <= std::ssize(cycle_));
    upcoming_.resize(upcoming);
    for (Inner& inner : upcoming_) visit(state, inner);
    open_ = 0;
    for (Inner& inner : cycle_) {
      bool taken = inner.cursor != nullptr;
      state(taken);
      if (!taken) continue;
      visit(state, inner);
      ++open_;
    }
  }

  void visit(State& state, Inner& inner) {
    state(inner.outer);
    if (state.restoring()) open(inner);
    state(*inner.cursor);
  }

  const InterleaveStage& stage_;
  const std::string& name_;
  Context context_;
  bool parallel_;
  std::optional<Permits> permits_;
  CursorPtr input_;
  std::vector<Inner> cycle_;
  std::deque<Inner> upcoming_;
  std::size_t open_ = 0;  // In the cycle.
  std::int64_t turn_ = 0;
  std::int64_t in_block_ = 0;
};

}  // namespace

CursorPtr InterleaveStage::open(const Node& node, const Context& context) const {
  return std::make_unique<InterleaveCursor>(*this, node, context);
}

Dataset interleaved(const Dataset& input, std::string name, Function<Dataset> function,
                    InterleaveOptions options) {
  Node node = Node::after(input, std::move(name), Flow::varying());
  if (options.cycle_length == kAutotune) options.cycle_length = kDefaultCycleLength;
  const std::int64_t most = options.num_parallel_calls ? kMaxThreads : kMaxCycleLength;
  require(options.cycle_length >= 1 && options.cycle_length <= most, node.name(),
          absl::StrCat("cycle_length must be from 1 to ", most, ", or AUTOTUNE"));
  require(options.block_length >= 1, node.name(), "block_length must be at least 1");
  if (options.num_parallel_calls) checked_calls(*options.num_parallel_calls, node.name());
  absl::StrAppend(&node.identity.text, "(", options.cycle_length, ", ", options.block_length, ")");
  node.display.role = Role::kInterleave;
  node.hold_elements();
  node.traits.spec.reset();
  node.traits.batched = false;
  node.traits.may_be_batched = false;
  node.traits.batch_size = 0;
  auto stage = std::make_shared<InterleaveStage>(UserFunction(std::move(function), node), options);
  return std::move(node).finish(std::move(stage));
}

}  // namespace internal

using namespace internal;

Dataset Dataset::interleave(Function<Dataset> function, const InterleaveOptions& options) const {
  return interleaved(*this, "interleave", std::move(function), options);
}

}  // namespace headrace
