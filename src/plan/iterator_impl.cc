#include "plan/iterator_impl.h"

#include <cstdlib>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/arithmetic.h"
#include "core/tensors.h"
#include "plan/checkpoint.h"
#include "plan/explain/survey.h"
#include "plan/plan.h"
#include "plan/replica_states.h"
#include "runtime/identity/fingerprint.h"
#include "runtime/identity/format1.h"
#include "runtime/metrics/nvtx.h"
#include "runtime/metrics/trace.h"

namespace headrace::internal {
namespace {

constexpr char kWaitName[] = "next";

std::shared_ptr<Trace> trace_for(const Options& options) {
  const char* variable = std::getenv("HEADRACE_TRACE");
  const std::filesystem::path path = options.trace.value_or(variable != nullptr ? variable : "");
  return path.empty() ? nullptr : Trace::at(path);
}

Resources make_resources(const Options& options, Activity activity, bool timed,
                         bool restores_format1, std::stop_token stop) {
  const std::size_t budget = options.memory_budget.value_or(allowance().memory / 4);
  return {.seed = Key{options.seed.value_or(0)},
          .budget = Budget(static_cast<std::int64_t>(std::min<std::size_t>(budget, kInt64Max))),
          .pool_share = {options.threads.value_or(std::min(allowance().cores, kMaxThreads))},
          // A stage cannot tell whether one downstream needs the order, so it keeps it by default.
          .plan = [optimize = options.optimize](
                      const NodePtr& node,
                      bool keeps_order) { return plan(node, {.optimize = optimize}, keeps_order); },
          .activity = activity,
          .profile = Profile(activity == Activity::kSampling ? nullptr : trace_for(options), timed),
          .restores_format1 = restores_format1,
          .errand = {std::move(stop), std::make_shared<Traffic>()}};
}

// The position of the one checkpoint, with its paths as they are now.
Snapshot checked_position(const Node& written, const std::vector<Checkpoint>& checkpoints) {
  if (checkpoints.size() > 1)
    fail(Code::kInvalidArgument, "only from_streams takes several states; give one of them");
  const Checkpoint& checkpoint = checkpoints.front();
  const std::optional<std::uint64_t> saved = checkpoint.format1_fingerprint;
  if (!saved) {
    WireReader in(checkpoint.fingerprint);
    const Fingerprint own(written, Fingerprint::Of::kPosition);
    return own.compare(in, kAnotherPipeline).apply(checkpoint.position);
  }
  const std::uint64_t seed = written.traits.options.seed.value_or(0);
  if (!format1::had_position_fingerprint(
          written, [&](std::uint64_t own) { return split_mix(own, seed) == saved; })) {
    fail(Code::kFailedPrecondition, kAnotherPipeline,
         ": a stage, an argument, a seed or a file differs");
  }
  return checkpoint.position;
}

// Says what the iterator is doing, for a while.
auto doing(Resources& resources, Activity activity) {
  return absl::Cleanup([&resources, before = resources.activity.exchange(activity)] {
    resources.activity = before;
  });
}

}  // namespace

IteratorImpl::IteratorImpl(NodePtr written, std::int64_t epoch, Activity activity, bool timed)
    : IteratorImpl(std::move(written), epoch, activity, timed, /*restores_format1=*/false) {}

IteratorImpl::IteratorImpl(NodePtr written, std::int64_t epoch, Activity activity, bool timed,
                           bool restores_format1)
    : written_(std::move(written)),
      epoch_(epoch),
      resources_(make_resources(written_->traits.options, activity, timed, restores_format1,
                                stop_.get_token())),
      planned_(plan(resources_.profile.label(*written_, nullptr), written_->traits.options)),
      cursor_(planned_->open({.key = resources_.seed.child(epoch),
                              .resources = &resources_,
                              .stop = stop_.get_token(),
                              // A task that waited for others could leave no thread to run them.
                              .threaded = activity != Activity::kSampling && !in_tbb_task() &&
                                          !InlineScope::active()})) {}

std::unique_ptr<IteratorImpl> IteratorImpl::restored(NodePtr written,
                                                     const std::vector<Checkpoint>& checkpoints) {
  if (checkpoints.empty()) fail(Code::kInvalidArgument, "the list of states is empty");
  const Checkpoint& checkpoint = checkpoints.front();
  const ReplicaState state = written->traits.has_streams
                                 ? state_for_replica(*written, checkpoints)
                                 : ReplicaState{{}, 0, checked_position(*written, checkpoints)};
  std::unique_ptr<IteratorImpl> impl(
      new IteratorImpl(std::move(written), checkpoint.epoch, Activity::kReading,
                       /*timed=*/true, checkpoint.format1_fingerprint.has_value()));
  try {
    const Lock lock(impl->mutex_);
    const auto restoring = doing(impl->resources_, Activity::kRestoring);
    impl->cursor_->restore(state.position);
    impl->steps_ = state.steps;
    impl->resources_.lockstep = false;
  } catch (...) {
    impl->close();
    throw;
  }
  return impl;
}

void IteratorImpl::report_end_to(std::shared_ptr<EpochCount> count, std::int64_t elements) {
  const Lock lock(mutex_);
  count->unfinished = elements != 0;
  count_ = std::move(count);
  elements_left_ = elements;
}

// A loop that counts its steps never asks for the end.
void IteratorImpl::count_element(bool got) {
  if (count_ == nullptr) return;
  if (got && elements_left_ > 0) --elements_left_;
  if (!got || elements_left_ == 0) std::exchange(count_, nullptr)->unfinished = false;
}

void IteratorImpl::check_process() const {
  if (forked()) {
    fail(Code::kFailedPrecondition,
         "an iterator does not survive fork(); make a new one in the child process");
  }
}

void IteratorImpl::check_caller() const {
  check_process();
  if (reentered()) {
    fail(Code::kFailedPrecondition,
         "a function cannot use the iterator that is calling it, nor a signal handler the one that "
         "it has interrupted");
  }
}

void IteratorImpl::begin_wait() {
  if (resources_.profile.timed() && resources_.profile.loop().ask())
    wait_range_ = nvtx_begin(kWaitName);
}

void IteratorImpl::end_wait(bool delivered) {
  if (!resources_.profile.timed()) return;
  LoopClock& loop = resources_.profile.loop();
  loop.answer(delivered);
  nvtx_end(wait_range_);
  if (Trace* trace = resources_.profile.trace()) {
    trace->slice(kWaitName, loop.asked(), loop.answered());
  }
}

Readiness IteratorImpl::await(std::chrono::milliseconds limit) {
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

bool IteratorImpl::next(Element& out) {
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
  count_element(got);
  if (!got) {
    flush_trace();
    return false;
  }
  steps_.store(steps_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  if (item_.error) std::rethrow_exception(std::exchange(item_.error, nullptr));
  std::swap(out, item_.element);
  return true;
}

Survey IteratorImpl::survey() {
  check_process();
  return take_survey(resources_);
}

void IteratorImpl::write_summary(const std::filesystem::path& directory, std::int64_t step) {
  summaries_.write(directory, step, stats());
}

void IteratorImpl::flush_trace() const {
  if (Trace* trace = resources_.profile.trace()) trace->flush();
}

std::int64_t IteratorImpl::skip(std::int64_t count) {
  const Lock lock(mutex_);
  return cursor_->skip(count);
}

Bookmark IteratorImpl::bookmark(const Bookmark* earlier) {
  check_caller();
  const Lock lock(mutex_);
  if (stop_.stop_requested())
    fail(Code::kFailedPrecondition, "the iterator is closed, or has failed");
  const WorkingFor working(resources_);
  const auto saving = doing(resources_, Activity::kSaving);
  const std::int64_t progress = cursor_->progress(steps_);
  Snapshot position = earlier != nullptr ? earlier->position : cursor_->save();
  if (earlier != nullptr) position.skip += progress - earlier->progress;
  resources_.save_obstacle.throw_if_any();
  return {std::move(position), progress, steps_};
}

std::string IteratorImpl::encode_bookmark(const Bookmark& bookmark) {
  check_caller();
  const Lock lock(mutex_);
  const WorkingFor working(resources_);
  Snapshot position = bookmark.position;
  if (const Traits& traits = written_->traits; traits.has_streams && traits.replica)
    position = ReplicaState{*traits.replica, bookmark.steps, position}.to_snapshot();
  if (fingerprint_.empty()) {
    WireWriter out;
    Fingerprint(*written_, Fingerprint::Of::kPosition).write(out);
    fingerprint_ = std::move(out.bytes());
  }
  return encode({fingerprint_, epoch_, std::move(position)});
}

void IteratorImpl::close() {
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
