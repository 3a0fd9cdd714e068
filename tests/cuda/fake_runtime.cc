#include "tests/cuda/fake_runtime.h"

#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <thread>
#include <utility>

namespace {

using headrace::testing::fake::Caller;
using headrace::testing::fake::Counts;
using headrace::testing::fake::Eager;

// The moment when a stream has run its first `count` operations.
struct Mark {
  CUstream_st* stream = nullptr;
  std::size_t count = 0;
};

struct Operation {
  Mark after;
  std::function<void()> run;
};

}  // namespace

struct CUgraph_st {
  std::vector<Operation> operations;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  std::deque<Operation> queue;
  std::size_t done = 0;
  bool copies = false;
  std::optional<CUgraph_st> captured;

  Mark end() { return {this, done + queue.size()}; }
};

struct CUevent_st {
  Mark recorded;  // An event that was never recorded counts as complete.
  bool timing = false;
};

namespace {

struct Allocation {
  // Kept after it is freed, so that a late use is a finding, not a crash.
  std::unique_ptr<void, decltype(&std::free)> memory;
  std::size_t size;
  bool on_device;
  bool freed = false;
};

struct Machine {
  CUstream_st& resolve(cudaStream_t stream) {
    return stream == nullptr || stream == cudaStreamLegacy || stream == cudaStreamPerThread
               ? streams.front()
               : *stream;
  }

  static bool reached(const Mark& mark) {
    return mark.stream == nullptr || mark.stream->done >= mark.count;
  }

  // Runs what `mark` depends on, and nothing else.
  static void force(const Mark& mark) {
    while (!reached(mark)) {
      const Operation operation = std::move(mark.stream->queue.front());
      mark.stream->queue.pop_front();
      force(operation.after);
      if (operation.run) operation.run();
      ++mark.stream->done;
    }
  }

  void enqueue(cudaStream_t stream, Operation operation) {
    if (auto& graph = resolve(stream).captured)
      return graph->operations.push_back(std::move(operation));
    resolve(stream).queue.push_back(std::move(operation));
    for (CUstream_st& each : streams) {
      const bool hurried = eager == Eager::kRandom
                               ? random() % 4 == 0
                               : eager == (each.copies ? Eager::kCopies : Eager::kKernels);
      if (hurried) force(each.end());
    }
  }

  void expect_live(const void* pointer, std::size_t size, bool on_device, const std::string& what) {
    const auto* start = static_cast<const char*>(pointer);
    auto found = allocations.upper_bound(start);
    if (found == allocations.begin() ||
        start + size > std::prev(found)->first + std::prev(found)->second.size ||
        std::prev(found)->second.on_device != on_device) {
      breaches.push_back(what + (on_device ? " is not device memory" : " is not pinned"));
    } else if (std::prev(found)->second.freed) {
      breaches.push_back(what + " was freed while in use");
    }
  }

