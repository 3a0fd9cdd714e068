// The GPU's backend against the CPU's. These run on a GPU, and also on the stand-ins for one.
#include <cmath>
#include <sstream>

#include "tests/support/helpers.h"
#include "tests/tools/train/layer_cases.h"
#include "tools/train/trainer.h"

namespace headrace::testing {
namespace {

using namespace train;

class GpuLayer : public ::testing::TestWithParam<LayerCase> {};

TEST_P(GpuLayer, AgreesWithOneDnn) {
  SKIP_WITHOUT_GPU();
  const LayerTrial trial(GetParam());
  for (const Format& format : kFormats) {
    // Convolutions may use TF32, which keeps 10 bits of each factor, as float16 does.
    const bool rounds = format.half || multiplies_matrices(GetParam().layer);
    const LayerResults expected = trial.run(*make_backend(Device::cpu(), {format}));
    for (const bool pad : {false, true}) {
      expect_near(trial.run(*make_backend(Device::best(), {.format = format, .pad_channels = pad})),
                  expected, rounds ? 2e-2F : 1e-4F);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Layers, GpuLayer, ::testing::ValuesIn(layer_cases()),
                         ::testing::PrintToStringParamName());

// Makes a job over `count` values from four arrays. The job may write to any of them.
using JobMaker = std::function<Job(int count, float* a, float* b, float* c, float* d)>;

// All that the arrays hold after the job, as floats. They are longer than it needs, to show any
// write past its end, and it starts `offset` floats into them.
std::vector<float> after_job(Backend& backend, const JobMaker& make, int count, int offset,
                             bool typed) {
  const int length = 2 * count + 64;
  std::vector<Array> arrays;
  const Array wide = backend.allocate_floats(length);
  for (int i = 0; i < 4; ++i) {
    std::vector<float> values = spread_values(length, i);
    if (i == 3) std::ranges::transform(values, values.begin(), [](float x) { return x * x; });
    float* array = floats(arrays.emplace_back(backend.allocate_floats(length)));
    backend.write(values, typed && i < 2 ? floats(wide) : array);
    if (typed && i < 2) backend.run(Narrow{length, floats(wide), array, {}});
  }
  const auto at = [&](int i) { return floats(arrays[i]) + offset; };
  backend.run(make(count, at(0), at(1), at(2), at(3)));
  std::vector<float> all;
  for (int i = 0; i < 4; ++i) {
    if (typed && i < 2) backend.run(Widen{length, arrays[i].get(), floats(wide), {}});
    const std::vector<float> values =
        backend.read(floats(typed && i < 2 ? wide : arrays[i]), length);
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

// Counts around a pack and a block of threads, on arrays that do and do not start at a pack. A GPU
// fuses multiplications with sums, and has its own tanh, so the last bit of a result may differ.
void expect_job_alike(const JobMaker& make, bool typed = true,
                      const std::vector<int>& counts = {0, 1, 7, 8, 9, 1023, 2048, 2051}) {
  for (const bool half : {false, true}) {
    const auto gpu = make_backend(Device::best(), {{.half = half}});
    const auto cpu = make_backend(Device::cpu(), {{.half = half}});
    for (const int count : counts) {
      for (const int offset : {0, 1}) {
        SCOPED_TRACE(::testing::Message() << count << " from " << offset << ", half " << half);
        ASSERT_THAT(after_job(*gpu, make, count, offset, typed),
                    ::testing::Pointwise(::testing::FloatNear(half && typed ? 1e-3F : 1e-6F),
                                         after_job(*cpu, make, count, offset, typed)));
      }
    }
  }
}

TEST(GpuJobs, OnActivationsAgreeWithTheCpu) {
  SKIP_WITHOUT_GPU();
  using F = float*;
  expect_job_alike([](int n, F a, F b, F, F) { return Sum{n, a, b, a}; });
  for (const bool tanh : {false, true}) {
    expect_job_alike([=](int n, F a, F b, F, F) { return Activate{n, tanh, 0.2F, a, b}; });
    expect_job_alike(
        [=](int n, F a, F b, F, F) { return ActivateBackward{n, tanh, 0.2F, a, b, b}; });
  }
  for (const Grid grid : {Grid{3, 8, false}, {8, 3, false}, {8, 3, true}, {3, 8, true}}) {
    const std::vector<int> counts = {24, 24 * 90};
    expect_job_alike([=](int n, F a, F b, F c, F) { return AddBias{n, a, c, b, grid}; }, true,
                     counts);
    expect_job_alike([=](int n, F a, F, F c, F) { return Narrow{n, c, a, grid}; }, true, counts);
    expect_job_alike([=](int n, F a, F, F c, F) { return Widen{n, a, c, grid}; }, true, counts);
  }
  for (const auto& [length, pitch] : {std::pair(8, 16), {8, 11}, {6, 8}}) {
    const auto copy = [run = length, apart = pitch](bool spread) {
      return [=](int n, F a, F b, F, F) {
        return CopyRuns{n, run, a, spread ? run : apart, b, spread ? apart : run};
      };
    };
    expect_job_alike(copy(false));
    expect_job_alike(copy(true));
  }
  expect_job_alike([](int n, F a, F b, F, F) { return ResizePixels{n, a, 3, b, 4}; });
  expect_job_alike([](int n, F a, F b, F, F) { return ResizePixels{n, a, 4, b, 3}; });
  // From this size on, a thread that cannot take a pack takes several separate items.
  expect_job_alike([](int n, F a, F b, F, F) { return Sum{n, a, b, a}; }, true, {(1 << 20) + 5});
}

TEST(GpuJobs, OnWeightsAgreeWithTheCpu) {
  SKIP_WITHOUT_GPU();
  using F = float*;
  expect_job_alike([](int n, F a, F, F, F) { return Fill{n, a, 7}; }, false);
  for (const Optimizer optimizer : {Optimizer::kSgd, Optimizer::kMomentum, Optimizer::kAdam}) {
    for (const bool half : {false, true}) {
      const auto update = [&](Backend& backend, int count) {
        const Array skip = backend.allocate_floats(1);
        const auto make = [&](int n, F a, F b, F c, F d) {
          return Update{n, optimizer, 1e-3F, 0.9F, 0.1F, 1e-3F, 0.5F, floats(skip), a, b, c, d};
        };
        return after_job(backend, make, count, 0, false);
      };
      EXPECT_THAT(update(*make_backend(Device::best(), {{.half = half}}), 1027),
                  ::testing::Pointwise(::testing::FloatNear(1e-6F),
                                       update(*make_backend(Device::cpu()), 1027)));
    }
  }
}

TEST(GpuJobs, FindAnOverflowAtAnyPlaceOfAPack) {
  SKIP_WITHOUT_GPU();
  constexpr int kCount = 11;
  const auto gpu = make_backend(Device::best(), {{.half = true}});
  const Array gradients = gpu->allocate_floats(kCount + 1);
  for (int place = 0; place <= kCount; ++place) {
    std::vector<float> values(kCount + 1, 1);
    values[place] = INFINITY;
    gpu->write(values, floats(gradients));
    const Array flag = gpu->allocate_floats(1);
    gpu->run(FindOverflow{kCount, floats(gradients), floats(flag)});
    EXPECT_EQ(gpu->read(floats(flag), 1).front(), place < kCount ? 1 : 0) << place;
  }
}

// How far four steps on different batches move each weight.
std::vector<float> weight_changes(const Settings& settings, Device device) {
  const ModelRecipe& recipe = find_model(settings.model);
  const Data data = load_data(recipe, settings, false);
  const Model model = recipe.build(data.task);
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(make_backend(device, settings.backend));
  const FeedSettings feeding{std::vector(settings.devices.size(), backends[0].get()), 8};
  Team team(feeding.backends, model,
            {{},
             settings.variable_update,
             settings.nccl && !device.is_cpu() ? make_nccl(backends) : nullptr,
             settings.xla});
  const auto weights = [&] {
    const Variables& group = team.replicas().back().groups().back();
    return backends[0]->read(floats(group.weights), group.sizes.weights);
  };
  const std::vector<float> before = weights();
  const auto feed = training_feed(settings.feed.value_or(FeedKind::kHeadrace), data, feeding);
  for (int step = 0; step < 4; ++step) team.step(feed->next(), 0.01F);
  std::vector<float> changes = weights();
  std::ranges::transform(changes, before, changes.begin(), std::minus());
  return changes;
}

TEST(GpuTrainer, TakesTheSameStepsAsTheCpu) {
  SKIP_WITHOUT_GPU();
  // Rounding moves a few values across a ReLU's 0 or a pooling's maximum.
  const auto expect_alike = [](const Settings& settings) {
    const std::vector<float> cpu = weight_changes(settings, Device::cpu());
    const std::vector<float> gpu = weight_changes(settings, Device::best());
    double size = 0;
    double error = 0;
    for (std::size_t i = 0; i < cpu.size(); ++i) {
      size += cpu[i] * cpu[i];
      error += (gpu[i] - cpu[i]) * (gpu[i] - cpu[i]);
    }
    EXPECT_LT(std::sqrt(error), 0.1 * std::sqrt(size)) << settings.model;
  };
  for (const char* model : {"cnn", "text_cnn", "dcgan", "multimodal"}) {
    expect_alike({.model = model});
    expect_alike({.model = model, .backend = {{true, true}}, .xla = true});
    expect_alike({.model = model, .backend = {.format = {.half = true}, .repeatable = true}});
    expect_alike(
        {.model = model, .backend = {.format = {.half = true}, .pad_channels = true}, .xla = true});
  }
  expect_alike({.model = "multimodal", .feed = FeedKind::kFeedDict});
  expect_alike({.devices = {Device(), Device()},
                .variable_update = VariableUpdate::kParameterServer,
                .xla = true});
#ifdef HEADRACE_NCCL
  expect_alike({.nccl = true});
#endif
}

TEST(GpuTrainer, OnTwoGpusMatchesTwoReplicasOnOne) {
  SKIP_WITHOUT_GPU();
  if (error_of([] { Device::cuda(1); }) != "no error") GTEST_SKIP() << "there is only one GPU";
  for (const auto update : {VariableUpdate::kReplicated, VariableUpdate::kParameterServer}) {
    const auto loss = [&](int second) {
      std::ostringstream out;
      return train::train({.model = "multimodal",
                           .devices = {Device::cuda(0), Device::cuda(second)},
                           .num_batches = 10,
                           .variable_update = update},
                          out)
          .last_loss;
    };
    EXPECT_NEAR(loss(1), loss(0), 1e-2);
  }
}

}  // namespace
}  // namespace headrace::testing
