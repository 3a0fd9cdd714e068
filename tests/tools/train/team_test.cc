#include "tools/train/team.h"

#include <fstream>
#include <sstream>

#include "tests/tools/train/samples.h"
#include "tools/train/trainer.h"

namespace headrace::testing {
namespace {

using namespace train;
using ::testing::FloatNear;
using ::testing::Pointwise;

// The multimodal model, which has no batch norm, with tanh in place of ReLU.
//
// Sums of another length are rounded in another order. In a smooth model, that moves a weight by
// about its last bit. A ReLU whose input is that close to 0 is on in one run and off in the other,
// which moves a whole row of weights by one example's gradient. The instruction set decides where.
Model smooth_model() {
  Model model = find_model("multimodal").build({});
  for (Graph::Node& node : model.objectives.front().nodes) {
    if (std::holds_alternative<Relu>(node.layer)) node.layer = Tanh{};
  }
  return model;
}

// Each replica's weights after ten steps of that model. With
// `apart`, each has a backend and a thread of its own, as on several GPUs.
std::vector<std::vector<float>> trained(int replicas, int batch_size, VariableUpdate update,
                                        bool apart = false, FeedKind kind = FeedKind::kHeadrace) {
  std::vector<std::unique_ptr<Backend>> owned;
  FeedSettings feeding{.batch_size = batch_size};
  for (int i = 0; i < replicas; ++i) {
    if (apart || i == 0) owned.push_back(make_backend(Device::cpu()));
    feeding.backends.push_back(owned.back().get());
  }
  const Model model = smooth_model();
  Team team(feeding.backends, model, {{Optimizer::kMomentum}, update});
  const auto feed = training_feed(kind, synthetic_table(), feeding);
  for (int step = 0; step < 10; ++step) team.step(feed->next(), 0.05F);
  std::vector<std::vector<float>> weights;
  for (const Replica& replica : team.replicas()) {
    const Variables& group = replica.groups().front();
    weights.push_back(replica.backend().read(floats(group.weights), group.sizes.weights));
  }
  return weights;
}

// The weights are under 1, so each of the ten steps may round them apart by up to 6e-8.
TEST(Team, OfTwoAtBatch32MatchesOneAt64) {
  const std::vector<float> one = trained(1, 64, VariableUpdate::kReplicated).front();
  for (const auto update : {VariableUpdate::kReplicated, VariableUpdate::kParameterServer}) {
    for (const bool apart : {false, true}) {
      const auto two = trained(2, 32, update, apart);
      EXPECT_TRUE(two[0] == two[1]);
      EXPECT_THAT(two[0], Pointwise(FloatNear(1e-6F), one));
    }
  }
  const auto independent = trained(2, 32, VariableUpdate::kIndependent);
  EXPECT_THAT(independent[0], ::testing::Not(Pointwise(FloatNear(1e-4F), independent[1])));
}

TEST(Team, GetsTheSameBatchesFromAFeedDict) {
  const auto weights = [](FeedKind kind) {
    return trained(2, 8, VariableUpdate::kReplicated, false, kind);
  };
  EXPECT_TRUE(weights(FeedKind::kFeedDict) == weights(FeedKind::kHeadrace));
  EXPECT_FALSE(weights(FeedKind::kSynthetic) == weights(FeedKind::kHeadrace));
}

TEST(Team, SkipsAStepThatOverflowsFloat16AndLowersTheScale) {
  const auto backend = make_backend(Device::cpu(), {{.half = true}});
  const Model model = find_model("multimodal").build({});
  Team team({backend.get()}, model, {});
  team.resume({.loss_scale = 1 << 24});
  const auto feed = training_feed(FeedKind::kSynthetic, synthetic_table(), {{backend.get()}, 8});
  const Score first = team.step(feed->next(), 0.05F);
  ASSERT_TRUE(first.overflowed);
  Score score = first;
  for (int step = 0; score.overflowed && step < 20; ++step) score = team.step(feed->next(), 0.05F);
  EXPECT_EQ(score.loss, first.loss);
  EXPECT_EQ(team.counters().loss_scale, 1 << (25 - team.counters().steps));
  EXPECT_LT(team.step(feed->next(), 0.05F).loss, first.loss);
}

// A log that ends the run, by throwing, once it has some text.
class Tripwire : public std::stringbuf {
 public:
  explicit Tripwire(std::string text) : text_(std::move(text)) {}

 private:
  int sync() override {
    if (str().find(text_) != std::string::npos) throw Error(Code::kCancelled, "tripped");
    return 0;
  }

