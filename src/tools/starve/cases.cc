#include "tools/starve/cases.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <thread>

#include "absl/strings/str_join.h"
#include "core/errors.h"
#include "headrace/rng.h"

namespace headrace::starve {
namespace {

using namespace std::chrono_literals;
using internal::now;

Tensor random_batch(std::int64_t index) {
  Rng rng(index);
  return Tensor::build<float>({128, 1024}, [&](std::span<float> out) {
    for (float& value : out) value = static_cast<float>(rng.normal());
  });
}

Tensor filled(const Shape& shape, std::int64_t index) {
  return Tensor::build<float>(
      shape, [&](std::span<float> out) { std::ranges::fill(out, static_cast<float>(index)); });
}

Seconds median_time(Tensor (*make)(std::int64_t)) {
  std::array<Seconds, 31> times{};
  for (Seconds& time : times) {
    const Seconds start = now();
    make(0);
    time = now() - start;
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

Tensor slow_read(std::int64_t index) {
  std::this_thread::sleep_for(40ms);
  return filled({1024}, index);
}

Tensor uneven_read(std::int64_t index) {
  std::this_thread::sleep_for(index % 50 == 49 ? 100ms : 500us);
  return filled({1024}, index);
}

Tensor photos(std::int64_t index) { return filled({32, 3, 224, 224}, index); }

}  // namespace

std::vector<std::string> case_names() { return {"classic", "latency", "bursts", "large"}; }

Case make_case(const std::string& name) {
  if (name == "classic") {
    return {name, "Batches of (128, 1024) random floats, from a generator slower than the step",
            std::ceil(0.7e4 * median_time(random_batch)) / 1e4, random_batch};
  }
  if (name == "latency") return {name, "Each read waits for 40 ms", 0.003, slow_read, true};
  if (name == "bursts") {
    return {name, "Reads wait for 0.5 ms, but every 50th for 100 ms", 0.004, uneven_read, true};
  }
  if (name == "large") return {name, "Batches of 18 MiB, which are quick to make", 0.02, photos};
  internal::fail(Code::kInvalidArgument, "unknown case \"", name, "\"; the cases are ",
                 absl::StrJoin(case_names(), ", "));
}

}  // namespace headrace::starve
