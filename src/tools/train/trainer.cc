#include "tools/train/trainer.h"

#include <chrono>
#include <cmath>
#include <numbers>

#include "absl/strings/str_format.h"
#include "core/arithmetic.h"
#include "core/errors.h"
#include "tools/report/output_file.h"
#include "tools/train/checkpoint.h"
#include "tools/train/memory.h"
#include "tools/train/samples.h"

namespace headrace::train {
namespace {

using internal::fail;
using Clock = std::chrono::steady_clock;

constexpr char kNoExamples[] =
    "the training files, or one replica's part of them, hold no examples";
constexpr int kUsualEpochs = 2;
constexpr int kUsualBatches = 100;
constexpr const char* kOptimizerNames[] = {"sgd", "momentum", "adam"};
constexpr double kUsualRates[] = {0.05, 0.01, 0.003};

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// 0 for a run that is counted in batches, as benchmarks are.
int epochs_of(const ModelRecipe& recipe, const Settings& settings) {
  if (settings.num_epochs > 0 || settings.num_batches > 0) return settings.num_epochs;
  return settings.data_dir.empty() || recipe.diet == Diet::kImageNet ? 0 : kUsualEpochs;
}

std::vector<std::unique_ptr<Backend>> make_backends(const Settings& settings) {
  BackendOptions options = settings.backend;
  options.repeatable = !settings.train_dir.empty();
  options.pad_channels = !settings.devices.front().is_cpu();
  std::vector<std::unique_ptr<Backend>> backends;
  for (const Device device : settings.devices) {
    if (backends.empty() || backends.back()->device() != device)
      backends.push_back(make_backend(device, options));
  }
  return backends;
}

class Trainer {
 public:
  Trainer(const Settings& settings, std::ostream& out)
      : settings_(settings),
        out_(out),
        recipe_(find_model(settings.model)),
        epochs_(epochs_of(recipe_, settings)),
        descent_{settings.optimizer.value_or(recipe_.descent.optimizer),
                 recipe_.descent.first_decay},
        backends_(make_backends(settings)),
        data_(load_data(recipe_, settings, epochs_ > 0)),
        model_(recipe_.build(data_.task)),
        feeding_(plan_feeding()),
        team_(feeding_.backends, model_,
              {descent_, settings.variable_update, choose_all_reduce(), settings.xla,
               settings.seed}) {}

  Report run() {
    out_ << "data: " << describe(data_, settings_) << "\nmodel: " << describe_run() << ", on "
         << backends_.front()->description() << std::endl;
    const report::OutputFile samples(model_.sampler ? samples_path() : "", "\x89PNG");
    Report report = fit();
    out_ << absl::StreamFormat("%s\ntraining time: %.1f s\n", std::string(64, '-'),
                               report.speed.seconds());
    team_.replicas().front().forget_plans();
    if (model_.sampler) {
      samples.write(draw_samples(team_.replicas().front(), *model_.sampler));
      out_ << "samples: " << samples_path() << '\n';
    }
    if (epochs_ > 0 && data_.test) {
      const Score& test = report.test.emplace(evaluate());
      out_ << (data_.task.classes > 0 ? absl::StrFormat("test accuracy: %.3f\n", test.accuracy())
                                      : absl::StrFormat("test loss: %.3f\n", test.mean_loss()));
    }
    out_ << (report.speed.steps() == 0
                 ? "This run had ended already. To go on, raise --num_batches or --num_epochs.\n"
                 : absl::StrFormat("input wait: %.1f%%\ntotal images/sec: %.2f\n",
                                   100 * report.input_wait, report.speed.mean()));
    return report;
  }

 private:
  FeedSettings plan_feeding() const {
    FeedSettings feeding{
        .batch_size = settings_.batch_size, .seed = settings_.seed, .trace = settings_.trace_file};
    const auto sharing = static_cast<int>(settings_.devices.size() / backends_.size());
    for (const auto& backend : backends_) {
      feeding.backends.insert(feeding.backends.end(), sharing, backend.get());
      const MemoryShares shares =
          share_memory(*backend, model_, descent_, sharing, settings_.batch_size);
      backend->offer_workspace(shares.workspace);
      if (shares.batches != kNoMemoryLimit) feeding.memory_limit = shares.batches / sharing;
    }
    return feeding;
  }

