// After the magic come parts, each its length, its bytes and their CRC-32C: the header, every
// stored array as little-endian floats, and the position.
#include "train/checkpoint.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/crc32c.h"
#include "core/errors.h"
#include "core/file.h"
#include "core/new_file.h"
#include "core/wire.h"

namespace headrace::train {
namespace {

using namespace internal;

constexpr char kStage[] = "--train_dir";
constexpr std::string_view kMagic = "HR-TRAIN";
constexpr std::uint64_t kVersion = 1;

std::string path_in(const std::filesystem::path& directory) { return directory / "checkpoint"; }

void write_part(NewFile& file, std::string_view bytes) {
  const auto write_number = [&](std::uint64_t value) {
    WireWriter out;
    out.number(value);
    file.append(out.bytes());
  };
  write_number(bytes.size());
  file.append(bytes);
  write_number(crc32c(bytes));
}

std::string_view read_part(WireReader& in) {
  try {
    const std::string_view bytes = in.string();
    if (in.number() == crc32c(bytes)) return bytes;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the message below says more.
  }
  fail(Code::kDataLoss, "the checkpoint is cut short or altered");
}

}  // namespace

void save_checkpoint(const std::filesystem::path& directory, const std::string& run,
                     const Team& team, const std::string& position) {
  in_file(kStage, path_in(directory), [&] {
    const std::unique_ptr<NewFile> file = NewFile::begin(path_in(directory));
    if (file == nullptr) fail(Code::kUnavailable, "other processes are writing the checkpoint");
    WireWriter header;
    header.number(kVersion);
    header.string(run);
    header.number(team.counters().steps);
    header.number(std::bit_cast<std::uint32_t>(team.counters().loss_scale));
    header.number(team.counters().steps_at_this_scale);
    file->append(kMagic);
    write_part(*file, header.bytes());
    for (const auto& [backend, values, count] : team.stored()) {
      const std::vector<float> copy = backend->read(values, count);
      if (!std::ranges::all_of(copy, [](float value) { return std::isfinite(value); }))
        fail(Code::kInvalidArgument,
             "the weights are not finite, so the last checkpoint is kept; lower --learning_rate");
      write_part(*file, {reinterpret_cast<const char*>(copy.data()), count * sizeof(float)});
    }
    write_part(*file, position);
    file->commit();
  });
}

std::optional<std::string> load_checkpoint(const std::filesystem::path& directory,
                                           const std::string& run, Team& team) {
  if (!std::filesystem::exists(path_in(directory))) return std::nullopt;
  return in_file(kStage, path_in(directory), [&] {
    const File file(path_in(directory));
    const std::shared_ptr<const char> mapping = file.map();
    const std::string_view bytes(mapping.get(), file.size());
    if (!bytes.starts_with(kMagic))
      fail(Code::kDataLoss, "this is not a checkpoint of headrace train");
    WireReader in(bytes.substr(kMagic.size()));
    WireReader header(read_part(in));
    if (header.number() != kVersion)
      fail(Code::kFailedPrecondition, "the checkpoint is of a later format; upgrade Headrace");
    if (const std::string_view saved = header.string(); saved != run) {
      fail(Code::kFailedPrecondition, "the checkpoint is of ", saved, ", but this run is of ", run,
           "; use the same flags, or another folder");
    }
    const Team::Counters counters{static_cast<std::int64_t>(header.number()),
                                  std::bit_cast<float>(static_cast<std::uint32_t>(header.number())),
                                  static_cast<std::int64_t>(header.number())};
    for (const auto& [backend, values, count] : team.stored()) {
      const std::string_view part = read_part(in);
      WireReader::expect(part.size() == count * sizeof(float));
      backend->copy(part.data(), values, part.size());
      backend->finish();
    }
    team.resume(counters);
    return std::string(read_part(in));
  });
}

}  // namespace headrace::train
