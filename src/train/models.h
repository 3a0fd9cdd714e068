#pragma once

#include <string_view>

#include "train/network.h"

namespace headrace::train {

struct ModelRecipe {
  std::string_view name;
  int photo_size;  // The side that photos are brought to, unless the user gives one.
  Model (*build)(const Dims& example, int classes);
};

// Throws if there is no such model, listing those that there are.
const ModelRecipe& find_model(std::string_view name);

}  // namespace headrace::train
