#pragma once

#include <cstdint>
#include <filesystem>
#include <ostream>
#include <string>

#include "headrace/device.h"
#include "train/arithmetic.h"
#include "train/data.h"

namespace headrace::train {

struct Settings {
  std::string model = "cnn";
  std::filesystem::path data_dir;
  Device device;
  int num_epochs = 2;
  int batch_size = 64;
  int image_size = 0;  // 0 for the model's own.
  Optimizer optimizer = Optimizer::kAdam;
  double learning_rate = 0;  // 0 for the optimiser's own.
  std::uint64_t seed = 0;
  TextSettings text{};
};

struct Report {
  double test_accuracy;
  double input_wait;  // The share of the training time spent waiting for a batch.
  double examples_per_second;
};

// Trains and tests a classifier, and writes its progress and its report to `out`.
Report train(const Settings& settings, std::ostream& out);

}  // namespace headrace::train
