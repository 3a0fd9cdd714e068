// Calls of an ObjectStore, which are tried again when they fail, and may be left unfinished.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

namespace headrace::internal {

// Runs `attempt` on a thread of its own, and again after a pause while it throws
// Code::kUnavailable, up to a limit. If this thread's Errand is stopped, this throws at once and
// the token says so. `attempt` then outlives the call, so it must own all that it uses.
void run_request(const std::function<void(const std::stop_token&)>& attempt);

// The same for an attempt that gives a result.
template <typename Attempt>
auto request(const Attempt& attempt) {
  using Result = decltype(attempt(std::stop_token()));
  const auto result = std::make_shared<std::optional<Result>>();
  run_request([result, attempt](const std::stop_token& stop) { *result = attempt(stop); });
  return std::move(result->value());
}

}  // namespace headrace::internal
