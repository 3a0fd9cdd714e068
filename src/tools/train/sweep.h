// The results of several runs, side by side.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/train/trainer.h"

namespace headrace::train {

struct Trial {
  std::string model;
  int batch_size;
  FeedKind feed;
  Report report{};
  std::string error{};  // Why there is no report.
};

// In all three, a trial's share is of the synthetic trial with the same model and batch size.
std::string as_table(const std::vector<Trial>& trials);
std::string as_csv(const std::vector<Trial>& trials);

// A page that needs no other file, and runs no script. `setting` is what the trials had in common.
std::string as_html(const std::vector<Trial>& trials, const std::string& setting);

}  // namespace headrace::train
