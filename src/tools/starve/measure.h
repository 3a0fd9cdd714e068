// Timing one feeder on one case.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tools/starve/feeders.h"

namespace headrace::starve {

// The time before one step, in which the consumer had nothing to do.
struct Gap {
  Seconds start;  // Since the measurement began.
  Seconds length;
};

struct Figures {
  double steps_per_second = 0;
  double idle_share = 0;
  Seconds median_wait = 0;
  Seconds p99_wait = 0;
};

// Requires at least one gap.
Figures figures_of(const std::vector<Gap>& gaps, Seconds length);

struct Measurement : Figures {
  Seconds length = 0;
  double cores = 0;      // CPU time over elapsed time, for the whole process.
  double added_mib = 0;  // The most that was resident, less what was before the feeder.
  std::vector<Gap> gaps{};
  std::string explanation{};
};

struct Timing {
  Seconds step;
  Seconds warm_up;
  Seconds length;
};

// Runs the loop, after a warm-up in which queues fill and Headrace tunes itself.
Measurement measure(const std::function<std::unique_ptr<Feeder>()>& make_feeder, Consumer& consumer,
                    const Timing& timing);

}  // namespace headrace::starve
