#include "storage/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <forward_list>
#include <utility>

#include "core/errors.h"
#include "core/system/mutex.h"

namespace headrace::internal {
namespace {

thread_local Mapping::Reading* innermost_reading = nullptr;
const std::uintptr_t kPageSize = sysconf(_SC_PAGESIZE);

// The handler that ours has replaced. It is never freed, since a signal may be using it.
std::atomic<const struct sigaction*> earlier_bus_action = nullptr;

void on_bus_error(int signal, siginfo_t* info, void* context) {
  if (info->si_code == BUS_ADRERR && Mapping::Reading::absorb_fault(info->si_addr)) return;
  // The earlier handler may pass the signal back here, so it is called only once.
  const struct sigaction* earlier = earlier_bus_action.exchange(nullptr);
  if (earlier != nullptr && (earlier->sa_flags & SA_SIGINFO) != 0) {
    earlier->sa_sigaction(signal, info, context);
    earlier_bus_action = earlier;
  } else if (earlier != nullptr && earlier->sa_handler != SIG_DFL &&
             earlier->sa_handler != SIG_IGN) {
    earlier->sa_handler(signal);
  } else {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

// Python's faulthandler and PyTorch's workers install handlers at any time, so each Reading checks.
void handle_bus_errors() {
  struct sigaction current{};
  sigaction(SIGBUS, nullptr, &current);
  if (current.sa_sigaction == on_bus_error) return;
  static auto& replaced = *new std::forward_list<struct sigaction>;
  static Mutex mutex;
  const Lock lock(mutex);
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGBUS, &action, &current);
  if (current.sa_sigaction != on_bus_error) earlier_bus_action = &replaced.emplace_front(current);
}

}  // namespace

Mapping::Reading::Reading(const Mapping& mapping)
    : mapping_(&mapping), outer_(std::exchange(innermost_reading, this)) {
  handle_bus_errors();
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

Mapping::Reading::~Reading() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  innermost_reading = outer_;
}

bool Mapping::Reading::absorb_fault(const void* address) {
  if (innermost_reading == nullptr) return false;
  const Mapping& mapping = *innermost_reading->mapping_;
  const auto first = reinterpret_cast<std::uintptr_t>(mapping.bytes_.raw_data());
  const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(address) / kPageSize * kPageSize;
  const std::uintptr_t end = first + mapping.version_.size;
  if (page < first || page >= end) return false;
  mapping.faulted_ = true;  // First, as other threads will see the zeros too.
  return mmap(reinterpret_cast<void*>(page), end - page, PROT_READ,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

Mapping::Mapping(const std::string& path, const FileVersion& version)
    : path_(absolute_path(path)), version_(version) {
  const std::shared_ptr<const char> data = File(path, version).map();
  bytes_ = Tensor::wrap({{version.size}, DType::kUInt8}, data.get(), data);
}

Mapping::Mapping(const std::string& path, const FileVersion& version, std::int64_t head)
    : path_(path), version_(version), is_partial_(head < version.size) {
  const File file(path, version);
  // Pages that are never written take no memory.
  const std::size_t size = version.size + 1;
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) fail_system(errno, "cannot map the file");
  const std::shared_ptr<void> owner(memory, [size](void* start) { munmap(start, size); });
  const std::span known(static_cast<std::byte*>(memory), std::min(head, version.size));
  if (mprotect(memory, known.size(), PROT_READ | PROT_WRITE) != 0)
    fail_system(errno, "cannot map the file");
  file.read(0, known);
  bytes_ = Tensor::wrap({{version.size}, DType::kUInt8}, memory, owner);
}

void Mapping::check() const {
  if (is_remote(path_)) return;  // It is a copy.
  in_file({}, path_, [&] {
    // A file that has been moved or deleted stays mapped as it was.
    if (const FileVersion now = version_of(path_); now.size >= 0) check_unchanged(version_, now);
    if (faulted_)
      fail(Code::kDataLoss, "the file was cut short while in use, or its storage failed");
  });
}

}  // namespace headrace::internal
