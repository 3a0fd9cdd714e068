#include <cmath>
#include <iostream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "tools/cli/commands.h"
#include "tools/report/markup.h"
#include "tools/report/output_file.h"
#include "tools/train/sweep.h"

ABSL_FLAG(std::vector<std::string>, model, {"cnn"},
          "cnn, text_cnn, resnet50, vgg16, inception3, dcgan or multimodal. A list makes a sweep.");
ABSL_FLAG(std::vector<std::string>, batch_size, {"64"},
          "Examples in each step, on each replica. A list makes a sweep.");
ABSL_FLAG(
    std::string, data_dir, "",
    "A folder of idx files, of TFRecord files, of class folders of photos, or of train and test "
    "folders of those. For text, one with train.csv. Without it, the data is synthetic.");
ABSL_FLAG(int, num_batches, 0, "Steps to time. Default: 100, unless the run is by epochs.");
ABSL_FLAG(int, num_warmup_batches, 10, "Steps before timing starts.");
ABSL_FLAG(
    int, num_epochs, 0,
    "Passes over the training data, before a test. Default: 2 for a small model with --data_dir.");
ABSL_FLAG(int, display_every, 10, "Steps between lines of progress.");
ABSL_FLAG(bool, compare, false, "Run synthetic, feed-dict and Headrace input in turn.");
ABSL_FLAG(std::string, csv, "", "A CSV file to write, with a row for each run.");
ABSL_FLAG(std::string, trace_file, "", "A timeline of the input pipeline to write, for Perfetto.");

ABSL_FLAG(int, num_gpus, 1, "How many GPUs to use, each with a replica.");
ABSL_FLAG(int, num_replicas, 1, "How many replicas to run on one device, which may be the CPU.");
ABSL_FLAG(std::string, variable_update, "replicated",
          "replicated, parameter_server or independent.");
ABSL_FLAG(std::string, all_reduce_spec, "", "nccl, which is also the default on several GPUs.");
ABSL_FLAG(std::string, data_format, "NHWC", "NHWC or NCHW.");
ABSL_FLAG(bool, use_fp16, false,
          "Compute in float16, with float32 master weights and loss scaling.");
ABSL_FLAG(bool, xla, false, "Capture the forward and backward passes in a CUDA graph.");
ABSL_FLAG(std::string, winograd_nonfused, "",
          "true or false: whether cuDNN may use those algorithms.");
ABSL_FLAG(bool, staged_vars, false, "It has no effect.");
ABSL_FLAG(std::string, gpu_memory_limit, "",
          "The most to allocate on each device, such as 8G or 500M.");

ABSL_FLAG(std::string, train_dir, "", "A folder to save the run in, and to resume it from.");
ABSL_FLAG(double, save_model_secs, 60, "Seconds between saves.");
ABSL_FLAG(int, save_model_steps, 0, "Steps between saves, in place of those seconds.");
ABSL_FLAG(std::string, samples_file, "",
          "dcgan's samples. Default: samples.png, in --train_dir or here.");

ABSL_FLAG(int, image_size, 0, "The side that photos are brought to. 0 is the model's own.");
ABSL_FLAG(int, num_classes, 0, "Default: the data's own, or 1001 for TFRecord files, or 1000.");
ABSL_FLAG(std::string, vocab, "",
          "A WordPiece vocabulary. By default, one is built from the training text.");
ABSL_FLAG(std::string, text_column, "", "The column of the texts, if its name does not show it.");
ABSL_FLAG(std::string, label_column, "", "The column of the classes, likewise.");
ABSL_FLAG(std::string, optimizer, "", "sgd, momentum or adam. Default: the model's own.");
ABSL_FLAG(double, learning_rate, 0,
          "The starting rate, which falls to 0 along a cosine. 0 is the model's own.");
ABSL_FLAG(std::uint64_t, seed, 0, "Decides the starting weights, the order and the augmentation.");

