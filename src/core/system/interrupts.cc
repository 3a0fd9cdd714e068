#include "core/system/interrupts.h"

#include <utility>

namespace headrace::internal {
namespace {

thread_local InterruptScope* innermost_scope = nullptr;

}  // namespace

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
