// One run of the trainer, from its settings to its report.
#pragma once

#include <optional>
#include <ostream>
#include <vector>

#include "tools/train/settings.h"
#include "tools/train/speed.h"

namespace headrace::train {

struct Report {
  Speed speed;            // Of the steps after the warm-up, as is the next.
  double input_wait = 0;  // The share of the time spent waiting for a batch.
  std::optional<double> first_loss{};
  double last_loss = 0;
  std::optional<Score> test{};
};

// The feed that the settings name or imply.
FeedKind feed_of(const Settings& settings);

// Trains a model, and writes its progress and its report to `out`.
Report train(const Settings& settings, std::ostream& out);

}  // namespace headrace::train
