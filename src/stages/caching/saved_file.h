// The file of a dataset that has been saved: a cache file, whose manifest is the elements' spec.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "headrace/element.h"

namespace headrace::internal {

// Its path within the user's folder.
std::string saved_file_in(const std::filesystem::path& folder);

std::string manifest_for(const std::optional<Spec>& spec);

}  // namespace headrace::internal
