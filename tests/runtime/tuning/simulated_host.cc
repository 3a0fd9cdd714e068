#include "tests/runtime/tuning/simulated_host.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

namespace headrace::testing {
namespace {

using namespace internal;

constexpr Seconds kTick = 0.001;
constexpr Seconds kPeriod = 0.05;
constexpr Seconds kRounding = 1e-9;

}  // namespace

SimulatedTrainer::SimulatedTrainer(const Workload& given, const Schedule& schedule,
                                   const Budgets& budgets)
    : workload(given),
      budgets_(budgets),
      station_(schedule.knobs(), budgets.threads),
      pacing_(schedule) {
  pacing_.apply(station_.settings);
}

int SimulatedTrainer::start_calls() {
  while (std::ssize(queue_) < depth()) {
    const double noise = 2 * std::fmod(++made_ * std::numbers::phi, 1) - 1;
    const double factor =
        made_ % workload.slow_every == 0 ? workload.slow_factor : 1 + workload.spread * noise;
    queue_.push_back({factor * workload.sleep, factor * workload.cpu});
  }
  sleeping_ = computing_ = 0;
  for (std::size_t i = 0; i < queue_.size(); ++i) {
    if (i == started_ && sleeping_ + computing_ >= calls()) break;
    started_ = std::max(started_, i + 1);
    if (!queue_[i].done) ++(queue_[i].sleep > kRounding ? sleeping_ : computing_);
  }
  return workload.holds_gil ? std::min(computing_, 1) : computing_;
}

void SimulatedTrainer::work(double core_share) {
  Usage& usage = station_.usage;
  const int active = sleeping_ + computing_;
  usage += {.buffer_time = kTick,
            .held = kTick * std::max(1 - static_cast<double>(active) / calls(), 0.0),
            .call_time = kTick * calls(),
            .active = kTick * active};
  for (Call& call : queue_ | std::views::take(started_)) {
    if (call.done) continue;
    call.age += kTick;
    usage.times.busy += kTick;
    if (call.sleep > kRounding) {
      call.sleep -= kTick * std::min(static_cast<double>(workload.channels) / sleeping_, 1.0);
      usage.times.asleep += kTick;
    } else {
      const Seconds turn = workload.holds_gil ? kTick / computing_ : kTick;
      call.cpu -= turn * core_share;
      usage.times.cpu += turn * core_share;
      usage.times.gil += kTick - turn;
    }
    call.done = call.sleep <= kRounding && call.cpu <= kRounding;
    if (call.done) usage += {.parts = 1, .work = call.age};
  }
}

void SimulatedTrainer::consume() {
  Period tick{kTick};
  if (step_left_ <= kRounding) {
    for (; gathered_ < workload.batch && !queue_.empty() && queue_.front().done; ++gathered_) {
      queue_.pop_front();
      --started_;
      ++station_.usage.taken;
    }
    const std::int64_t ready = std::ranges::find(queue_, false, &Call::done) - queue_.begin();
    station_.usage += {.low_water = ready};
    if (gathered_ == workload.batch) {
      gathered_ = 0;
      step_left_ = workload.step;
      tick.elements = 1;
    } else {
      station_.usage.starved += tick.waited = kTick;
    }
  }
  step_left_ -= kTick;
  period_ += tick;
  whole_ += tick;
}

void SimulatedTrainer::tune() {
  if (period_.length < kPeriod - kRounding) return;
  station_.depth = depth();
  station_.slot_bytes = workload.bytes;
  internal::tune(std::exchange(period_, {}), budgets_, {&station_, 1});
  station_.usage = {};
  pacing_.apply(station_.settings);
}

SimulatedTrainer& SimulatedHost::add(const Workload& workload, const Schedule& schedule) {
  return add(workload, schedule, {cores_, kInt64Max});
}

SimulatedTrainer& SimulatedHost::add(const Workload& workload, const Schedule& schedule,
                                     const Budgets& budgets) {
  return trainers_.emplace_back(workload, schedule, budgets);
}

void SimulatedHost::run(Seconds length) {
  for (SimulatedTrainer& trainer : trainers_) trainer.whole_ = {};
  for (Seconds time = kRounding; time < length; time += kTick) {
    int wanted = 0;
    for (SimulatedTrainer& trainer : trainers_) wanted += trainer.start_calls();
    for (SimulatedTrainer& trainer : trainers_) {
      trainer.work(static_cast<double>(cores_) / std::max(wanted, cores_));
      trainer.consume();
      trainer.tune();
    }
  }
  for (SimulatedTrainer& trainer : trainers_) {
    trainer.rate = static_cast<double>(trainer.whole_.elements) / trainer.whole_.length;
    trainer.wait_share = trainer.whole_.waited / trainer.whole_.length;
  }
}

}  // namespace headrace::testing
