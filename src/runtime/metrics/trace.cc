#include "runtime/metrics/trace.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <map>
#include <utility>

#include "core/encoding/json.h"
#include "core/errors.h"
#include "core/system/process.h"
#include "core/warnings.h"
#include "runtime/scheduling/executor.h"

namespace headrace::internal {
namespace {

constexpr Seconds kShortestSlice = 5e-6;
constexpr Seconds kFlushInterval = 0.1;
constexpr std::string_view kEnding = "\n]\n";

struct Traces {
  // A forked child starts afresh, as its parent's locks may be held for ever.
  static Traces& of_process() {
    static std::atomic<Traces*> current = new Traces;
    Traces* traces = current;
    if (!traces->process.forked()) return *traces;
    auto fresh = std::make_unique<Traces>();
    return current.compare_exchange_strong(traces, fresh.get()) ? *fresh.release() : *traces;
  }

  const ProcessMark process;
  Mutex mutex;
  std::map<std::string, std::shared_ptr<Trace>> by_path ABSL_GUARDED_BY(mutex);
};

std::string thread_name() {
  if (in_pool_job()) return "hr-pool";
  std::array<char, 16> name{};
  if (on_library_thread()) pthread_getname_np(pthread_self(), name.data(), name.size());
  return name[0] != '\0' ? name.data() : "loop";
}

std::string naming(const char* what, int process, int thread, std::string_view name) {
  return absl::StrFormat(R"({"ph":"M","name":"%s_name","pid":%d,"tid":%d,"args":{"name":%s}})",
                         what, process, thread, json_string(name));
}

}  // namespace

std::shared_ptr<Trace> Trace::at(const std::filesystem::path& path) {
  const std::string name = std::filesystem::absolute(path).lexically_normal();
  Traces& traces = Traces::of_process();
  const Lock lock(traces.mutex);
  std::shared_ptr<Trace>& trace = traces.by_path[name];
  if (trace == nullptr || trace->deleted()) trace = std::make_shared<Trace>(name);
  return trace;
}

Trace::Trace(std::string path, std::int64_t max_bytes)
    : path_(std::move(path)),
      process_(getpid()),
      pending_(absl::StrCat("[", naming("process", process_, process_, "Headrace"))),
      room_(max_bytes - std::ssize(pending_) - std::ssize(kEnding)) {
  if (!claim()) {
    absl::StrAppend(&path_, ".", process_);
    if (!claim()) fail(Code::kUnavailable, "another process is writing the trace ", path_);
  }
  flush();
}

Trace::~Trace() {
  flush();
  close(descriptor_);
}

bool Trace::claim() {
  std::error_code ignored;  // open() reports it.
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), ignored);
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  if (descriptor_ < 0) fail_system(errno, "write the trace " + path_);
  const bool taken = flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (!taken && ftruncate(descriptor_, 0) == 0) return true;
  const int error = errno;
  close(descriptor_);
  if (!taken) fail_system(error, "write the trace " + path_);
  return false;
}

bool Trace::deleted() const {
  struct stat status{};
  return fstat(descriptor_, &status) == 0 && status.st_nlink == 0;
}

void Trace::slice(std::string_view name, Seconds start, Seconds end) {
  if (end - start < kShortestSlice || stopped_) return;
  const auto thread = static_cast<int>(syscall(SYS_gettid));  // gettid() needs glibc 2.30.
  const std::string event =
      absl::StrFormat(R"({"ph":"X","name":%s,"pid":%d,"tid":%d,"ts":%.3f,"dur":%.3f})",
                      json_string(name), process_, thread, start * 1e6, (end - start) * 1e6);
  {
    const Lock lock(mutex_);
    if (named_threads_.insert(thread).second)
      add(naming("thread", process_, thread, thread_name()));
    add(event);
    if (end < flush_due_ || in_pool_job()) return;
    flush_due_ = end + kFlushInterval;
  }
  flush();
}

void Trace::count(std::string_view name, double value) {
  const std::string event =
      absl::StrFormat(R"({"ph":"C","name":%s,"pid":%d,"ts":%.3f,"args":{"value":%g}})",
                      json_string(name), process_, now() * 1e6, value);
  const Lock lock(mutex_);
  add(event);
}

void Trace::add(const std::string& event) {
  if (stopped_) return;
  room_ -= std::ssize(event) + 2;
  if (room_ < 0) return stop("it has reached its size limit");
  absl::StrAppend(&pending_, ",\n", event);
}

// Each write begins on top of the last one's ending.
void Trace::flush() {
  if (in_pool_job()) return;
  const Lock writing(writing_);
  std::string text;
  {
    const Lock lock(mutex_);
    text.swap(pending_);
  }
  if (text.empty()) return;
  text += kEnding;
  if (pwrite(descriptor_, text.data(), text.size(), written_) == std::ssize(text)) {
    written_ += std::ssize(text) - std::ssize(kEnding);
    return;
  }
  stop("its file cannot be written; the disk may be full");
  std::ignore = pwrite(descriptor_, kEnding.data(), kEnding.size(), written_);
  std::ignore = ftruncate(descriptor_, written_ + std::ssize(kEnding));
}

void Trace::stop(std::string_view reason) {
  if (stopped_.exchange(true)) return;
  warn(absl::StrCat("the trace ", path_, " ends here, as ", std::string(reason)));
}

}  // namespace headrace::internal
