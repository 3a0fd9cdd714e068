#include "headrace/iterator.h"

#include <thread>
#include <utility>

#include "core/arithmetic.h"
#include "core/process.h"
#include "explain/text.h"
#include "plan/checkpoint.h"
#include "plan/run.h"

namespace headrace {

using namespace internal;

namespace {

// Throws if reading `dataset` would share rows with a part that is meant to be apart from it.
const NodePtr& readable(const Dataset& dataset) {
  const NodePtr& node = Node::of(dataset);
  use_cuts(*node, node->traits.options.seed.value_or(0));
  return node;
}

}  // namespace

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
  const NodePtr& node = readable(*this);
  const std::shared_ptr<EpochCount>& count = Node::epochs(*this);
  if (count->unfinished) {
    throw Error(
        Code::kFailedPrecondition,
        "the last epoch was not read to its end, so this process may now count other epochs "
        "than those that it shares the rows with, and they would shuffle differently; give "
        "each epoch's number, as in iterator(epoch=0)",
        "iterator");
  }
  auto run = std::make_unique<Run>(node, count->next++);
  if (node->traits.divided) run->report_end_to(count, node->traits.cardinality);
  return Iterator(std::move(run));
}

Iterator Dataset::iterator(std::int64_t epoch) const {
  require(epoch >= 0, "iterator", "the epoch must be at least 0");
  return Iterator(std::make_unique<Run>(readable(*this), epoch));
}

Iterator Dataset::iterator(std::string_view state) const {
  return in_stage("restore", [&] {
    const Checkpoint checkpoint = decode(state);
    Iterator restored(Run::restored(readable(*this), checkpoint));
    // The checkpoint puts every process in the same epoch, whatever each has read before.
    EpochCount& count = *Node::epochs(*this);
    count.next = saturating_add(checkpoint.epoch, 1);
    count.unfinished = false;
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
