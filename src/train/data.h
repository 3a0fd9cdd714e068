#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "headrace/dataset.h"
#include "train/layers.h"

namespace headrace::train {

// Elements are {"image": float32[height, width, channels], "label": int64[]}.
struct Data {
  Dataset train;  // Shuffled and, for photos, augmented.
  Dataset test;
  Dims example;
  int classes;
  bool held_out;  // Whether `test` is a fifth of the only split that there was.
  std::vector<std::string> class_names{};  // For photos.
};

// Reads a folder of idx files, or of class folders, or of train and test folders of class folders.
Data load_data(const std::filesystem::path& directory, int photo_size);

}  // namespace headrace::train
