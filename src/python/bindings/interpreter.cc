#include "python/bindings/interpreter.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>
#include <utility>

#include "core/errors.h"
#include "core/system/process.h"
#include "python/bindings/errors.h"
#include "runtime/metrics/stopwatch.h"

// glibc's. It calls `function` when this thread ends, before thread-specific keys are cleared.
// `in_library` is any address in the caller's library, which then stays loaded.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int __cxa_thread_atexit_impl(void (*function)(void*), void* argument, void* in_library);

namespace headrace::python {

struct Ref::Holder {
  PyObject* object;
  Holder* next = nullptr;
};

namespace {

// Just under the 5 ms after which Python makes a thread hand the GIL over.
constexpr internal::Seconds kSwitchInterval = 0.004;

// A stack with no lock, which a fork could leave held.
std::atomic<Ref::Holder*> dropped = nullptr;

// The threads that are in Python on our account, and the gate that they pass.
std::atomic<int> visits = 0;
std::atomic<bool> gate_closed = false;
std::atomic<bool> abandoned = false;
thread_local int own_visits = 0;
thread_local bool shuts_down = false;

void leave() {
  --own_visits;
  --visits;
}

bool enter() {
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { visits = own_visits; });
  ++own_visits;
  ++visits;
  if (!gate_closed || shuts_down) return true;
  leave();
  return false;
}

PyGILState_STATE take_gil() {
  try {
    return PyGILState_Ensure();
  } catch (const abi::__forced_unwind&) {
    park();
  }
}

void release_kept_state(void* /*unused*/) {
  if (!enter()) return;
  const PyGILState_STATE previous = take_gil();
  PyGILState_Release(PyGILState_LOCKED);
#ifndef Py_GIL_DISABLED
  // The last release would do this, but before Python 3.13 no finaliser could then take the GIL.
  // Free-threaded Python does not allow doing it twice.
  run_user_code([&]() -> PyObject* {
    PyThreadState_Clear(PyThreadState_Get());
    return nullptr;
  });
#endif
  PyGILState_Release(previous);
  leave();
}

// Keeps this thread's Python state between callbacks. Making one is slow, and threading.local lives
// in it. A thread_local's destructor cannot release the state: some builds of libstdc++, such as
// conda's, run those after Python has forgotten the thread.
void keep_state() {
  thread_local bool is_kept = false;
  if (std::exchange(is_kept, true)) return;
  PyGILState_Ensure();
  __cxa_thread_atexit_impl(release_kept_state, nullptr, &dropped);
}

}  // namespace

Gil::Gil() {
  if (!enter()) internal::fail(Code::kCancelled, "Python is shutting down");
  const internal::Seconds asked = internal::now();
  previous_ = take_gil();
  const internal::Seconds got = internal::now();
  internal::add_gil_wait(got - asked);
  // A thread that has just let go often gets the GIL back at once, however many others want it.
  static std::atomic<internal::Seconds> contended_until = 0;
  static std::atomic<internal::Seconds> turn = 0;
  if (const internal::Seconds wait = got - asked; wait >= kSwitchInterval) {
    turn = got < contended_until ? turn + (wait - turn) / 4 : wait;
    contended_until = got + 1;
  }
  if (got < contended_until) contended_ = {got, internal::thread_cpu_time(), turn};
  if (internal::on_library_thread()) keep_state();
}

Gil::~Gil() {
  // A call that computes has had to hand the GIL over after each interval. The rest was sleep.
  if (const internal::Seconds cpu = contended_ ? internal::thread_cpu_time() - contended_->cpu : 0;
      cpu >= kSwitchInterval) {
    internal::add_gil_wait(std::min(internal::now() - contended_->wall - cpu,
                                    std::floor(cpu / kSwitchInterval) * contended_->turn));
  }
  PyGILState_Release(previous_);
  leave();
}

NoGil::~NoGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (const abi::__forced_unwind&) {
    park();
  }
  park_if_abandoned();
}

Ref::Ref(nb::object object)
    : holder_(new Holder{object.ptr()}, [](Holder* holder) {
        holder->next = dropped.load(std::memory_order_relaxed);
        while (!dropped.compare_exchange_weak(holder->next, holder, std::memory_order_release)) {
        }
      }) {
  object.release();
}

nb::handle Ref::get() const { return holder_ != nullptr ? holder_->object : nullptr; }

void release_dropped() {
  while (dropped.load(std::memory_order_relaxed) != nullptr) {
    Ref::Holder* next = dropped.exchange(nullptr, std::memory_order_acquire);
    while (next != nullptr) {
      const Ref::Holder holder = *std::unique_ptr<Ref::Holder>(next);
      next = holder.next;
      run_user_code([&]() -> PyObject* {
        Py_DECREF(holder.object);
        return nullptr;
      });
    }
  }
}

nb::object checked(PyObject* result) {
  if (result == nullptr) throw Raised::fetch();
  return nb::steal(result);
}

void park() {
  for (;;) pause();
}

void park_if_abandoned() {
  if (!abandoned.load(std::memory_order_relaxed) || shuts_down) return;
  // A thread that the program started may be joined by a later exit handler.
  if (!internal::on_library_thread()) return;
  PyEval_SaveThread();
  park();
}

void shut_down(std::chrono::steady_clock::time_point deadline) {
  shuts_down = true;
  gate_closed = true;
  {
    const NoGil no_gil;
    while (visits > own_visits && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  abandoned = true;
}

bool shutting_down() { return gate_closed; }

}  // namespace headrace::python
