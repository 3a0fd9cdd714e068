#include "tools/train/checkpoint.h"

#include <algorithm>
#include <cmath>

#include "core/errors.h"
#include "storage/file.h"
#include "storage/paths.h"
#include "tools/train/checkpoint_format.h"

namespace headrace::train {
namespace {

using namespace internal;

constexpr char kStage[] = "--train_dir";

std::string path_in(const std::filesystem::path& directory) { return directory / "checkpoint"; }

}  // namespace

void save_checkpoint(const std::filesystem::path& directory, const std::string& run,
                     const Team& team, const std::string& position) {
  in_file(kStage, path_in(directory), [&] {
    const std::unique_ptr<WritableFile> file = create_file(path_in(directory));
    if (file == nullptr) fail(Code::kUnavailable, "other processes are writing the checkpoint");
    const ByteSink out = [&](std::string_view bytes) { file->append(bytes); };
    const Team::Counters& counters = team.counters();
    write_header(out, {run, counters.steps, counters.loss_scale, counters.steps_at_this_scale});
    for (const auto& [backend, values, count] : team.stored()) {
      const std::vector<float> copy = backend->read(values, count);
      if (!std::ranges::all_of(copy, [](float value) { return std::isfinite(value); }))
        fail(Code::kInvalidArgument,
             "the weights are not finite, so the last checkpoint is kept; lower --learning_rate");
      write_part(out, {reinterpret_cast<const char*>(copy.data()), count * sizeof(float)});
    }
    write_part(out, position);
    file->commit();
  });
}

std::optional<std::string> load_checkpoint(const std::filesystem::path& directory,
                                           const std::string& run, Team& team) {
  if (internal::is_missing_path(path_in(directory))) return std::nullopt;
  return in_file(kStage, path_in(directory), [&] {
    const File file(path_in(directory));
    const std::shared_ptr<const char> mapping = file.map();
    const auto [header, arrays, position] =
        parse_checkpoint({mapping.get(), static_cast<std::size_t>(file.size())});
    if (header.run != run) {
      fail(Code::kFailedPrecondition, "the checkpoint is of ", header.run, ", but this run is of ",
           run, "; use the same flags, or another folder");
    }
    const std::vector<Team::Stored> stored = team.stored();
    const auto fits = [](std::string_view array, const Team::Stored& place) {
      return array.size() == place.count * sizeof(float);
    };
    if (!std::ranges::equal(arrays, stored, fits))
      fail(Code::kDataLoss, "the checkpoint is cut short or altered");
    for (std::size_t i = 0; i < stored.size(); ++i) {
      stored[i].backend->copy(arrays[i].data(), stored[i].values, arrays[i].size());
      stored[i].backend->finish();
    }
    team.resume({header.steps, header.loss_scale, header.steps_at_this_scale});
    return std::string(position);
  });
}

}  // namespace headrace::train
