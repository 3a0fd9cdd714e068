#include "headrace/iterator.h"

#include <utility>

#include "core/arithmetic.h"
#include "core/mutex.h"
#include "core/process.h"
#include "plan/checkpoint.h"
#include "plan/plan.h"

namespace headrace {
namespace internal {
namespace {

Resources make_resources(const Options& options) {
  const std::size_t budget = options.memory_budget.value_or(allowance().memory / 4);
  return {.seed = Key{options.seed.value_or(0)},
          .budget = Budget(static_cast<std::int64_t>(std::min<std::size_t>(budget, kInt64Max))),
          .pool_share = {options.threads.value_or(std::min(allowance().cores, kMaxThreads))},
          // A task that waited for other tasks could leave no thread to run them.
          .threaded = !in_tbb_task()};
}

}  // namespace

// An open pipeline.
class Run {
 public:
  Run(NodePtr written, std::int64_t epoch)
      : written_(std::move(written)),
        planned_(plan(written_)),
        epoch_(epoch),
        resources_(make_resources(written_->traits.options)),
        cursor_(planned_->open({resources_.seed.child(epoch), &resources_, stop_.get_token()})) {}

  std::int64_t epoch() const { return epoch_; }
  bool forked() const { return process_.forked(); }

  void restore(const Snapshot& position) {
    const Lock lock(mutex_);
    cursor_->restore(position);
  }

  bool next(Element& out) {
    out.clear();
    require_own_process();
    const Lock lock(mutex_);
    if (cursor_ == nullptr) return false;
    try {
      if (!cursor_->next(item_)) return false;
      if (const auto& placement = written_->traits.placement) {
        for (const Tensor& tensor : item_.element.tensors()) tensor.use_on(placement->stream);
      }
    } catch (...) {
      const bool closed = stop_.stop_requested();
      stop_.request_stop();
      release();
      if (closed) return false;
      throw;
    }
    if (item_.error) std::rethrow_exception(std::exchange(item_.error, nullptr));
    std::swap(out, item_.element);
    return true;
  }

  std::string save() {
    require_own_process();
    const Lock lock(mutex_);
    if (cursor_ == nullptr)
      fail(Code::kFailedPrecondition, "the iterator is closed, or has failed");
    return encode({fingerprint(*written_), epoch_, cursor_->save()});
  }

  void close() {
    stop_.request_stop();  // First, to make a next() that holds the mutex return.
    const Lock lock(mutex_);
    release();
  }

 private:
  void require_own_process() const {
    if (forked()) {
      fail(Code::kFailedPrecondition,
           "an iterator does not survive fork(); make a new one in the child process");
    }
  }

  void release() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    cursor_ = nullptr;
    item_.clear();
    resources_.memory->close();
  }

  const NodePtr written_;
  const NodePtr planned_;
  const std::int64_t epoch_;
  const ProcessMark process_;
  Resources resources_;
  std::stop_source stop_;

  Mutex mutex_;
  CursorPtr cursor_ ABSL_GUARDED_BY(mutex_);  // Null once closed or failed.
  Item item_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace internal

using namespace internal;

Iterator::Iterator(std::unique_ptr<Run> run) : run_(std::move(run)) {}

Iterator::Iterator(Iterator&&) noexcept = default;

Iterator& Iterator::operator=(Iterator&& other) noexcept {
  const Iterator old(std::exchange(run_, std::move(other.run_)));
  return *this;
}

Iterator::~Iterator() {
  close();
  // Its threads exist only in the parent, so it can be neither joined nor safely taken apart.
  if (run_ != nullptr && run_->forked()) std::ignore = run_.release();
}

Run& Iterator::run() const {
  if (run_ == nullptr) fail(Code::kFailedPrecondition, "this Iterator was moved from");
  return *run_;
}

std::optional<Element> Iterator::next() {
  std::optional<Element> element(std::in_place);
  if (!next(*element)) element.reset();
  return element;
}

bool Iterator::next(Element& out) { return run().next(out); }

std::string Iterator::save() const {
  return in_stage("save", [&] { return run().save(); });
}

std::int64_t Iterator::epoch() const { return run().epoch(); }

void Iterator::close() {
  if (run_ != nullptr && !run_->forked()) run_->close();
}

Iterator::Position Iterator::begin() { return Position(*this); }

Iterator Dataset::iterator() const {
  const NodePtr& node = Node::of(*this);
  return Iterator(std::make_unique<Run>(node, shared_->next_epoch++));
}

Iterator Dataset::iterator(std::int64_t epoch) const {
  require(epoch >= 0, "iterator", "the epoch must be at least 0");
  return Iterator(std::make_unique<Run>(Node::of(*this), epoch));
}

Iterator Dataset::iterator(std::string_view state) const {
  return in_stage("restore", [&] {
    const Checkpoint checkpoint = decode(state);
    if (checkpoint.fingerprint != fingerprint(*Node::of(*this))) {
      fail(Code::kFailedPrecondition,
           "the checkpoint is from another pipeline: a stage, an argument, a seed or a file "
           "differs");
    }
    Iterator restored = iterator(checkpoint.epoch);
    restored.run().restore(checkpoint.position);
    shared_->next_epoch = saturating_add(checkpoint.epoch, 1);
    return restored;
  });
}

Iterator::Position Dataset::begin() const {
  auto owned = std::make_unique<Iterator>(iterator());
  Iterator::Position position(*owned);
  position.owned_ = std::move(owned);
  return position;
}

}  // namespace headrace
