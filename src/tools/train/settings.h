// What the flags of `headrace train` set.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tools/train/data/data.h"
#include "tools/train/data/feeds.h"
#include "tools/train/team.h"

namespace headrace::train {

// One run. The flags of the same names say what these mean. 0 and empty values stand for defaults.
struct Settings {
  std::string model = "cnn";
  std::filesystem::path data_dir{};
  std::vector<Device> devices{Device::cpu()};  // For each replica: all the same, or all different.
  int num_epochs = 0;
  int num_batches = 0;
  int num_warmup_batches = 10;
  int batch_size = 64;
  int image_size = 0;
  int num_classes = 0;
  std::optional<Optimizer> optimizer{};
  double learning_rate = 0;
  std::uint64_t seed = 0;
  TextSettings text{};

  std::optional<FeedKind> feed{};
  BackendOptions backend{};
  VariableUpdate variable_update = VariableUpdate::kReplicated;
  bool nccl = false;  // Whether to insist on it.
  bool xla = false;

  int display_every = 10;
  std::filesystem::path trace_file{};
  std::filesystem::path samples_file{};
  std::filesystem::path train_dir{};
  int save_model_steps = 0;
  double save_model_secs = 60;
};

// The run's data. With `counted`, its training split has a cardinality.
Data load_data(const ModelRecipe& recipe, const Settings& settings, bool counted);

// One line about it.
std::string describe(const Data& data, const Settings& settings);

}  // namespace headrace::train
