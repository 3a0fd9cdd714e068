#include "plan/run.h"

#include <utility>

#include "core/arithmetic.h"
#include "plan/checkpoint.h"
#include "plan/plan.h"

namespace headrace::internal {
namespace {

Resources make_resources(const Options& options, bool threaded) {
  const std::size_t budget = options.memory_budget.value_or(allowance().memory / 4);
  return {.seed = Key{options.seed.value_or(0)},
          .budget = Budget(static_cast<std::int64_t>(std::min<std::size_t>(budget, kInt64Max))),
          .pool_share = {options.threads.value_or(std::min(allowance().cores, kMaxThreads))},
          // A task that waited for other tasks could leave no thread to run them.
          .threaded = threaded && !in_tbb_task()};
}

}  // namespace

Run::Run(NodePtr written, std::int64_t epoch, bool threaded)
    : written_(std::move(written)),
      planned_(plan(written_)),
      epoch_(epoch),
      resources_(make_resources(written_->traits.options, threaded)),
      cursor_(planned_->open({resources_.seed.child(epoch), &resources_, stop_.get_token()})) {}

void Run::check_caller() const {
  if (forked()) {
    fail(Code::kFailedPrecondition,
         "an iterator does not survive fork(); make a new one in the child process");
  }
  if (reentered()) {
    fail(Code::kFailedPrecondition, "a function cannot use the iterator that is calling it");
  }
}

void Run::restore(const Snapshot& position) {
  const Lock lock(mutex_);
  cursor_->restore(position);
}

Readiness Run::await(std::chrono::milliseconds limit) {
  check_caller();
  const Lock lock(mutex_);
  try {
    return stop_.stop_requested() ? Readiness::kUnknown : cursor_->await(limit);
  } catch (const std::exception&) {
    return Readiness::kUnknown;  // next() meets the same fault.
  }
}

bool Run::next(Element& out) {
  out.clear();
  check_caller();
  const Lock lock(mutex_);
  if (stop_.stop_requested()) return false;
  const WorkingFor working(resources_);
  try {
    if (!cursor_->next(item_)) return false;
    if (const auto& placement = written_->traits.placement) {
      for (const Tensor& tensor : item_.element.tensors()) tensor.use_on(placement->stream);
    }
  } catch (...) {
    // Joining is left to close(), as a function may be stuck.
    const bool closed = !stop_.request_stop();
    if (closed) return false;
    throw;
  }
  if (item_.error) std::rethrow_exception(std::exchange(item_.error, nullptr));
  std::swap(out, item_.element);
  return true;
}

std::string Run::save() {
  check_caller();
  const Lock lock(mutex_);
  if (stop_.stop_requested())
    fail(Code::kFailedPrecondition, "the iterator is closed, or has failed");
  return encode({fingerprint(*written_), epoch_, cursor_->save()});
}

void Run::close() {
  stop();  // First, to make a next() that holds the mutex return.
  if (reentered()) return;
  const Lock lock(mutex_);
  cursor_ = nullptr;
  item_.clear();
  resources_.memory->close();
}

}  // namespace headrace::internal
