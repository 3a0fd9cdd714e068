#include "train/trainer.h"

#include <chrono>
#include <cmath>
#include <numbers>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/errors.h"
#include "train/data.h"
#include "train/models.h"

namespace headrace::train {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Seconds kProgressInterval{2};

bool is_text(const Data& data) { return data.task.tokens > 0; }
const char* unit_of(const Data& data) { return is_text(data) ? "examples" : "images"; }

Batch as_batch(const Element& element, const Data& data) {
  const Tensor& inputs = element[is_text(data) ? "text" : "image"].tensor();
  return {inputs.data<float>(), element["label"].data<std::int64_t>(),
          static_cast<int>(inputs.shape()[0]),
          static_cast<int>(inputs.shape()[is_text(data) ? 1 : 2])};
}

Data load_data(const ModelRecipe& recipe, const Settings& settings) {
  const TextSettings& text = settings.text;
  if (!recipe.reads_text() &&
      !(text.vocab.empty() && text.text_column.empty() && text.label_column.empty())) {
    internal::fail(Code::kInvalidArgument, recipe.name,
                   " is a model of images; for text, pass --model=text_cnn");
  }
  const int photo_size = settings.image_size > 0 ? settings.image_size : recipe.photo_size;
  Data data = recipe.reads_text() ? load_text(settings.data_dir, text)
                                  : load_images(settings.data_dir, photo_size);
  if (data.task.classes < 2) {
    internal::fail(Code::kInvalidArgument, settings.data_dir.string(),
                   " has only one class, so there is nothing to learn");
  }
  return data;
}

Dataset feed(const Dataset& batches, const Settings& settings, const Backend& backend) {
  return batches.to_device(backend.device(), {.stream = backend.stream()})
      .with_options({.seed = settings.seed});
}

// Shows at a glance if the wrong folders were taken for classes.
std::string listing(std::span<const std::string> names) {
  const auto shown = names.first(std::min<std::size_t>(names.size(), 6));
  if (shown.empty()) return "";
  return absl::StrCat(" (", absl::StrJoin(shown, ", "),
                      shown.size() < names.size() ? ", ...)" : ")");
}

// Falls from the starting rate to 0 along half a cosine, as `progress` goes from 0 to 1.
float learning_rate(const Settings& settings, double progress) {
  const double usual = settings.optimizer == Optimizer::kAdam  ? 0.003
                       : settings.optimizer == Optimizer::kSgd ? 0.05
                                                               : 0.01;
  const double start = settings.learning_rate > 0 ? settings.learning_rate : usual;
  return static_cast<float>(start * (1 + std::cos(std::numbers::pi * progress)) / 2);
}

// Returns a report without the test accuracy.
Report fit(Network& network, const Data& data, const Backend& backend, const Settings& settings,
           std::ostream& out) {
  // Repeating before batching keeps the pipeline running across epochs, and every batch full.
  const std::int64_t epoch_steps = data.train.batch(settings.batch_size).cardinality();
  const std::int64_t steps = epoch_steps * settings.num_epochs;
  Iterator batches =
      feed(data.batch(data.train.repeat(), settings.batch_size).take(steps), settings, backend)
          .iterator();
  const Clock::time_point start = Clock::now();
  Clock::time_point last_line = start;
  Seconds waited{};
  Score recent;
  double examples = 0;
  Element batch;
  for (std::int64_t step = 0; step < steps; ++step) {
    // The device is idle between steps, so all of this time is lost to input.
    const Clock::time_point asked = Clock::now();
    batches.next(batch);
    waited += Clock::now() - asked;

    const float rate =
        learning_rate(settings, static_cast<double>(step) / static_cast<double>(steps));
    const Score score = network.train(as_batch(batch, data), settings.optimizer, rate);
    if (!std::isfinite(score.loss)) {
      internal::fail(Code::kInvalidArgument, "the loss is not finite at step ", step + 1,
                     "; lower --learning_rate");
    }
    recent += score;
    examples += static_cast<double>(score.examples);

    const Seconds quiet = Clock::now() - last_line;
    if (quiet < kProgressInterval && (step + 1) % epoch_steps != 0) continue;
    out << absl::StreamFormat("epoch %d/%d  step %d/%d  loss %.3f  accuracy %.3f  %.0f %s/sec\n",
                              step / epoch_steps + 1, settings.num_epochs, step % epoch_steps + 1,
                              epoch_steps, recent.mean_loss(), recent.accuracy(),
                              static_cast<double>(recent.examples) / quiet.count(), unit_of(data))
        << std::flush;
    recent = {};
    last_line = Clock::now();
  }
  const Seconds total = Clock::now() - start;
  out << absl::StreamFormat("training time: %.1f s\n", total.count());
  return {.input_wait = waited / total, .examples_per_second = examples / total.count()};
}

}  // namespace

Report train(const Settings& settings, std::ostream& out) {
  const ModelRecipe& recipe = find_model(settings.model);
  const std::unique_ptr<Backend> backend = make_backend(settings.device);
  const Data data = load_data(recipe, settings);
  const auto& [example, classes, tokens] = data.task;
  Network network(*backend, recipe.build(data.task), example, settings.seed);
  const std::string inputs =
      is_text(data)
          ? absl::StrFormat("texts, with a vocabulary of %d", tokens - 1)
          : absl::StrFormat("images of %dx%dx%d", example.height, example.width, example.channels);
  out << absl::StreamFormat("data: %d training and %d %s %s, in %d classes%s\n",
                            data.train.cardinality(), data.test.cardinality(),
                            data.held_out ? "held-out" : "test", inputs, classes,
                            listing(data.class_names))
      << absl::StreamFormat("model: %s, with %d parameters, on %s\n", settings.model,
                            network.parameter_count(), backend->description())
      << std::flush;

  Report report = fit(network, data, *backend, settings, out);
  Score test;
  for (const Element& batch :
       feed(data.batch(data.test, settings.batch_size), settings, *backend)) {
    test += network.evaluate(as_batch(batch, data));
  }
  report.test_accuracy = test.accuracy();
  out << absl::StreamFormat("test accuracy: %.3f\ninput wait: %.1f%%\ntotal %s/sec: %.0f\n",
                            report.test_accuracy, 100 * report.input_wait, unit_of(data),
                            report.examples_per_second);
  return report;
}

}  // namespace headrace::train
