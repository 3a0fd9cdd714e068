// The file that --train_dir holds: the weights, the optimiser's state and the input's position.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tools/train/team.h"

namespace headrace::train {

// `run` names all that decides what the team's arrays mean. The file is replaced whole, or not at
// all.
void save_checkpoint(const std::filesystem::path& directory, const std::string& run,
                     const Team& team, const std::string& position);

// Returns the position, or nothing if there is no checkpoint. Throws if it is damaged, or is of
// another `run`.
std::optional<std::string> load_checkpoint(const std::filesystem::path& directory,
                                           const std::string& run, Team& team);

}  // namespace headrace::train
