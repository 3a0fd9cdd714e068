#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <system_error>
#include <thread>
#include <tuple>
#include <vector>

#include "core/errors.h"
#include "core/system/mutex.h"
#include "core/system/process.h"
#include "runtime/scheduling/executor.h"

namespace headrace::internal {
namespace {

constexpr Seconds kMostCredit = 0.05;

thread_local bool running_job = false;

// Throws unless the process has room for `count` more threads. oneTBB starts its own later, from
// one another, and ends the process if one is refused.
void require_room_for_threads(int count) {
  Mutex gate;
  std::vector<std::jthread> threads;
  const Lock shut(gate);  // A thread that has ended no longer counts against a limit.
  try {
    while (std::ssize(threads) < count) threads.emplace_back([&] { const Lock pass(gate); });
  } catch (const std::system_error&) {
    fail(Code::kResourceExhausted, "the pool needs ", count,
         " more threads, and the system allows ", threads.size(),
         "; raise the limit on processes, or run on fewer cores");
  }
}

// One executor, as the pool sees it. The pool's mutex guards what changes.
struct Client {
  Job& job;
  PoolShare& share;
  const int rank;
  int queued = 0;
  int running = 0;
  bool closed = false;

  bool runnable() const { return queued > 0 && share.running < share.limit; }
};

// oneTBB supplies the threads, and this class decides what they run. oneTBB's own queue has no
// order, and ThreadSanitizer cannot see its synchronisation, so its tasks carry no data.
class Pool {
 public:
  // Leaked, since pipelines may outlive static destructors.
  static Pool& instance() {
    static Pool* const pool = new Pool;
    return *pool;
  }

  // oneTBB's workers do not survive a fork, and it starts no others.
  bool usable() const { return !process_.forked(); }

  void add(Client& client) {
    const Lock lock(mutex_);
    grow(std::max(client.share.limit, allowance().cores));
    clients_.push_back(&client);
  }

  void submit(Client& client, int count) {
    tbb::task_arena* arena = nullptr;
    {
      const Lock lock(mutex_);
      if (client.closed) return;
      client.queued += count;
      count = std::min({count, client.share.limit - client.share.running, size_ - servers_});
      servers_ += count;
      arena = arenas_.back().get();
    }
    for (int i = 0; i < count; ++i) arena->enqueue([] { instance().serve(); });
  }

  bool help(const PoolShare& share) {
    mutex_.lock();
    const auto found = std::ranges::find_if(clients_, [&](const Client* client) {
      return &client->share == &share && client->runnable();
    });
    const bool helps = found != clients_.end();
    if (helps) run(**found);
    // A worker may have left because this call had the share's last place.
    const bool wakes = helps && servers_ < size_;
    servers_ += wakes ? 1 : 0;
    tbb::task_arena* arena = wakes ? arenas_.back().get() : nullptr;
    mutex_.unlock();
    if (wakes) arena->enqueue([] { instance().serve(); });
    return helps;
  }

  void remove(Client& client) {
    const Lock lock(mutex_);
    client.closed = true;
    std::erase(clients_, &client);
    while (client.running > 0) mutex_.wait(finished_);
  }

 private:
  void grow(int size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (size <= size_) return;
    require_room_for_threads(size - size_);
    // oneTBB keeps a core for a thread that joins in. Ours sleep instead, so ask for one more
    // thread and reserve no slot. The old arena is left alive, as a submit() may be using it.
    control_ = std::make_unique<tbb::global_control>(tbb::global_control::max_allowed_parallelism,
                                                     size + 1);
    arenas_.emplace_back(std::make_unique<tbb::task_arena>(size, 0))->initialize();
    size_ = size;
  }

  void serve() {
    const Lock lock(mutex_);
    while (Client* client = choose()) run(*client);
    --servers_;
  }

  void run(Client& client) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    --client.queued;
    ++client.running;
    ++client.share.running;
    // A share that has been idle has earned only a little by that.
    virtual_time_ = std::max(virtual_time_, client.share.served);
    client.share.served = std::max(client.share.served, virtual_time_ - kMostCredit);
    running_job = true;
    mutex_.unlock();
    const Seconds start = now();
    const bool again = client.job.run();
    const Seconds time = now() - start;
    mutex_.lock();
    client.share.served += time;
    running_job = false;
    --client.share.running;
    --client.running;
    if (again) ++client.queued;
    if (client.closed) finished_.notify_all();
  }

  // The client furthest downstream, in the share that has the fewest threads and has had least
  // time.
  Client* choose() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto precedence = [](const Client* client) {
      return std::tuple(!client->runnable(), client->share.running, client->share.served,
                        client->rank);
    };
    const auto best = std::ranges::min_element(clients_, {}, precedence);
    if (best == clients_.end() || !(*best)->runnable()) return nullptr;
    std::rotate(best, best + 1, clients_.end());  // Equals take turns.
    return clients_.back();
  }

  const ProcessMark process_;
  Mutex mutex_;
  std::condition_variable finished_;
  std::vector<Client*> clients_ ABSL_GUARDED_BY(mutex_);
  Seconds virtual_time_ ABSL_GUARDED_BY(mutex_) = 0;  // The most that a chosen share had had.
  int size_ ABSL_GUARDED_BY(mutex_) = 0;
  int servers_ ABSL_GUARDED_BY(mutex_) = 0;  // Calls of serve(), enqueued or running.
  std::unique_ptr<tbb::global_control> control_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<tbb::task_arena>> arenas_ ABSL_GUARDED_BY(mutex_);
};

class PoolExecutor final : public Executor {
 public:
  PoolExecutor(Job& job, PoolShare& share, int rank) : client_{job, share, rank} {
    Pool::instance().add(client_);
  }

  void submit(int count) noexcept override { Pool::instance().submit(client_, count); }
  void close() noexcept override { Pool::instance().remove(client_); }

 private:
  Client client_;
};

}  // namespace

std::unique_ptr<Executor> pool_executor(Job& job, PoolShare& share, int rank) {
  if (!Pool::instance().usable()) return thread_executor(job);
  return std::make_unique<PoolExecutor>(job, share, rank);
}

bool help_pool(const PoolShare& share) { return Pool::instance().help(share); }

bool in_pool_job() { return running_job; }

bool in_tbb_task() { return Pool::instance().usable() && tbb::task::current_context() != nullptr; }

}  // namespace headrace::internal
