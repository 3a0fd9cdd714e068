#include "storage/remote/requests.h"

#include <future>
#include <random>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "core/errors.h"
#include "core/system/interrupts.h"
#include "core/system/process.h"
#include "storage/errand.h"

namespace headrace::internal {
namespace {

// The pauses double, and add up to about six seconds.
constexpr int kMostTries = 7;
constexpr Seconds kFirstPause = 0.1;

void run_apart(const std::function<void(const std::stop_token&)>& attempt) {
  Errand::poll();
  std::stop_source stop;
  const absl::Cleanup give_up = [&] { stop.request_stop(); };
  std::promise<std::optional<Error>> promise;
  std::future<std::optional<Error>> outcome = promise.get_future();
  std::thread([attempt, token = stop.get_token(), promise = std::move(promise)]() mutable {
    become_library_thread("hr-request");
    std::optional<Error> failure;
    try {
      attempt(token);
    } catch (const Error& error) {
      failure.emplace(error.code(), error.cause());
    } catch (const std::exception& error) {
      failure.emplace(Code::kFailedPrecondition, error.what());
    }
    promise.set_value(std::move(failure));
  }).detach();
  while (outcome.wait_for(kInterruptInterval) != std::future_status::ready) Errand::poll();
  if (const std::optional<Error> failure = outcome.get()) fail(failure->code(), failure->cause());
}

}  // namespace

void run_request(const std::function<void(const std::stop_token&)>& attempt) {
  for (int tries = 1;; ++tries) {
    try {
      return run_apart(attempt);
    } catch (const Error& error) {
      if (error.code() != Code::kUnavailable) throw;
      if (tries == kMostTries)
        fail(error.code(), "gave up after ", tries, " tries: ", error.cause());
    }
    if (const auto& traffic = Errand::current().traffic) ++traffic->retries;
    // Requests that were throttled together should not come back together.
    std::random_device entropy;
    const double spread = std::uniform_real_distribution(0.5, 1.5)(entropy);
    Errand::pause(spread * kFirstPause * (1 << (tries - 1)));
  }
}

}  // namespace headrace::internal