  // NCCL cannot have two ranks on one GPU.
  AllReduce choose_all_reduce() const {
    const bool suits = settings_.variable_update == VariableUpdate::kReplicated &&
                       !backends_.front()->device().is_cpu() &&
                       backends_.size() == settings_.devices.size();
    AllReduce nccl =
        suits && (settings_.nccl || backends_.size() > 1) ? make_nccl(backends_) : nullptr;
    if (suits && settings_.nccl && !nccl)
      fail(Code::kUnavailable, "this program was built without NCCL; leave out --all_reduce_spec");
    return nccl;
  }

  // All that decides what a checkpoint's arrays mean.
  std::string describe_run() const {
    std::size_t parameters = 0;
    for (const Model::Group& group : model_.groups()) parameters += group.parameters;
    const std::size_t replicas = settings_.devices.size();
    const bool independent =
        settings_.variable_update == VariableUpdate::kIndependent && replicas > 1;
    const Format& format = settings_.backend.format;
    return absl::StrFormat("%s with %d parameters, %s, %s, %s, %d %sreplica%s", recipe_.name,
                           parameters, kOptimizerNames[static_cast<int>(descent_.optimizer)],
                           format.half ? "float16" : "float32", format.planar ? "NCHW" : "NHWC",
                           replicas, independent ? "independent " : "", replicas > 1 ? "s" : "");
  }

  std::string samples_path() const {
    return settings_.samples_file.empty() ? settings_.train_dir / "samples.png"
                                          : settings_.samples_file;
  }

  // Falls from the starting rate to 0 along half a cosine.
  float learning_rate(std::int64_t step, std::int64_t steps) const {
    const double usual = descent_.optimizer == recipe_.descent.optimizer
                             ? recipe_.learning_rate
                             : kUsualRates[static_cast<int>(descent_.optimizer)];
    const double start = settings_.learning_rate > 0 ? settings_.learning_rate : usual;
    const double progress = static_cast<double>(step) / static_cast<double>(steps);
    return static_cast<float>(start * (1 + std::cos(std::numbers::pi * progress)) / 2);
  }

  std::unique_ptr<Feed> resume() {
    std::optional<std::string> position;
    if (!settings_.train_dir.empty())
      position = load_checkpoint(settings_.train_dir, checkpoint_name(), team_);
    if (position) out_ << "resuming after step " << team_.counters().steps << std::endl;
    std::unique_ptr<Feed> feed = training_feed(feed_of(settings_), data_, feeding_, position);
    if (!position) save(*feed);  // So that a folder that cannot be written is found at once.
    return feed;
  }

  std::string checkpoint_name() const {
    return absl::StrCat(describe_run(), ", on ",
                        feed_of(settings_) == FeedKind::kSynthetic ? "synthetic" : "real",
                        " batches of ", settings_.batch_size,
                        settings_.seed != 0 ? absl::StrCat(", with --seed=", settings_.seed) : "");
  }

  void save(const Feed& feed) {
    if (!settings_.train_dir.empty())
      save_checkpoint(settings_.train_dir, checkpoint_name(), team_, feed.save());
    last_save_ = Clock::now();
  }

  bool should_save(std::int64_t steps) const {
    return settings_.save_model_steps > 0 ? steps % settings_.save_model_steps == 0
                                          : seconds_since(last_save_) >= settings_.save_model_secs;
  }

