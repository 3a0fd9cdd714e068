#pragma once

#include <string_view>

#include "train/network.h"

namespace headrace::train {

// What the data asks of a model.
struct Task {
  Dims example;  // A text is one row, whose width differs between batches.
  int classes;
  int tokens = 0;  // With the padding. Images have none.
};

struct ModelRecipe {
  std::string_view name;
  Model (*build)(const Task& task);
  int photo_size = 0;  // The side that photos are brought to by default. 0 for a model of text.

  bool reads_text() const { return photo_size == 0; }
};

// Throws if there is no such model, listing those that there are.
const ModelRecipe& find_model(std::string_view name);

}  // namespace headrace::train
