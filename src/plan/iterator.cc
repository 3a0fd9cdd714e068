#include "headrace/iterator.h"

#include <thread>
#include <utility>

#include "core/arithmetic.h"
#include "core/process.h"
#include "core/warnings.h"
#include "explain/text.h"
#include "plan/checkpoint.h"
#include "plan/run.h"

namespace headrace {

using namespace internal;

Iterator::Iterator(std::unique_ptr<Run> run) : run_(std::move(run)) {}

Iterator::Iterator(Iterator&&) noexcept = default;

Iterator& Iterator::operator=(Iterator&& other) noexcept {
  const Iterator old(std::exchange(run_, std::move(other.run_)));
  return *this;
}

Iterator::~Iterator() {
  if (run_ == nullptr) return;
  close();
  if (run_->forked()) {
    // Its threads exist only in the parent, so it can be neither joined nor safely taken apart.
    std::ignore = run_.release();
  } else if (run_->reentered()) {
    // Closing joins this thread.
    std::thread([run = std::move(run_)] {
      become_library_thread("hr-closer");
      run->close();
    }).detach();
  }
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

Stats Iterator::stats() const { return run().stats(); }

std::string Iterator::explain() const { return explanation(stats()); }

void Iterator::write_summary(const std::filesystem::path& directory, std::int64_t step) {
  in_stage("write_summary", [&] { run().write_summary(directory, step); });
}

void Iterator::close() {
  if (run_ != nullptr && !run_->forked()) run_->close();
}

Iterator::Position Iterator::begin() { return Position(*this); }

Iterator Dataset::iterator() const {
  const NodePtr& node = Node::of(*this);
  if (++shared_->counted_epochs == 2 && node->traits.replica && node->traits.replica->count > 1) {
    warn(
        "after for_replica, give each epoch's number to iterator(). Each process counts its own "
        "iterators, so one stray pass would put the replicas in different epochs");
  }
  return Iterator(std::make_unique<Run>(node, shared_->next_epoch++));
}

Iterator Dataset::iterator(std::int64_t epoch) const {
  require(epoch >= 0, "iterator", "the epoch must be at least 0");
  return Iterator(std::make_unique<Run>(Node::of(*this), epoch));
}

Iterator Dataset::iterator(std::string_view state) const {
  return in_stage("restore", [&] {
    const Checkpoint checkpoint = decode(state);
    if (checkpoint.fingerprint != Run::fingerprint_of(*Node::of(*this))) {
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
