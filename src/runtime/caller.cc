#include "runtime/caller.h"

#include <utility>

#include "runtime/context.h"

namespace headrace::internal {
namespace {

thread_local const WorkingFor* innermost_work = nullptr;
thread_local InterruptScope* innermost_scope = nullptr;

thread_local int inline_scopes = 0;

}  // namespace

WorkingFor::WorkingFor(const Resources& iterator)
    : iterator_(iterator), outer_(std::exchange(innermost_work, this)), memory_(*iterator.memory) {}

WorkingFor::~WorkingFor() { innermost_work = outer_; }

bool WorkingFor::includes(const Resources& iterator) {
  for (const WorkingFor* work = innermost_work; work != nullptr; work = work->outer_) {
    if (&work->iterator_ == &iterator) return true;
  }
  return false;
}

InlineScope::InlineScope() { ++inline_scopes; }
InlineScope::~InlineScope() { --inline_scopes; }
bool InlineScope::active() { return inline_scopes > 0; }

InterruptScope::InterruptScope(bool (*interrupted)())
    : interrupted_(interrupted),
      next_poll_(coarse_now() + in_seconds(kInterruptInterval)),
      outer_(std::exchange(innermost_scope, this)) {}

InterruptScope::~InterruptScope() { innermost_scope = outer_; }

bool InterruptScope::active() { return innermost_scope != nullptr; }

void InterruptScope::poll() {
  InterruptScope* scope = innermost_scope;
  if (scope == nullptr || coarse_now() < scope->next_poll_) return;
  if (scope->interrupted_()) throw Interrupted();
  scope->next_poll_ = coarse_now() + in_seconds(kInterruptInterval);
}

void InterruptScope::hurry() {
  if (innermost_scope != nullptr) innermost_scope->next_poll_ = {};
}

}  // namespace headrace::internal
