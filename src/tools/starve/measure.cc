#include "tools/starve/measure.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <fstream>
#include <thread>
#include <utility>

namespace headrace::starve {
namespace {

using internal::now;
using internal::process_cpu_time;

double resident_mib() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

// Samples on a thread of its own, so that the loop does not wait for that.
class MemoryWatch {
 public:
  MemoryWatch() {
    malloc_trim(0);  // What the last feeder freed must not serve this one unseen.
    peak_ = before_ = resident_mib();
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        peak_ = std::max(peak_.load(), resident_mib());
      }
    });
  }

  double added_mib() const { return std::max(peak_.load(), resident_mib()) - before_; }

 private:
  double before_;
  std::atomic<double> peak_;
  std::jthread thread_;
};

// Returns how long it ran, which is until the first step that ends after `length`.
Seconds run(Feeder& feeder, Consumer& consumer, Seconds step, Seconds length,
            std::vector<Gap>& gaps) {
  gaps.clear();
  const Seconds start = now();
  Seconds elapsed = 0;
  do {
    const Seconds work = consumer.step(feeder.next(), step);
    const Seconds before = std::exchange(elapsed, now() - start);
    gaps.push_back({before, std::max(elapsed - before - work, 0.0)});
  } while (elapsed < length);
  return elapsed;
}

}  // namespace

Figures figures_of(const std::vector<Gap>& gaps, Seconds length) {
  std::vector<Seconds> waits;
  Seconds idle = 0;
  for (const Gap& gap : gaps) idle += waits.emplace_back(gap.length);
  std::ranges::sort(waits);
  const auto steps = static_cast<double>(waits.size());
  const auto quantile = [&](double share) {
    return waits[static_cast<std::size_t>(std::ceil(share * steps)) - 1];
  };
  return {steps / length, idle / length, quantile(0.5), quantile(0.99)};
}

Measurement measure(const std::function<std::unique_ptr<Feeder>()>& make_feeder, Consumer& consumer,
                    const Timing& timing) {
  Measurement result;
  const MemoryWatch memory;
  const std::unique_ptr<Feeder> feeder = make_feeder();
  if (timing.warm_up > 0) run(*feeder, consumer, timing.step, timing.warm_up, result.gaps);
  const Seconds cpu = process_cpu_time();
  result.length = run(*feeder, consumer, timing.step, timing.length, result.gaps);
  result.cores = (process_cpu_time() - cpu) / result.length;
  result.added_mib = memory.added_mib();
  result.explanation = feeder->explain();
  static_cast<Figures&>(result) = figures_of(result.gaps, result.length);
  return result;
}

}  // namespace headrace::starve
