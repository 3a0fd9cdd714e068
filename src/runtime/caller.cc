#include "runtime/caller.h"

#include <utility>

#include "runtime/context.h"

namespace headrace::internal {
namespace {

thread_local const WorkingFor* innermost_work = nullptr;
thread_local int inline_scopes = 0;

}  // namespace

WorkingFor::WorkingFor(const Resources& iterator)
    : iterator_(iterator),
      outer_(std::exchange(innermost_work, this)),
      memory_(*iterator.memory),
      errand_(iterator.errand) {}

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

}  // namespace headrace::internal