  Eager eager = Eager::kNothing;
  Caller caller = Caller::kStaging;
  std::thread::id user = std::this_thread::get_id();
  std::minstd_rand random;
  std::deque<CUstream_st> streams{1};
  std::deque<CUevent_st> events;
  std::map<const char*, Allocation> allocations;
  std::vector<std::string> breaches;
  Counts counts;
  const void* last_source = nullptr;
  std::int64_t failing_copy = -1;
  float copy_milliseconds = 0;
  bool full = false;
  int driver = CUDART_VERSION;
  std::int64_t calls_before_failure = -1;
};

std::recursive_mutex mutex;  // Queued work runs under it, and may report breaches.
auto machine = std::make_unique<Machine>();
thread_local int current_device = 0;
thread_local bool capturing = false;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

// The tests stage to GPU 1, and never select it themselves.
void expect_scope(const char* call) {
  if (machine->caller != Caller::kStaging) return;
  if (current_device != 1) machine->breaches.push_back(std::string(call) + " on the wrong device");
  if (capture_mode != cudaStreamCaptureModeRelaxed)
    machine->breaches.push_back(std::string(call) + " could ruin a graph capture");
}

void expect_no_capture(const char* call) {
  if (capturing) machine->breaches.push_back(std::string(call) + " during a graph capture");
}

bool call_fails() { return machine->calls_before_failure-- == 0; }

cudaError_t allocate(void** pointer, std::size_t size, bool on_device) {
  const std::scoped_lock lock(mutex);
  expect_scope("an allocation");
  if (on_device && std::exchange(machine->full, false)) return cudaErrorMemoryAllocation;
  if (call_fails()) return cudaErrorUnknown;
  expect_no_capture("an allocation");
  if (posix_memalign(pointer, 256, size) != 0) return cudaErrorMemoryAllocation;
  constexpr std::size_t kMostRubbish = 1 << 20;  // Workspaces are huge, and are never touched.
  std::memset(*pointer, 0xEE, std::min(size, kMostRubbish));
  machine->allocations.emplace(static_cast<const char*>(*pointer),
                               Allocation{{*pointer, &std::free}, size, on_device});
  Counts& counts = machine->counts;
  ++counts.allocations;
  ++counts.live_handles;
  counts.device_bytes += on_device ? static_cast<std::int64_t>(size) : 0;
  counts.peak_device_bytes = std::max(counts.peak_device_bytes, counts.device_bytes);
  return cudaSuccess;
}

// Freeing may synchronise, so here it never does.
cudaError_t release(void* pointer) {
  const std::scoped_lock lock(mutex);
  expect_scope("a free");
  Allocation& allocation = machine->allocations.at(static_cast<const char*>(pointer));
  allocation.freed = true;
  --machine->counts.live_handles;
  machine->counts.device_bytes -=
      allocation.on_device ? static_cast<std::int64_t>(allocation.size) : 0;
  return cudaSuccess;
}

cudaError_t locked(const std::function<void(Machine&)>& body) {
  const std::scoped_lock lock(mutex);
  body(*machine);
  return cudaSuccess;
}

cudaError_t fallible(const std::function<void(Machine&)>& body) {
  const std::scoped_lock lock(mutex);
  if (call_fails()) return cudaErrorUnknown;
  body(*machine);
  return cudaSuccess;
}

// A wait that fails has still waited: it reports a fault of the work before it.
cudaError_t wait_for(const std::function<Mark(Machine&)>& mark) {
  const std::scoped_lock lock(mutex);
  expect_no_capture("a wait");
  Machine::force(mark(*machine));
  return call_fails() ? cudaErrorUnknown : cudaSuccess;
}

}  // namespace

namespace headrace::testing::fake {

void reset(Eager eager, Caller caller) {
  const std::scoped_lock lock(mutex);
  machine = std::make_unique<Machine>();
  machine->eager = eager;
  machine->caller = caller;
}

void queue(cudaStream_t stream, std::function<void()> work) {
  locked([&](Machine& m) { m.enqueue(stream, {{}, std::move(work)}); });
}

void report(const std::string& breach) {
  locked([&](Machine& m) { m.breaches.push_back(breach); });
}

void expect_on_device(const void* data, std::size_t size, const std::string& what) {
  if (size > 0) locked([&](Machine& m) { m.expect_live(data, size, true, what); });
}

void launch(cudaStream_t stream, const void* data, std::function<void()> kernel) {
  queue(stream, [data, kernel = std::move(kernel)] {
    expect_on_device(data, 1, "a kernel's input");
    kernel();
  });
}

cudaError_t launch_grid(cudaStream_t stream, std::function<void()> grid) {
  return fallible([&](Machine& m) {
    expect_scope("a launch");
    m.enqueue(stream, {{}, std::move(grid)});
  });
}

std::vector<std::string> finish() {
  const std::scoped_lock lock(mutex);
  for (CUstream_st& stream : machine->streams) Machine::force(stream.end());
  return machine->breaches;
}

Counts counts() {
  const std::scoped_lock lock(mutex);
  return machine->counts;
}

const void* last_copy_source() {
  const std::scoped_lock lock(mutex);
  return machine->last_source;
}

void fail_device_allocation_once() {
  locked([](Machine& m) { m.full = true; });
}

void claim_copy_time(float milliseconds) {
  locked([&](Machine& m) { m.copy_milliseconds = milliseconds; });
}

void claim_driver(int version) {
  locked([&](Machine& m) { m.driver = version; });
}

void fail_call_after(std::int64_t successes) {
  locked([&](Machine& m) { m.calls_before_failure = successes; });
}

void fail_copy_after(std::int64_t successes) {
  locked([&](Machine& m) { m.failing_copy = m.counts.copies + successes; });
}

}  // namespace headrace::testing::fake

