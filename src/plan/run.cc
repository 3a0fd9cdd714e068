#include "plan/run.h"

#include <cstdlib>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/arithmetic.h"
#include "core/tensors.h"
#include "explain/survey.h"
#include "plan/checkpoint.h"
#include "plan/plan.h"
#include "runtime/fingerprint.h"
#include "runtime/nvtx.h"
#include "runtime/trace.h"

namespace headrace::internal {
namespace {

constexpr char kWaitName[] = "next";

std::shared_ptr<Trace> trace_for(const Options& options) {
  const char* variable = std::getenv("HEADRACE_TRACE");
  const std::filesystem::path path = options.trace.value_or(variable != nullptr ? variable : "");
  return path.empty() ? nullptr : Trace::at(path);
}

Resources make_resources(const Options& options, Activity activity, bool timed) {
  const std::size_t budget = options.memory_budget.value_or(allowance().memory / 4);
  return {
      .seed = Key{options.seed.value_or(0)},
      .budget = Budget(static_cast<std::int64_t>(std::min<std::size_t>(budget, kInt64Max))),
      .pool_share = {options.threads.value_or(std::min(allowance().cores, kMaxThreads))},
      // A stage cannot tell whether one downstream needs the order, so it keeps it by default.
      .plan = [optimize = options.optimize](
                  const NodePtr& node,
                  bool keeps_order) { return plan(node, {.optimize = optimize}, keeps_order); },
      .activity = activity,
      .profile = Profile(activity == Activity::kSampling ? nullptr : trace_for(options), timed)};
}

// Says what the iterator is doing, for a while.
auto doing(Resources& resources, Activity activity) {
  return absl::Cleanup([&resources, before = resources.activity.exchange(activity)] {
    resources.activity = before;
  });
}

}  // namespace

Run::Run(NodePtr written, std::int64_t epoch, Activity activity, bool timed)
    : written_(std::move(written)),
      epoch_(epoch),
      resources_(make_resources(written_->traits.options, activity, timed)),
      planned_(plan(resources_.profile.label(*written_, nullptr), written_->traits.options)),
      cursor_(planned_->open({.key = resources_.seed.child(epoch),
                              .resources = &resources_,
                              .stop = stop_.get_token(),
                              // A task that waited for others could leave no thread to run them.
                              .threaded = activity != Activity::kSampling && !in_tbb_task() &&
                                          !InlineScope::active()})) {}

std::uint64_t Run::fingerprint_of(const Node& written) {
  return split_mix(position_fingerprint(written), written.traits.options.seed.value_or(0));
}

void Run::check_process() const {
  if (forked()) {
    fail(Code::kFailedPrecondition,
         "an iterator does not survive fork(); make a new one in the child process");
  }
}

void Run::check_caller() const {
  check_process();
  if (reentered()) {
    fail(Code::kFailedPrecondition,
         "a function cannot use the iterator that is calling it, nor a signal handler the one that "
         "it has interrupted");
  }
}

void Run::restore(const Snapshot& position) {
  const Lock lock(mutex_);
  const auto restoring = doing(resources_, Activity::kRestoring);
  cursor_->restore(position);
  resources_.lockstep = false;
}

void Run::begin_wait() {
  if (resources_.profile.timed() && resources_.profile.loop().ask())
    wait_range_ = nvtx_begin(kWaitName);
}

void Run::end_wait(bool delivered) {
  if (!resources_.profile.timed()) return;
  LoopClock& loop = resources_.profile.loop();
  loop.answer(delivered);
  nvtx_end(wait_range_);
  if (Trace* trace = resources_.profile.trace()) {
    trace->slice(kWaitName, loop.asked(), loop.answered());
  }
}

Readiness Run::await(std::chrono::milliseconds limit) {
  check_caller();
  const Lock lock(mutex_);
  if (stop_.stop_requested()) return Readiness::kUnknown;
  const IteratorCall call;
  begin_wait();
  try {
    const Readiness readiness = cursor_->await(limit);
    // The caller may give up after a wait. Otherwise it is about to call again.
    if (readiness == Readiness::kPending && limit.count() > 0) end_wait(false);
    return readiness;
  } catch (const std::exception&) {
    return Readiness::kUnknown;  // next() meets the same fault.
  }
}

bool Run::next(Element& out) {
  Tensors::clear(out);
  check_caller();
  const Lock lock(mutex_);
  if (stop_.stop_requested()) return false;
  const WorkingFor working(resources_);
  const IteratorCall call;
  bool got = false;
  begin_wait();
  try {
    got = cursor_->next(item_);
    if (const auto& placement = written_->traits.placement; got && placement) {
      for (const Tensor& tensor : item_.element.tensors()) tensor.use_on(placement->stream);
    }
  } catch (...) {
    end_wait(false);
    // Joining is left to close(), as a function may be stuck.
    const bool closed = !stop_.request_stop();
    if (closed) return false;
    throw;
  }
  end_wait(got);
  if (!got) {
    flush_trace();
    return false;
  }
  if (item_.error) std::rethrow_exception(std::exchange(item_.error, nullptr));
  std::swap(out, item_.element);
  return true;
}

Stats Run::stats() {
  check_process();
  return judge(take_survey(resources_));
}

void Run::write_summary(const std::filesystem::path& directory, std::int64_t step) {
  summaries_.write(directory, step, stats());
}

void Run::flush_trace() const {
  if (Trace* trace = resources_.profile.trace()) trace->flush();
}

std::string Run::save() {
  check_caller();
  const Lock lock(mutex_);
  if (stop_.stop_requested())
    fail(Code::kFailedPrecondition, "the iterator is closed, or has failed");
  const WorkingFor working(resources_);
  const auto saving = doing(resources_, Activity::kSaving);
  Snapshot position = cursor_->save();
  resources_.save_obstacle.throw_if_any();
  return encode({fingerprint_of(*written_), epoch_, std::move(position)});
}

void Run::close() {
  stop();  // First, to make a next() that holds the mutex return.
  if (reentered()) return;
  const Lock closing(closing_);
  CursorPtr cursor;
  {
    const Lock lock(mutex_);
    cursor = std::move(cursor_);
    item_.clear();
    if (resources_.profile.loop().asking()) end_wait(false);
  }
  cursor = nullptr;  // It may wait for ever, and other calls must still find the iterator closed.
  resources_.memory->close();
  flush_trace();
}

}  // namespace headrace::internal
