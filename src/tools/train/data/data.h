// Finding a dataset in a folder, and the pipelines that train and test on it.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "headrace/dataset.h"
#include "tools/train/models/models.h"

namespace headrace::train {

// Elements are dicts. They have an int64 "label" if there are classes, and a uint8 "image", or
// float32 fields such as the tokens of a "text".
struct Data {
  Dataset train;  // Shuffled and, for photos, augmented.
  std::optional<Dataset> test;
  Task task;
  bool held_out = false;  // Whether `test` is a fifth of the only split that there was.
  std::vector<std::string> class_names{};

  // What makes float32 of the images. It follows to_device.
  std::optional<Op> normalize{};

  Dataset (*batch)(const Dataset& examples, std::int64_t size) =
      [](const Dataset& examples, std::int64_t size) { return examples.batch(size); };

  // If `train` is a stream that is too long for each replica to read, this gives one's part of it.
  std::function<Dataset(int count, int index)> part{};
};

struct ImageSettings {
  int size;  // The side that photos are brought to.
  Diet diet = Diet::kThumbnails;
  int classes = 0;       // For data that does not say, or 0 for ImageNet's number.
  bool counted = false;  // Whether `train` must have a cardinality.
};

// Reads a folder of idx files, or of TFRecord files, or of class folders, or of train and test
// folders of class folders.
Data load_images(const std::filesystem::path& directory, const ImageSettings& settings);

// Nothing if none of `paths` is named like a TFRecord file of a training split.
std::optional<Data> load_tfrecords(const std::vector<std::filesystem::path>& paths,
                                   const ImageSettings& settings);

// Decodes and crops the files in "image", at random if they are for `training`.
Dataset prepare_photos(Dataset photos, const ImageSettings& settings, bool training);

// With ImageNet's means and deviations.
Op normalize_photos();

// Reads a folder with an npz file of kTableFields, and perhaps one for testing.
Data load_table(const std::filesystem::path& directory);

// Random data, in which only a table has anything to learn.
Data synthetic_images(const ImageSettings& settings);
Data synthetic_text();
Data synthetic_table();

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
