#include <cmath>
#include <exception>
#include <iostream>
#include <string>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "core/errors.h"
#include "train/trainer.h"

ABSL_FLAG(std::string, model, "cnn", "The model to train.");
ABSL_FLAG(std::string, data_dir, "",
          "A folder of idx files, or of class folders of JPEG photos, or of train and test folders "
          "of those. With no test split, a fifth is held out.");
ABSL_FLAG(int, num_epochs, 2, "Passes over the training data.");
ABSL_FLAG(int, batch_size, 64, "Images in each step.");
ABSL_FLAG(int, image_size, 0,
          "The side that photos are brought to. 0 is the model's own: 64 for cnn.");
ABSL_FLAG(std::string, optimizer, "adam", "adam, momentum or sgd.");
ABSL_FLAG(double, learning_rate, 0,
          "The starting rate, which falls to 0 along a cosine. 0 is the optimizer's own.");
ABSL_FLAG(std::string, device, "best", "cpu, cuda, cuda:N, or best for a GPU if there is one.");
ABSL_FLAG(std::uint64_t, seed, 0, "Decides the starting weights, the order and the augmentation.");

namespace headrace {
namespace {

using internal::fail;

constexpr char kUsage[] =
    "trains a classifier through a Headrace pipeline.\n\n"
    "  headrace train --data_dir=DIR [flags]";

int flag_within(const absl::Flag<int>& flag, const char* name, int low, int high) {
  const int value = absl::GetFlag(flag);
  if (value < low || value > high) {
    fail(Code::kInvalidArgument, "--", name, " must be from ", low, " to ", high, ", not ", value);
  }
  return value;
}

train::Optimizer parse_optimizer(const std::string& name) {
  if (name == "adam") return train::Optimizer::kAdam;
  if (name == "momentum") return train::Optimizer::kMomentum;
  if (name == "sgd") return train::Optimizer::kSgd;
  fail(Code::kInvalidArgument, "unknown optimizer \"", name, "\"; use adam, momentum or sgd");
}

train::Settings read_settings() {
  const std::string device = absl::GetFlag(FLAGS_device);
  train::Settings settings{.model = absl::GetFlag(FLAGS_model),
                           .data_dir = absl::GetFlag(FLAGS_data_dir),
                           .device = device == "best" ? Device::best() : Device::parse(device),
                           .num_epochs = flag_within(FLAGS_num_epochs, "num_epochs", 1, 1'000'000),
                           .batch_size = flag_within(FLAGS_batch_size, "batch_size", 1, 65536),
                           .image_size = flag_within(FLAGS_image_size, "image_size", 0, 2048),
                           .optimizer = parse_optimizer(absl::GetFlag(FLAGS_optimizer)),
                           .learning_rate = absl::GetFlag(FLAGS_learning_rate),
                           .seed = absl::GetFlag(FLAGS_seed)};
  if (settings.data_dir.empty())
    fail(Code::kInvalidArgument, "give the data's folder with --data_dir");
  if (!std::isfinite(settings.learning_rate) || settings.learning_rate < 0) {
    fail(Code::kInvalidArgument, "--learning_rate must be a positive number");
  }
  return settings;
}

void run(int argc, char** argv) {
  absl::SetProgramUsageMessage(kUsage);
  absl::FlagsUsageConfig config;
  config.contains_help_flags = [](absl::string_view file) { return file == "train"; };
  config.normalize_filename = [](absl::string_view file) {
    return std::string(file == __FILE__ ? "train" : file);
  };
  config.version_string = [] { return "headrace " HEADRACE_VERSION "\n"; };
  absl::SetFlagsUsageConfig(config);

  const std::vector<char*> words = absl::ParseCommandLine(argc, argv);
  if (words.size() != 2 || std::string_view(words[1]) != "train") {
    fail(Code::kInvalidArgument, "expected `headrace train --data_dir=DIR`; see headrace --help");
  }
  train::train(read_settings(), std::cout);
}

}  // namespace
}  // namespace headrace

int main(int argc, char** argv) {
  try {
    headrace::run(argc, argv);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "headrace: " << error.what() << '\n';
    return 1;
  }
}
