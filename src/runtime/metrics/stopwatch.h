// Finds where each thread's time goes, for a few nanoseconds per element.
//
// A thread is always charging one Account, or none. At every switch it looks at the coarse clock,
// and the ticks that have passed go to the account that it leaves. That samples the thread a few
// hundred times a second, without bias. Dearer clocks then say what kind of time a tick was, and
// time exactly as many switches as they can for next to nothing.
#pragma once

#include <atomic>
#include <string>

#include "core/system/clocks.h"

namespace headrace::internal {

class Trace;

// Time in a stage's own code, over all threads. What the parts leave was spent waiting for a core.
struct Times {
  Seconds busy = 0;
  Seconds cpu = 0;
  Seconds asleep = 0;  // On a file, the network, a lock or a timer.
  Seconds gil = 0;     // Waiting for Python's lock.

  Times operator+(const Times& other) const {
    return {busy + other.busy, cpu + other.cpu, asleep + other.asleep, gil + other.gil};
  }
  Times operator-(const Times& other) const { return *this + other * -1; }
  Times operator*(double factor) const {
    return {busy * factor, cpu * factor, asleep * factor, gil * factor};
  }
};

// Thread-safe.
class Account {
 public:
  // `trace` may be null.
  Account(std::string name, Trace* trace);

  const std::string& name() const { return name_; }
  Times times() const { return {busy_, cpu_, asleep_, gil_}; }
  void add(const Times& times);

 private:
  friend class Span;

  const std::string name_;
  Trace* const trace_;
  const bool observed_;  // By a trace, or by Nsight.
  std::atomic<Seconds> busy_ = 0;
  std::atomic<Seconds> cpu_ = 0;
  std::atomic<Seconds> asleep_ = 0;
  std::atomic<Seconds> gil_ = 0;
};

// Charges this thread's time to an account while it lives, apart from that of inner Spans. A wait
// for another stage is a Span with no account.
class Span {
 public:
  explicit Span(Account* account) : outer_(switch_to(account)) {
    if (account != nullptr && account != outer_ && account->observed_) begin(*account);
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (shown_ != nullptr) end();
    switch_to(outer_);
  }

 private:
  // Returns the account that it leaves.
  static Account* switch_to(Account* next);

  void begin(const Account& account);
  void end() const;

  Account* outer_;
  const Account* shown_ = nullptr;
  Seconds start_ = 0;
};

// Surrounds a call of an iterator. If a stage of another one is making it, that stage is charged
// for all of it.
class IteratorCall {
 public:
  IteratorCall();
  IteratorCall(const IteratorCall&) = delete;
  IteratorCall& operator=(const IteratorCall&) = delete;
  ~IteratorCall();

 private:
  bool pinned_before_;
};

// All that this thread has charged to any account.
Times charged_by_thread();

// Says that this thread has waited for the GIL, and how long it has in all.
void add_gil_wait(Seconds time);
Seconds gil_wait_of_thread();

}  // namespace headrace::internal
