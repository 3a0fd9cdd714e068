// What finding the training and test data shares, whatever their kind.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "headrace/dataset.h"

namespace headrace::train {

struct Splits {
  Dataset train;  // Shuffled.
  Dataset test;
  bool held_out;
};

// With no `test`, holds out a fifth.
Splits split(const Dataset& train, const std::optional<Dataset>& test);

// What is in `directory`, sorted, and without what is hidden.
std::vector<std::filesystem::path> list(const std::filesystem::path& directory);

std::string lower_name(const std::filesystem::path& path);

// The one of `paths` whose name has a word that starts with `prefix`, such as seg_train or
// val2017. Throws if there are several.
std::optional<std::filesystem::path> find_split(const std::vector<std::filesystem::path>& paths,
                                                const char* prefix);

}  // namespace headrace::train
