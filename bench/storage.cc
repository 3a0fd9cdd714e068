// Pipelines over files, on AUTOTUNE, with and without 20 ms added to every open and every read.
#include "tests/support/storage.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <thread>

#include "absl/strings/str_format.h"
#include "bench/turns.h"
#include "core/system/clocks.h"
#include "headrace/headrace.h"

namespace headrace::bench {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

// A new folder, removed at the end.
struct Scratch {
  Scratch() { fs::create_directory(path); }
  ~Scratch() { fs::remove_all(path); }

  std::string file(int number) const { return path / absl::StrFormat("%03d", number); }
  std::string all() const { return path / "*"; }

  const fs::path path = fs::temp_directory_path() / absl::StrFormat("headrace-bench-%d", getpid());
};

// Batches in a second, from two seconds after the start, by when it has been tuned.
double settled_rate(const Dataset& batches, bool slow) {
  std::optional<testing::Storage> storage;
  if (slow) storage.emplace([](auto /*call*/) { return std::this_thread::sleep_for(20ms), 0; });
  Iterator iterator = batches.prefetch().iterator();
  const auto rate = [&](internal::Seconds length) {
    const internal::Seconds start = internal::now();
    double count = 0;
    for (; internal::now() - start < length; ++count) iterator.next();
    return count / (internal::now() - start);
  };
  rate(2);
  return rate(3);
}

void compare(benchmark::State& state, const Dataset& batches) {
  std::vector<double> local;
  std::vector<double> shares;
  while (state.KeepRunning()) {
    local.push_back(settled_rate(batches, false));
    shares.push_back(settled_rate(batches, true) / local.back());
  }
  for (auto [name, values] : {std::pair("local_batches/s", local), {"share_of_local", shares}}) {
    std::ranges::sort(values);
    state.counters[name] = values[values.size() / 2];
  }
}

Dataset augmented(const Dataset& jpegs) {
  return jpegs.map(image::decode()).map(image::random_resized_crop(224)).batch(64);
}

// The bytes of each photo, in that many shuffled passes.
std::optional<Dataset> photo_files(benchmark::State& state, std::int64_t passes) {
  const char* folder = std::getenv("HEADRACE_PHOTOS");
  if (folder == nullptr) {
    state.SkipWithError("set HEADRACE_PHOTOS to class folders of JPEG photos");
    return std::nullopt;
  }
  return Dataset::list_files(folder + std::string("/*/*.jpg"))
      .shuffle()
      .repeat(passes)
      .map(ops::read_file());
}

void slow_photos(benchmark::State& state) {
  const auto files = photo_files(state, -1);
  if (files) compare(state, augmented(*files));
}

void slow_photo_shards(benchmark::State& state, const io::ReadOptions& options) {
  const auto files = photo_files(state, 8);
  if (!files) return;
  const Scratch scratch;
  int number = 0;
  for (const Element& shard : files->batch(500)) {
    io::TFRecordWriter writer(scratch.file(number++));
    for (const auto photo : shard.tensor().values<std::string_view>()) writer.write(photo);
  }
  const Dataset records = io::tfrecord(scratch.all(), options);
  compare(state, augmented((options.index ? records.shuffle() : records).repeat()));
}

// From here on, reading is nearly all the work. The files are named often, to make a long pass.
void slow_csv(benchmark::State& state) {
  const Scratch scratch;
  Rng rng(0, 0, 0);
  std::ofstream file(scratch.file(0));
  for (int cell = 0; cell < 200'000 * 20; ++cell) {
    file << rng.normal() << (cell % 20 == 19 ? '\n' : ',');
  }
  file.close();
  compare(state, io::csv(std::vector(1000, scratch.file(0)), {.header = false}).batch(1024));
}

void slow_tfrecord(benchmark::State& state) {
  const Scratch scratch;
  io::TFRecordWriter writer(scratch.file(0));
  const std::string example =
      io::serialize_example(Element::dict({{"x", std::vector<float>(784)}}));
  for (int record = 0; record < 50'000; ++record) writer.write(example);
  writer.close();
  compare(state, io::tfrecord(std::vector(1000, scratch.file(0)))
                     .map(io::parse_example({{"x", io::FixedLenFeature{{784}, DType::kFloat32}}}))
                     .batch(1024));
}

BENCHMARK(slow_photos)->Apply(seven_turns);
BENCHMARK_CAPTURE(slow_photo_shards, in_turn, {})->Apply(seven_turns);
BENCHMARK_CAPTURE(slow_photo_shards, four_at_once, {.num_parallel_reads = 4})->Apply(seven_turns);
BENCHMARK_CAPTURE(slow_photo_shards, indexed, {.index = true})->Apply(seven_turns);
BENCHMARK(slow_csv)->Apply(seven_turns);
BENCHMARK(slow_tfrecord)->Apply(seven_turns);

}  // namespace
}  // namespace headrace::bench
