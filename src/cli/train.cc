#include <cmath>

#include <iostream>
#include <string>

#include "cli/commands.h"
#include "train/trainer.h"

ABSL_FLAG(std::string, model, "cnn", "cnn for images, or text_cnn for text.");
ABSL_FLAG(std::string, data_dir, "",
          "A folder of idx files, or of class folders of JPEG photos, or of train and test folders "
          "of those. For text, a folder with train.csv and test.csv. With no test split, a fifth "
          "is held out.");
ABSL_FLAG(std::string, vocab, "",
          "A WordPiece vocabulary. By default, one is built from the training text.");
ABSL_FLAG(std::string, text_column, "", "The column of the texts, if its name does not show it.");
ABSL_FLAG(std::string, label_column, "", "The column of the classes, likewise.");
ABSL_FLAG(int, num_epochs, 2, "Passes over the training data.");
ABSL_FLAG(int, batch_size, 64, "Examples in each step.");
ABSL_FLAG(int, image_size, 0,
          "The side that photos are brought to. 0 is the model's own: 64 for cnn.");
ABSL_FLAG(std::string, optimizer, "adam", "adam, momentum or sgd.");
ABSL_FLAG(double, learning_rate, 0,
          "The starting rate, which falls to 0 along a cosine. 0 is the optimizer's own.");
ABSL_FLAG(std::uint64_t, seed, 0, "Decides the starting weights, the order and the augmentation.");

namespace headrace::cli {
namespace {

using internal::fail;
using namespace headrace::train;

Optimizer parse_optimizer(const std::string& name) {
  if (name == "adam") return Optimizer::kAdam;
  if (name == "momentum") return Optimizer::kMomentum;
  if (name == "sgd") return Optimizer::kSgd;
  fail(Code::kInvalidArgument, "unknown optimizer \"", name, "\"; use adam, momentum or sgd");
}

Settings read_settings() {
  Settings settings{.model = absl::GetFlag(FLAGS_model),
                    .data_dir = absl::GetFlag(FLAGS_data_dir),
                    .device = chosen_device(),
                    .num_epochs = flag_within(FLAGS_num_epochs, "num_epochs", 1, 1'000'000),
                    .batch_size = flag_within(FLAGS_batch_size, "batch_size", 1, 65536),
                    .image_size = flag_within(FLAGS_image_size, "image_size", 0, 2048),
                    .optimizer = parse_optimizer(absl::GetFlag(FLAGS_optimizer)),
                    .learning_rate = absl::GetFlag(FLAGS_learning_rate),
                    .seed = absl::GetFlag(FLAGS_seed),
                    .text = {absl::GetFlag(FLAGS_vocab), absl::GetFlag(FLAGS_text_column),
                             absl::GetFlag(FLAGS_label_column), chosen_quotes()}};
  if (settings.data_dir.empty())
    fail(Code::kInvalidArgument, "give the data's folder with --data_dir");
  if (!std::isfinite(settings.learning_rate) || settings.learning_rate < 0) {
    fail(Code::kInvalidArgument, "--learning_rate must be a positive number");
  }
  return settings;
}

}  // namespace

void train(const Operands& /*none*/) { headrace::train::train(read_settings(), std::cout); }

}  // namespace headrace::cli
