#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace headrace::bench {

// One of the things being compared. `run` does some work, and returns how many elements that was.
struct Contender {
  std::string name;
  std::function<double()> run;
  std::function<void()> warm_up = [] {};  // Before each run, and not timed.
};

// Runs each contender once in every iteration, so that a change in the machine's speed affects all
// alike. Reports their median rates as counters, and returns them.
inline std::map<std::string, double> take_turns(benchmark::State& state,
                                                const std::vector<Contender>& contenders) {
  using Clock = std::chrono::steady_clock;
  std::map<std::string, std::vector<double>> rates;
  while (state.KeepRunning()) {
    for (const auto& [name, run, warm_up] : contenders) {
      warm_up();
      const Clock::time_point start = Clock::now();
      const double elements = run();
      rates[name].push_back(elements / std::chrono::duration<double>(Clock::now() - start).count());
    }
  }
  std::map<std::string, double> medians;
  for (auto& [name, values] : rates) {
    std::ranges::sort(values);
    state.counters[name + "/s"] = medians[name] = values[values.size() / 2];
  }
  return medians;
}

inline void seven_turns(benchmark::internal::Benchmark* benchmark) {
  benchmark->Iterations(7)->UseRealTime()->Unit(benchmark::kMillisecond);
}

}  // namespace headrace::bench
