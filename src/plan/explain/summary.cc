// An event file is a TFRecord file of tensorflow.Event messages.
#include "plan/explain/summary.h"

#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <fstream>

#include "core/encoding/crc32c.h"
#include "core/errors.h"
#include "core/system/clocks.h"

namespace headrace::internal {
namespace {

namespace fs = std::filesystem;

template <typename Number>
std::string little_endian(Number number) {
  static_assert(std::endian::native == std::endian::little);
  const auto bytes = std::bit_cast<std::array<char, sizeof(Number)>>(number);
  return {bytes.begin(), bytes.end()};
}

// Protocol buffer fields.

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes += static_cast<char>(number);
}

std::string field(int number, std::int64_t value) { return varint(number << 3) + varint(value); }
std::string field(int number, double value) {
  return varint(number << 3 | 1) + little_endian(value);
}
std::string field(int number, float value) {
  return varint(number << 3 | 5) + little_endian(value);
}
std::string field(int number, const std::string& value) {
  return varint(number << 3 | 2) + varint(value.size()) + value;
}

// An Event with the time and `fields`, as a record.
std::string event(const std::string& fields) {
  const std::string message = field(1, read_clock(CLOCK_REALTIME)) + fields;
  const std::string length = little_endian<std::uint64_t>(message.size());
  return length + little_endian(masked(crc32c(length))) + message +
         little_endian(masked(crc32c(message)));
}

std::string scalar(const std::string& tag, double value) {
  return field(1, field(1, "headrace/" + tag) + field(2, static_cast<float>(value)));
}

Seconds waited(const Stats& stats) { return stats.wait_share * (stats.time - stats.startup_time); }

std::string scalars(const Stats& before, const Stats& stats) {
  const Seconds time = stats.time - before.time;
  const Seconds running = time - (stats.startup_time - before.startup_time);
  if (running <= 0) return "";
  std::string values = scalar("wait_share", (waited(stats) - waited(before)) / running);
  // A stage is known by its number, which moves if an interleave opens a new kind of dataset.
  const bool comparable = before.stages.size() == stats.stages.size();
  for (std::size_t i = 0; i < stats.stages.size(); ++i) {
    const StageStats& stage = stats.stages[i];
    values += scalar(absl::StrCat("rate/", i + 1, " ", stage.name),
                     comparable ? (stage.elements - before.stages[i].elements) / time : stage.rate);
  }
  return values;
}

std::string file_name() {
  static const auto started = static_cast<std::int64_t>(read_clock(CLOCK_REALTIME));
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return absl::StrCat("events.out.tfevents.", started, ".", host.data(), ".", getpid(),
                      ".headrace");
}

}  // namespace

void SummaryWriter::write(const fs::path& directory, std::int64_t step, const Stats& stats) {
  const Lock lock(mutex_);
  const fs::path path = directory / file_name();
  std::error_code error;
  fs::create_directories(directory, error);
  if (error) fail_system(error.value(), "make the folder " + directory.string());

  std::string records =
      fs::exists(path, error) ? "" : event(field(3, std::string("brain.Event:2")));
  if (const std::string values = scalars(last_, stats); !values.empty()) {
    records += event(field(2, step) + field(5, values));
  }
  std::ofstream file(path, std::ios::binary | std::ios::app);
  if (!(file << records << std::flush)) fail_system(errno, "write " + path.string());
  last_ = stats;
}

}  // namespace headrace::internal