  Report fit() {
    const std::int64_t step_size = settings_.batch_size * std::ssize(settings_.devices);
    const std::int64_t epoch_steps =
        epochs_ > 0 ? internal::divide_up(data_.train.cardinality(), step_size) : 0;
    const std::int64_t steps =
        epochs_ > 0 ? epoch_steps * epochs_
                    : std::int64_t{settings_.num_warmup_batches} +
                          (settings_.num_batches > 0 ? settings_.num_batches : kUsualBatches);
    if (steps == 0) fail(Code::kInvalidArgument, kNoExamples);
    const std::unique_ptr<Feed> feed = resume();
    last_save_ = Clock::now();
    const std::int64_t first = team_.counters().steps;
    const std::int64_t first_timed =
        std::max(std::min(first + settings_.num_warmup_batches, steps - 1), first);

    Report report;
    Score epoch;
    double waited = 0;
    for (std::int64_t step = first; step < steps; ++step) {
      if (step == first) out_ << "Running warm up" << std::endl;
      if (step == first_timed) out_ << "Done warm up\nStep\tImg/sec\ttotal_loss" << std::endl;
      // The devices are idle between steps, so all of the wait is lost to input.
      const Clock::time_point start = Clock::now();
      const std::span<const Batch> batches = feed->next();
      if (batches.empty()) fail(Code::kInvalidArgument, kNoExamples);
      if (step >= first_timed) waited += seconds_since(start);
      const Score score = team_.step(batches, learning_rate(step, steps));
      if (step >= first_timed)
        report.speed.add(static_cast<double>(score.examples), seconds_since(start));
      check_finite(score, step + 1);
      report.last_loss = score.mean_loss();
      report.first_loss = report.first_loss.value_or(report.last_loss);

      if (step >= first_timed) show_step(report);
      epoch += score;
      if (epochs_ > 0 && (step + 1) % epoch_steps == 0)
        show_epoch((step + 1) / epoch_steps, std::exchange(epoch, {}));
      if (step + 1 == steps || should_save(step + 1)) save(*feed);
    }
    report.input_wait = internal::ratio(waited, report.speed.seconds());
    return report;
  }

  void check_finite(const Score& score, std::int64_t step) const {
    if (std::isfinite(score.loss)) return;
    fail(Code::kInvalidArgument, "the loss is not finite at step ", step, "; ",
         step == 1 ? "check the data for values that are not finite, or are huge"
                   : "lower --learning_rate",
         settings_.backend.format.half ? ", or leave out --use_fp16" : "",
         settings_.train_dir.empty() ? ""
                                     : "; if it fails again on resuming, use a new --train_dir");
  }

  void show_step(const Report& report) const {
    const Speed& speed = report.speed;
    if (speed.steps() != 1 && speed.steps() % settings_.display_every != 0) return;
    out_ << absl::StreamFormat("%d\timages/sec: %.1f +/- %.1f (jitter = %.1f)\t%.3f", speed.steps(),
                               speed.mean(), speed.uncertainty(), speed.jitter(), report.last_loss)
         << std::endl;
  }

  void show_epoch(std::int64_t number, const Score& score) const {
    out_ << absl::StreamFormat("epoch %d/%d  loss %.3f", number, epochs_, score.mean_loss());
    if (data_.task.classes > 0) out_ << absl::StreamFormat("  accuracy %.3f", score.accuracy());
    out_ << std::endl;
  }

  Score evaluate() {
    Replica& replica = team_.replicas().front();
    const std::unique_ptr<Feed> feed = test_feed(data_, feeding_);
    Score score;
    for (auto batches = feed->next(); !batches.empty(); batches = feed->next()) {
      if (batches.front().size < settings_.batch_size) replica.forget_plans();
      replica.run(model_.objectives.front(), batches.front(), Mode::kInference);
      score += replica.take_score(batches.front().size);
    }
    return score;
  }

  const Settings& settings_;
  std::ostream& out_;
  const ModelRecipe& recipe_;
  int epochs_;
  Descent descent_;
  std::vector<std::unique_ptr<Backend>> backends_;  // One for each device.
  Data data_;
  Model model_;
  FeedSettings feeding_;
  Team team_;
  Clock::time_point last_save_;
};

}  // namespace

// A table has no usual source but its generator, so that stands for real data.
FeedKind feed_of(const Settings& settings) {
  const bool streams =
      !settings.data_dir.empty() || find_model(settings.model).diet == Diet::kTable;
  return settings.feed.value_or(streams ? FeedKind::kHeadrace : FeedKind::kSynthetic);
}

Report train(const Settings& settings, std::ostream& out) { return Trainer(settings, out).run(); }

}  // namespace headrace::train