  std::string text_;
};

void train_until(const Settings& settings, const std::string& text) {
  Tripwire tripwire(text);
  std::ostream out(&tripwire);
  out.exceptions(std::ios::badbit);
  EXPECT_ERROR(train::train(settings, out), "tripped");
}

Settings short_run(const TempDir& data, const std::string& folder) {
  return {.data_dir = data.path(),
          .num_batches = 30,
          .num_warmup_batches = 0,
          .batch_size = 8,
          .train_dir = data.path() / folder,
          .save_model_steps = 7};
}

TEST(Checkpoint, ResumesToTheSameEnd) {
  const std::function<void(Settings&)> variations[] = {
      [](Settings& /*settings*/) {},
      [](Settings& settings) { settings.backend.format.half = true; },
      [](Settings& settings) { settings.model = "text_cnn", settings.data_dir.clear(); },
      [](Settings& settings) { settings.model = "dcgan", settings.devices.resize(2); },
      [](Settings& settings) {
        settings.variable_update = VariableUpdate::kIndependent, settings.devices.resize(2);
      }};
  for (const auto& vary : variations) {
    const TempDir dir;
    write_idx_split(dir, "train", 100);
    Settings whole = short_run(dir, "whole");
    Settings broken = short_run(dir, "broken");
    vary(whole);
    vary(broken);
    train_until(broken, "\n20\t");
    std::ostringstream out;
    EXPECT_EQ(train::train(broken, out).last_loss, train::train(whole, out).last_loss);
    EXPECT_THAT(out.str(), ::testing::HasSubstr("resuming after step 14"));
  }
}

TEST(Checkpoint, OfAnotherRunOrDamagedIsRefusedAndKept) {
  const TempDir dir;
  write_idx_split(dir, "train", 100);
  Settings settings = short_run(dir, "run");
  std::ostringstream out;
  train::train(settings, out);
  const auto stored = [&] {
    return contents(
        applied(ops::read_file(), Tensor::scalar((dir.path() / "run/checkpoint").string())));
  };
  const std::string before = stored();
  train::train(settings, out);
  EXPECT_THAT(out.str(), ::testing::HasSubstr("had ended already"));
  settings.optimizer = Optimizer::kSgd;
  EXPECT_ERROR(train::train(settings, out),
               "adam, float32, NHWC, 1 replica, on real batches of 8, but this run");
  settings = short_run(dir, "run");
  settings.seed = 1;
  EXPECT_ERROR(train::train(settings, out), "with --seed=1");
  EXPECT_EQ(stored(), before);
  settings.seed = 0;
  std::fstream(dir.path() / "run/checkpoint").seekp(999) << "damage";
  EXPECT_ERROR(train::train(settings, out), "cut short or altered");
}

TEST(Checkpoint, IsNotReplacedByRuinedWeights) {
  const TempDir dir;
  write_idx_split(dir, "train", 100);
  Settings settings = short_run(dir, "run");
  settings.save_model_steps = 1;
  settings.learning_rate = 1e39;
  std::ostringstream out;
  EXPECT_ERROR(train::train(settings, out), "the last checkpoint is kept");
  settings.learning_rate = 0;
  EXPECT_EQ(train::train(settings, out).speed.steps(), 30);
}

TEST(Checkpoint, OfFormat1StillResumes) {
  const TempDir dir;
  write_idx_split(dir, "train", 100);
  Settings settings = short_run(dir, "whole");
  settings.optimizer = Optimizer::kSgd;
  std::ostringstream out;
  const double expected = train::train(settings, out).last_loss;
  settings.train_dir = dir.path() / "stored";
  std::filesystem::copy(HEADRACE_STORED "/format1/train_dir", settings.train_dir);
  const Report resumed = train::train(settings, out);
  EXPECT_EQ(resumed.speed.steps(), 16);
  // The stored steps were rounded by whichever instruction set made the file. That may have
  // switched a ReLU or a pooling's maximum, which moves the loss far less than a misread array
  // would.
  EXPECT_NEAR(resumed.last_loss, expected, expected / 100);
}

TEST(MemoryLimit, SaysWhatIsNeededAndWhatWouldFit) {
  Settings settings{.num_batches = 1,
                    .num_warmup_batches = 0,
                    .batch_size = 256,
                    .backend = {.memory_limit = 64 << 20}};
  std::ostringstream out;
  const std::string error = error_of([&] { train::train(settings, out); });
  ASSERT_THAT(error,
              ::testing::MatchesRegex("a batch of 256 needs [0-9]{3} MiB, but --gpu_memory_limit "
                                      "is 64 MiB; try --batch_size=[0-9]+"));
  settings.batch_size = std::stoi(error.substr(error.rfind('=') + 1));
  EXPECT_EQ(train::train(settings, out).speed.steps(), 1);
  settings.batch_size += 8;
  EXPECT_ERROR(train::train(settings, out), "try --batch_size");
  settings.model = "vgg16";
  EXPECT_ERROR(train::train(settings, out), "not even a batch of 1");
  EXPECT_ERROR(make_backend(Device::cpu(), settings.backend)->allocate(65 << 20),
               "needs over 65 MiB");
}

}  // namespace
}  // namespace headrace::testing