namespace headrace::cli {
namespace {

using absl::GetFlag;
using internal::fail;
using namespace headrace::train;

constexpr int kMostReplicas = 64;
constexpr int kMostSteps = 1'000'000'000;

// The place of the flag's value among `names`.
int choice(const absl::Flag<std::string>& flag, const char* name,
           const std::vector<std::string>& names) {
  for (int i = 0; i < std::ssize(names); ++i) {
    if (absl::EqualsIgnoreCase(GetFlag(flag), names[i])) return i;
  }
  fail(Code::kInvalidArgument, "unknown --", name, " \"", GetFlag(flag),
       "\"; the values are: ", absl::StrJoin(names, ", "));
}

std::vector<std::string> chosen_models() {
  std::vector<std::string> names;
  for (const std::string& given : GetFlag(FLAGS_model))
    names.emplace_back(find_model(absl::AsciiStrToLower(absl::StripAsciiWhitespace(given))).name);
  if (names.empty()) find_model("");
  return names;
}

std::vector<int> chosen_batch_sizes() {
  std::vector<int> sizes;
  for (const std::string& given : GetFlag(FLAGS_batch_size)) {
    if (!absl::SimpleAtoi(given, &sizes.emplace_back()) || sizes.back() < 1 || sizes.back() > 65536)
      fail(Code::kInvalidArgument, "--batch_size must be from 1 to 65536, not \"", given, "\"");
  }
  if (sizes.empty()) fail(Code::kInvalidArgument, "--batch_size is empty");
  return sizes;
}

std::size_t chosen_memory_limit() {
  const std::string text = absl::AsciiStrToLower(GetFlag(FLAGS_gpu_memory_limit));
  if (text.empty()) return kNoMemoryLimit;
  const std::size_t unit = std::min(text.find_first_of("mg"), text.size());
  const std::string rest = text.substr(std::min(unit + 1, text.size()));
  double number = 0;
  if (unit == text.size() || !(rest.empty() || rest == "b" || rest == "ib") ||
      !absl::SimpleAtod(text.substr(0, unit), &number) || !(number >= 1e-3 && number < 1e9)) {
    fail(Code::kInvalidArgument,
         "--gpu_memory_limit must be a size with its unit, such as 8G or 500M");
  }
  return static_cast<std::size_t>(std::ldexp(number, text[unit] == 'g' ? 30 : 20));
}

std::vector<Device> chosen_devices() {
  const int gpus = flag_within(FLAGS_num_gpus, "num_gpus", 1, kMostReplicas);
  const int replicas = flag_within(FLAGS_num_replicas, "num_replicas", 1, kMostReplicas);
  const Device first = chosen_device();
  if (gpus == 1) return std::vector(replicas, first);
  if (replicas > 1) fail(Code::kInvalidArgument, "give either --num_gpus or --num_replicas");
  try {
    std::vector<Device> devices;
    for (int i = 0; i < gpus; ++i) devices.push_back(Device::cuda(first.index() + i));
    if (first.is_cpu()) fail(Code::kInvalidArgument, "--device is the CPU");
    return devices;
  } catch (const Error& error) {
    fail(error.code(), "--num_gpus=", gpus, ": ", error.what(), "; --num_replicas=", gpus,
         " runs them on one device");
  }
}

Settings read_settings() {
  Settings settings{
      .data_dir = GetFlag(FLAGS_data_dir),
      .devices = chosen_devices(),
      .num_epochs = flag_within(FLAGS_num_epochs, "num_epochs", 0, 1'000'000),
      .num_batches = flag_within(FLAGS_num_batches, "num_batches", 0, kMostSteps),
      .num_warmup_batches =
          flag_within(FLAGS_num_warmup_batches, "num_warmup_batches", 0, kMostSteps),
      .image_size = flag_within(FLAGS_image_size, "image_size", 0, 1024),
      .num_classes = flag_within(FLAGS_num_classes, "num_classes", 0, 1 << 20),
      .learning_rate = flag_within(FLAGS_learning_rate, "learning_rate", 0.0, 1e38),
      .seed = GetFlag(FLAGS_seed),
      .text = {GetFlag(FLAGS_vocab), GetFlag(FLAGS_text_column), GetFlag(FLAGS_label_column),
               chosen_quotes()},
      .backend = {{GetFlag(FLAGS_use_fp16),
                   choice(FLAGS_data_format, "data_format", {"NHWC", "NCHW"}) == 1},
                  chosen_memory_limit(),
                  true_or_false(FLAGS_winograd_nonfused, "winograd_nonfused").value_or(true)},
      .variable_update =
          static_cast<VariableUpdate>(choice(FLAGS_variable_update, "variable_update",
                                             {"replicated", "parameter_server", "independent"})),
      .nccl = !GetFlag(FLAGS_all_reduce_spec).empty() &&
              choice(FLAGS_all_reduce_spec, "all_reduce_spec", {"nccl"}) == 0,
      .xla = GetFlag(FLAGS_xla),
      .display_every = flag_within(FLAGS_display_every, "display_every", 1, kMostSteps),
      .trace_file = GetFlag(FLAGS_trace_file),
      .samples_file = GetFlag(FLAGS_samples_file),
      .train_dir = GetFlag(FLAGS_train_dir),
      .save_model_steps = flag_within(FLAGS_save_model_steps, "save_model_steps", 0, kMostSteps),
      .save_model_secs = flag_within(FLAGS_save_model_secs, "save_model_secs", 0.0, 1e9)};
  if (!GetFlag(FLAGS_optimizer).empty())
    settings.optimizer =
        static_cast<Optimizer>(choice(FLAGS_optimizer, "optimizer", {"sgd", "momentum", "adam"}));
  if (settings.num_epochs > 0 && settings.num_batches > 0)
    fail(Code::kInvalidArgument, "give either --num_epochs or --num_batches");
  return settings;
}

// Says what becomes of flags that are accepted for the sake of existing scripts.
void explain_flags(const Settings& settings) {
  const bool on_cpu = settings.devices.front().is_cpu();
  const auto note_if = [](bool holds, const char* text) {
    if (holds) std::cout << "note: " << text << '\n';
  };
  note_if(GetFlag(FLAGS_staged_vars),
          "--staged_vars has no effect, as each replica always has its weights on its device");
  note_if(!GetFlag(FLAGS_winograd_nonfused).empty(),
          on_cpu ? "--winograd_nonfused has no effect on the CPU"
          : settings.backend.winograd_nonfused
              ? "cuDNN may choose its non-fused Winograd algorithms"
              : "cuDNN's non-fused Winograd algorithms are passed over");
  note_if(settings.xla,
          on_cpu ? "--xla has no effect on the CPU" : "--xla captures the step in a CUDA graph");
  note_if(settings.nccl && (on_cpu || GetFlag(FLAGS_num_replicas) > 1 ||
                            settings.variable_update != VariableUpdate::kReplicated),
          "NCCL is not used: it needs --variable_update=replicated, and a GPU for each replica");
  note_if(settings.backend.format.half && on_cpu, "the CPU only emulates float16, which is slower");
}

std::string describe_setting(const Settings& settings) {
  const Format& format = settings.backend.format;
  return absl::StrCat(
      "Replicas: ", settings.devices.size(), ", from ", settings.devices.front().name(), ". ",
      format.half ? "float16" : "float32", ", ", format.planar ? "NCHW" : "NHWC",
      ". Data: ", settings.data_dir.empty() ? "synthetic" : settings.data_dir.string(), ".");
}

std::vector<Trial> plan_trials(Settings settings) {
  std::vector<Trial> trials;
  for (const std::string& model : chosen_models()) {
    settings.model = model;
    for (const int size : chosen_batch_sizes()) {
      using enum FeedKind;
      for (const FeedKind feed : GetFlag(FLAGS_compare)
                                     ? std::vector{kSynthetic, kFeedDict, kHeadrace}
                                     : std::vector{feed_of(settings)})
        trials.push_back({model, size, feed});
    }
  }
  return trials;
}

}  // namespace

void train(const Operands& /*none*/) {
  Settings settings = read_settings();
  std::vector<Trial> trials = plan_trials(settings);
  const bool several = trials.size() > 1;
  if (several && !settings.train_dir.empty())
    fail(Code::kInvalidArgument, "--train_dir is for one run, not a sweep or --compare");
  if (several && settings.num_epochs == 0 && settings.num_batches == 0) settings.num_batches = 100;
  if (!chosen_report().empty() && chosen_report() == GetFlag(FLAGS_csv))
    fail(Code::kInvalidArgument, "--csv and --report are the same file");
  const report::OutputFile csv(GetFlag(FLAGS_csv), as_csv({}));
  const report::OutputFile page(chosen_report(), report::kPageMark);
  explain_flags(settings);

  int failures = 0;
  for (Trial& trial : trials) {
    settings.model = trial.model;
    settings.batch_size = trial.batch_size;
    settings.feed = trial.feed;
    if (several)
      std::cout << "\n== " << trial.model << ", batch " << trial.batch_size << ", "
                << name_of(trial.feed) << std::endl;
    try {
      trial.report = headrace::train::train(settings, std::cout);
    } catch (const Error& error) {
      // One run that fails, for lack of memory say, does not lose the others.
      if (!several) throw;
      std::cout << (trial.error = error.what()) << '\n';
      ++failures;
    }
  }
  if (several) std::cout << '\n' << as_table(trials);
  csv.write(as_csv(trials));
  page.write(as_html(trials, describe_setting(settings)));
  if (failures > 0)
    fail(Code::kFailedPrecondition, failures, " of the ", trials.size(), " runs failed");
}

}  // namespace headrace::cli
