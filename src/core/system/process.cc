#include "core/system/process.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"
#include "core/arithmetic.h"
#include "core/system/launcher.h"

namespace headrace::internal {
namespace {

namespace fs = std::filesystem;

std::atomic<int> fork_count = 0;
thread_local bool library_thread = false;

int affinity_cores() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) == 0) return CPU_COUNT(&mask);
  return static_cast<int>(std::max(std::thread::hardware_concurrency(), 1U));
}

// The cores that this thread would have if it were not bound. The kernel cuts a mask of them all
// down to those of the container or the job.
int unbound_cores() {
  cpu_set_t bound;
  cpu_set_t all;
  std::memset(&all, 0xFF, sizeof(all));
  if (sched_getaffinity(0, sizeof(bound), &bound) != 0) return affinity_cores();
  sched_setaffinity(0, sizeof(all), &all);
  const int cores = affinity_cores();
  sched_setaffinity(0, sizeof(bound), &bound);
  return cores;
}

// Number `index` of a file. It is not positive if there is no file, or no limit ("max" or -1).
std::int64_t read_number(const fs::path& path, int index = 0) {
  std::ifstream file(path);
  std::int64_t value = 0;
  for (int i = 0; i <= index; ++i) file >> value;
  return file ? value : 0;
}

// Applies the limits of one control group, of either version.
void apply_limits(const fs::path& group, Allowance& allowance) {
  const auto limit_cores = [&](std::int64_t quota, std::int64_t period) {
    if (quota <= 0 || period <= 0) return;
    allowance.cores =
        static_cast<int>(std::min<std::int64_t>(allowance.cores, divide_up(quota, period)));
  };
  limit_cores(read_number(group / "cpu.max"), read_number(group / "cpu.max", 1));
  limit_cores(read_number(group / "cpu.cfs_quota_us"), read_number(group / "cpu.cfs_period_us"));
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    const std::int64_t bytes = read_number(group / name);
    if (bytes > 0) allowance.memory = std::min<std::size_t>(allowance.memory, bytes);
  }
}

}  // namespace

ProcessMark::ProcessMark() : forks_(fork_count.load(std::memory_order_relaxed)) {
  [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] { ++fork_count; });
}

bool ProcessMark::forked() const { return forks_ != fork_count.load(std::memory_order_relaxed); }

void become_library_thread(const char* name) {
  pthread_setname_np(pthread_self(), name);
  library_thread = true;
}

namespace {

bool set_policy(int policy) {
  const sched_param no_priority{};
  return sched_setscheduler(0, policy, &no_priority) == 0;
}

}  // namespace

GentleWaking::GentleWaking() {
  thread_local const bool ordinary = sched_getscheduler(0) == SCHED_OTHER;
  changed_ = ordinary && set_policy(SCHED_BATCH);
}

GentleWaking::~GentleWaking() {
  if (changed_) set_policy(SCHED_OTHER);
}

bool on_library_thread() { return library_thread; }

std::int64_t sleeps_so_far() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

Allowance read_allowance(int ranks, const fs::path& root) {
  // A launcher that binds each rank to some cores has divided them already.
  Allowance allowance{ranks > 1 ? unbound_cores() : affinity_cores(),
                      static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))};
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // "id:controllers:path". A limit on any ancestor applies too.
    const std::vector<std::string> parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() != 3) continue;
    fs::path group = root / "sys/fs/cgroup" / parts[1];
    apply_limits(group, allowance);
    for (const fs::path& name : fs::path(parts[2]).relative_path()) {
      apply_limits(group /= name, allowance);
    }
  }
  return {std::min(divide_up(allowance.cores, ranks), affinity_cores()), allowance.memory / ranks};
}

const Allowance& allowance() {
  static const Allowance first =
      read_allowance(static_cast<int>(std::min<std::int64_t>(seat_on_host().count, CPU_SETSIZE)));
  return first;
}

}  // namespace headrace::internal
