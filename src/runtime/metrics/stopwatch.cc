#include "runtime/metrics/stopwatch.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/system/process.h"
#include "runtime/metrics/nvtx.h"
#include "runtime/metrics/trace.h"

namespace headrace::internal {
namespace {

// A reading takes two system calls, so a thread earns them with time.
constexpr Seconds kTimePerReading = 2e-3;
constexpr double kMostReadingsSaved = 32;

struct Reading {
  Seconds wall = 0;
  Seconds cpu = 0;
  Seconds gil = 0;
  std::int64_t sleeps = 0;
};

struct Watch {
  Reading read() const { return {now(), thread_cpu_time(), gil, sleeps_so_far()}; }

  // Charges the time since the last reading if that was at the last switch. Otherwise it charges
  // the ticks up to `latest`, divided as that time was.
  void settle(Account* leaving, Seconds latest) {
    const Seconds ticks = latest - std::exchange(tick, latest);
    for (double* saved : {&entry_readings, &switch_readings}) {
      *saved = std::min(*saved + ticks / kTimePerReading, kMostReadingsSaved);
    }
    const Reading before = std::exchange(last, read());
    const Seconds wall = last.wall - before.wall;
    if (leaving == nullptr || wall <= 0) return;
    Times shares{.busy = 1, .cpu = std::min((last.cpu - before.cpu) / wall, 1.0)};
    shares.gil = std::min((last.gil - before.gil) / wall, 1 - shares.cpu);
    if (last.sleeps > before.sleeps) shares.asleep = 1 - shares.cpu - shares.gil;
    const Times times = shares * (exact ? wall : ticks);
    leaving->add(times);
    charged = charged + times;
  }

  Account* account = nullptr;
  bool pinned = false;
  bool exact = false;
  Seconds tick = 0;
  // Coming from a wait or from the user's loop matters most, so it has readings of its own.
  double entry_readings = 0;
  double switch_readings = 0;
  Reading last;
  Seconds gil = 0;
  Times charged;
};

constinit thread_local Watch thread_watch;

}  // namespace

Account::Account(std::string name, Trace* trace)
    : name_(std::move(name)), trace_(trace), observed_(trace != nullptr || nvtx_enabled()) {}

void Account::add(const Times& times) {
  busy_ += times.busy;
  cpu_ += times.cpu;
  asleep_ += times.asleep;
  gil_ += times.gil;
}

Account* Span::switch_to(Account* next) {
  Watch& watch = thread_watch;
  Account* const leaving = watch.account;
  if (next == leaving || watch.pinned) return leaving;
  watch.account = next;
  double& readings = leaving == nullptr ? watch.entry_readings : watch.switch_readings;
  const Seconds tick = coarse_now();
  const bool settles = watch.exact || tick != watch.tick;
  if (settles) watch.settle(leaving, tick);
  // On an idle host the coarse clock ticks unevenly, so stages that can afford it are timed
  // exactly.
  watch.exact = next != nullptr && readings >= 1;
  if (watch.exact) {
    --readings;
    if (!settles) watch.last = watch.read();
  }
  return leaving;
}

void Span::begin(const Account& account) {
  shown_ = &account;
  nvtx_push(account.name_.c_str());
  start_ = now();
}

void Span::end() const {
  if (shown_->trace_ != nullptr) shown_->trace_->slice(shown_->name_, start_, now());
  nvtx_pop();
}

IteratorCall::IteratorCall()
    : pinned_before_(std::exchange(thread_watch.pinned, thread_watch.account != nullptr)) {}

IteratorCall::~IteratorCall() { thread_watch.pinned = pinned_before_; }

Times charged_by_thread() { return thread_watch.charged; }

void add_gil_wait(Seconds time) { thread_watch.gil += time; }

Seconds gil_wait_of_thread() { return thread_watch.gil; }

}  // namespace headrace::internal