// NOLINTBEGIN(readability-identifier-naming)
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t /*error*/) { return "a made-up failure"; }
const char* cudaGetErrorName(cudaError_t /*error*/) { return "cudaErrorUnknown"; }
cudaError_t cudaDriverGetVersion(int* version) {
  return locked([&](Machine& m) { *version = m.driver; });
}
cudaError_t cudaGetDeviceCount(int* count) {
  const std::scoped_lock lock(mutex);
  if (machine->driver < CUDART_VERSION) return cudaErrorInsufficientDriver;
  *count = 2;
  return cudaSuccess;
}
cudaError_t cudaGetDevice(int* device) {
  return locked([&](Machine&) { *device = current_device; });
}
cudaError_t cudaSetDevice(int device) {
  return locked([&](Machine& m) {
    current_device = device;
    m.counts.helper_chose_gpu_0 |= device == 0 && std::this_thread::get_id() != m.user;
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return locked([&](Machine&) { std::swap(*mode, capture_mode); });
}

cudaError_t cudaMalloc(void** pointer, size_t size) { return allocate(pointer, size, true); }
cudaError_t cudaHostAlloc(void** pointer, size_t size, unsigned /*flags*/) {
  return allocate(pointer, size, false);
}
cudaError_t cudaFree(void* pointer) { return release(pointer); }
cudaError_t cudaFreeHost(void* pointer) { return release(pointer); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return fallible([&](Machine& m) {
    if (flags != cudaStreamNonBlocking)
      m.breaches.emplace_back("a stream serialises with the default one");
    *stream = &m.streams.emplace_back();
    ++m.counts.live_handles;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return fallible([&](Machine& m) {
    expect_scope("an event's creation");
    *event = &m.events.emplace_back();
    (*event)->timing = (flags & cudaEventDisableTiming) == 0;
    ++m.counts.live_handles;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) {
  return locked([](Machine& m) { --m.counts.live_handles; });
}
cudaError_t cudaEventDestroy(cudaEvent_t /*event*/) {
  return locked([](Machine& m) { --m.counts.live_handles; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return fallible([&](Machine& m) {
    expect_scope("a record");
    event->recorded = m.resolve(stream).end();
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return fallible([&](Machine& m) {
    expect_scope("a wait");
    m.enqueue(stream, {event->recorded, nullptr});
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return wait_for([&](Machine&) { return event->recorded; });
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  const std::scoped_lock lock(mutex);
  for (const CUevent_st* event : {start, end}) {
    if (!event->timing || event->recorded.stream == nullptr) return cudaErrorInvalidResourceHandle;
    if (!Machine::reached(event->recorded)) return cudaErrorNotReady;
  }
  if (call_fails()) return cudaErrorUnknown;
  *milliseconds = machine->copy_milliseconds;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return wait_for([&](Machine& m) { return m.resolve(stream).end(); });
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const std::scoped_lock lock(mutex);
  Machine& m = *machine;
  expect_scope("a copy");
  if (kind == cudaMemcpyDefault) {  // Either side may be pageable, and is then in use until a wait.
    m.enqueue(stream, {{}, [=] { std::memcpy(target, source, size); }});
    return cudaSuccess;
  }
  if (m.counts.copies++ == m.failing_copy || call_fails()) return cudaErrorUnknown;
  m.counts.copied_bytes += static_cast<std::int64_t>(size);
  m.last_source = source;
  m.resolve(stream).copies = true;
  m.enqueue(stream, {{}, [=, &m] {
                       m.expect_live(source, size, false, "a copy's source");
                       m.expect_live(target, size, true, "a copy's target");
                       std::memcpy(target, source, size);
                     }});
  return cudaSuccess;
}

// Only the trainer calls the rest.

cudaError_t cudaMemsetAsync(void* target, int value, size_t size, cudaStream_t stream) {
  return fallible([&](Machine& m) {
    m.enqueue(stream, {{}, [=, &m] {
                         m.expect_live(target, size, true, "a memset's target");
                         std::memset(target, value, size);
                       }});
  });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return locked([&](Machine& m) {
    *total = std::size_t{16} << 30;
    *free = *total - m.counts.device_bytes;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {.name = "a stand-in"};
  return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int /*device*/, unsigned /*flags*/) { return cudaSuccess; }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return fallible([&](Machine& m) {
    m.resolve(stream).captured.emplace();
    ++m.counts.captures;
    capturing = true;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return locked([&](Machine& m) {
    *graph = new CUgraph_st(std::exchange(m.resolve(stream).captured, std::nullopt).value());
    capturing = false;
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return fallible([&](Machine&) { *executable = new CUgraphExec_st{*graph}; });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return fallible([&](Machine& m) {
    for (const Operation& operation : executable->operations) m.enqueue(stream, operation);
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return locked([&](Machine&) { delete graph; });
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return locked([&](Machine&) { delete executable; });
}
// NOLINTEND(readability-identifier-naming)
