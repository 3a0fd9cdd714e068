#include "headrace/iterator.h"

#include <thread>
#include <utility>

#include "core/arithmetic.h"
#include "core/system/process.h"
#include "plan/checkpoint.h"
#include "plan/explain/text.h"
#include "plan/iterator_impl.h"

namespace headrace {

using namespace internal;

namespace {

// Throws if reading `dataset` would share rows with a part that is meant to be apart from it.
const NodePtr& readable(const Dataset& dataset) {
  const NodePtr& node = Node::of(dataset);
  use_cuts(*node, node->traits.options.seed.value_or(0));
  return node;
}

std::unique_ptr<IteratorImpl> resumed(const Dataset& dataset,
                                      const std::vector<std::string_view>& states) {
  return in_stage("restore", [&] {
    std::vector<Checkpoint> checkpoints;
    for (const std::string_view state : states) checkpoints.push_back(decode(state));
    auto impl = IteratorImpl::restored(readable(dataset), checkpoints);
    // The checkpoint puts every process in the same epoch, whatever each has read before.
    EpochCount& count = *Node::epochs(dataset);
    count.next = saturating_add(impl->epoch(), 1);
    count.unfinished = false;
    return impl;
  });
}

}  // namespace

Iterator::Iterator(std::unique_ptr<IteratorImpl> impl) : impl_(std::move(impl)) {}

Iterator::Iterator(Iterator&&) noexcept = default;

Iterator& Iterator::operator=(Iterator&& other) noexcept {
  const Iterator old(std::exchange(impl_, std::move(other.impl_)));
  return *this;
}

Iterator::~Iterator() {
  if (impl_ == nullptr) return;
  close();
  if (impl_->forked()) {
    // Its threads exist only in the parent, so it can be neither joined nor safely taken apart.
    std::ignore = impl_.release();
  } else if (impl_->reentered()) {
    // Closing joins this thread.
    std::thread([impl = std::move(impl_)] {
      become_library_thread("hr-closer");
      impl->close();
    }).detach();
  }
}

IteratorImpl& Iterator::impl() const {
  if (impl_ == nullptr) fail(Code::kFailedPrecondition, "this Iterator was moved from");
  return *impl_;
}

std::optional<Element> Iterator::next() {
  std::optional<Element> element(std::in_place);
  if (!next(*element)) element.reset();
  return element;
}

bool Iterator::next(Element& out) { return impl().next(out); }

std::string Iterator::save() const {
  return in_stage("save", [&] { return impl().save(); });
}

std::int64_t Iterator::epoch() const { return impl().epoch(); }

Stats Iterator::stats() const { return impl().stats(); }

std::string Iterator::explain() const { return explanation(stats()); }

void Iterator::write_summary(const std::filesystem::path& directory, std::int64_t step) {
  in_stage("write_summary", [&] { impl().write_summary(directory, step); });
}

void Iterator::close() {
  if (impl_ != nullptr && !impl_->forked()) impl_->close();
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
  auto impl = std::make_unique<IteratorImpl>(node, count->next++);
  if (node->traits.divided) impl->report_end_to(count, node->traits.cardinality);
  return Iterator(std::move(impl));
}

Iterator Dataset::iterator(std::int64_t epoch) const {
  require(epoch >= 0, "iterator", "the epoch must be at least 0");
  return Iterator(std::make_unique<IteratorImpl>(readable(*this), epoch));
}

Iterator Dataset::iterator(std::string_view state) const {
  return Iterator(resumed(*this, {state}));
}

Iterator Dataset::iterator(const std::vector<std::string>& states) const {
  return Iterator(resumed(*this, {states.begin(), states.end()}));
}

Element Dataset::at(std::int64_t index, std::int64_t epoch) const {
  const NodePtr& node = readable(*this);
  const Traits& traits = node->traits;
  require(traits.access != Access::kStream, "at",
          absl::StrCat("this needs random access, which ", traits.obstacle,
                       " does not have; call it before that stage, or use skip"));
  require(epoch >= 0, "at", "the epoch must be at least 0");
  IteratorImpl run(node, epoch, Activity::kSampling);
  if (Element element; index >= 0 && run.skip(index) == index && run.next(element)) return element;
  throw Error(Code::kOutOfRange,
              absl::StrCat("there is no element ", index,
                           traits.endless ? "" : absl::StrCat(" among ", traits.cardinality)),
              "at");
}

Element Dataset::get_single_element() const {
  Iterator elements = iterator(0);
  Element element;
  require(elements.next(element), "get_single_element", "the dataset is empty");
  require(!elements.next(), "get_single_element", "the dataset has more than one element");
  return element;
}

Iterator::Position Dataset::begin() const {
  auto owned = std::make_unique<Iterator>(iterator());
  Iterator::Position position(*owned);
  position.owned_ = std::move(owned);
  return position;
}

}  // namespace headrace
