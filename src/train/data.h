#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "headrace/dataset.h"
#include "train/models.h"

namespace headrace::train {

// Elements are dicts of an int64 "label" and, in float32, an "image" or the tokens of a "text".
struct Data {
  Dataset train;  // Shuffled and, for photos, augmented.
  Dataset test;
  Task task;
  bool held_out;  // Whether `test` is a fifth of the only split that there was.
  std::vector<std::string> class_names{};

  Dataset (*batch)(const Dataset& examples, std::int64_t size) =
      [](const Dataset& examples, std::int64_t size) { return examples.batch(size); };
};

// Reads a folder of idx files, or of class folders, or of train and test folders of class folders.
Data load_images(const std::filesystem::path& directory, int photo_size);

// Whatever is empty is worked out from the training file.
struct TextSettings {
  std::filesystem::path vocab{};
  std::string text_column{};
  std::string label_column{};
  std::optional<bool> quotes{};
};

// Reads a folder with train.csv, and perhaps test.csv.
Data load_text(const std::filesystem::path& directory, const TextSettings& settings);

}  // namespace headrace::train
