// Read, decode, random resized crop to 224, flip, normalise and batch(64), beside libjpeg-turbo
// doing nothing but decode the same crops, from memory, on the same cores.
#include <sched.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "bench/turns.h"
#include "core/system/process.h"
#include "headrace/headrace.h"
#include "image/codecs/decoder.h"
#include "image/ops/chain.h"
#include "tests/support/photos.h"

namespace headrace::bench {
namespace {

constexpr std::int64_t kBatchSize = 64;
constexpr std::int64_t kPhotosPerCore = 32 * kBatchSize;

struct Crop {
  Tensor file;
  testing::Region region;
};

// A function in the crop's place in the pipeline gets the crop's random numbers.
std::vector<Crop> crops_of(const Dataset& files, const Op& crop) {
  const image::Move& move = dynamic_cast<const image::Chain&>(*crop.operation()).moves.front();
  std::vector<Crop> crops;
  const Dataset recorded = files.map([&](const Element& photo, Rng& rng) {
    const auto decoder = image::open_jpeg(photo["image"].item<std::string_view>(), {}, nullptr);
    const image::Rect part = move.draw(decoder->size(), rng).part;
    crops.push_back({photo["image"].tensor(), {part.top, part.left, part.height, part.width}});
    return photo;
  });
  for (const Element& photo : recorded) benchmark::DoNotOptimize(photo.tensors().data());
  return crops;
}

void bare_decode(std::span<const Crop> crops, int cores) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> threads(cores);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t i = next++; i < crops.size(); i = next++) {
        testing::decode_region(crops[i].file.item<std::string_view>(), crops[i].region);
      }
    });
  }
}

// Keeps every thread of the process on one core while it lives.
class OneCore {
 public:
  OneCore() {
    sched_getaffinity(0, sizeof(all_), &all_);
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    confine(one);
  }
  ~OneCore() { confine(all_); }

 private:
  static void confine(const cpu_set_t& cores) {
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      sched_setaffinity(std::stoi(task.path().filename()), sizeof(cores), &cores);
    }
  }

  cpu_set_t all_{};
};

void photos(benchmark::State& state) {
  const char* folder = std::getenv("HEADRACE_PHOTOS");
  if (folder == nullptr)
    return state.SkipWithError("set HEADRACE_PHOTOS to class folders of JPEG photos");
  const int cores = internal::allowance().cores;
  const std::int64_t count = kPhotosPerCore * std::min(cores, 8);
  const Op crop = image::random_resized_crop(224).on("image");
  const Dataset files =
      image::folder(folder).shuffle().repeat().take(count).map(ops::read_file().on("image"));
  const Dataset pipeline =
      files.map(image::decode().on("image"))
          .map(crop)
          .map(image::random_flip().on("image"))
          .map(image::normalize({123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F},
                                {.layout = image::Layout::kCHW})
                   .on("image"))
          .batch(kBatchSize)
          .prefetch();
  const std::vector<Crop> crops = crops_of(files, crop);

  const auto read = [](const Dataset& batches, std::int64_t rows) {
    for (const Element& batch : batches.iterator(0))
      benchmark::DoNotOptimize(batch.tensors().data());
    return static_cast<double>(rows);
  };
  const auto run_bare = [&] {
    bare_decode(crops, cores);
    return static_cast<double>(count);
  };
  const std::int64_t fewer = std::min(count, 2 * kPhotosPerCore);
  const auto run_on_one_core = [&] {
    const OneCore confined;
    return read(pipeline.take(fewer / kBatchSize).with_options({.threads = 1}), fewer);
  };
  // A virtual machine's cores may be threads of one, so this shows how far they can scale.
  const auto run_bare_on_one_core = [&] {
    bare_decode(std::span(crops).first(kPhotosPerCore), 1);
    return static_cast<double>(kPhotosPerCore);
  };
  // It gets through the global batches, whose rows count here, by making a quarter of them.
  const auto run_one_of_four = [&] { return read(pipeline.for_replica(1, 4), count); };
  // A virtual machine's host takes idle memory back, and whoever went first would pay to regain it.
  const auto warm_up = [&] { read(pipeline.take(8), 0); };
  auto rates = take_turns(state, {{"bare_one_core", run_bare_on_one_core},
                                  {"bare", run_bare},
                                  {"one_of_four", run_one_of_four, warm_up},
                                  {"headrace", [&] { return read(pipeline, count); }, warm_up},
                                  {"one_core", run_on_one_core, warm_up}});
  state.counters["cores"] = cores;
  state.counters["share_of_time_for_one_of_four"] = rates["headrace"] / rates["one_of_four"];
  state.counters["share_of_bare"] = rates["headrace"] / rates["bare"];
  state.counters["speedup_over_one_core"] = rates["headrace"] / rates["one_core"];
  state.counters["bare_speedup"] = rates["bare"] / rates["bare_one_core"];
}

BENCHMARK(photos)->Apply(seven_turns);

}  // namespace
}  // namespace headrace::bench
