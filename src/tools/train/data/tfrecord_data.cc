// Photos in TFRecord files, as the usual script for ImageNet and TensorFlow Datasets write them.
#include <algorithm>

#include "absl/strings/match.h"
#include "core/errors.h"
#include "headrace/headrace.h"
#include "storage/paths.h"
#include "tools/train/data/data.h"
#include "tools/train/data/splits.h"

namespace headrace::train {
namespace {

namespace fs = std::filesystem;

// The script numbers classes from 1, and keeps 0 for the background.
constexpr int kImageNetClasses = 1001;

constexpr std::int64_t kOpenFiles = 8;
constexpr std::int64_t kShuffleBuffer = 1024;

// Such as train-00003-of-01024, or imagenet2012-train.tfrecord-00003-of-01024.
std::vector<std::string> files_of(const std::vector<fs::path>& paths, const char* split) {
  std::vector<std::string> files;
  for (const fs::path& path : paths) {
    const std::string name = lower_name(path);
    if (internal::version_of(path).size >= 0 && !name.ends_with(".idx") &&
        find_split({path}, split) &&
        (absl::StrContains(name, "-of-") || absl::StrContains(name, ".tfrec"))) {
      files.push_back(path);
    }
  }
  return files;
}

struct FeatureNames {
  std::string image;
  std::string label;
};

FeatureNames feature_names(const std::string& file) {
  const Op find = io::parse_example({{"image", io::VarLenFeature{DType::kBytes}}});
  for (const Element& first : io::tfrecord(file).take(1).map(find)) {
    if (first["image"].shape().count() > 0) return {"image", "label"};
  }
  return {"image/encoded", "image/class/label"};
}

Dataset parsed(const Dataset& records, const FeatureNames& names, int classes) {
  const auto rename = [=](const Element& example) {
    const auto label = example[names.label].item<std::int64_t>();
    if (label < 0 || label >= classes) {
      internal::fail(Code::kInvalidArgument, "the label ", label, " is not from 0 to ", classes - 1,
                     "; check --num_classes");
    }
    return Element::dict({{"image", example[names.image]}, {"label", example[names.label]}});
  };
  return records
      .map(io::parse_example({{names.image, io::FixedLenFeature{{}, DType::kBytes}},
                              {names.label, io::FixedLenFeature{{}, DType::kInt64}}}))
      .map(rename, {.num_parallel_calls = kAutotune});
}

}  // namespace

std::optional<Data> load_tfrecords(const std::vector<fs::path>& paths,
                                   const ImageSettings& settings) {
  const std::vector<std::string> files = files_of(paths, "train");
  if (files.empty()) return std::nullopt;
  const FeatureNames names = feature_names(files.front());
  const int classes = settings.classes > 0 ? settings.classes : kImageNetClasses;
  const auto photos = [=](const Dataset& records, bool training) {
    return prepare_photos(parsed(records, names, classes), settings, training);
  };
  const auto part = [=](int count, int index) {
    const Dataset records =
        io::tfrecord(files, {.num_parallel_reads = kOpenFiles, .shuffle_files = true});
    return photos(records.shard(count, index, {.by_file = std::ssize(files) >= count})
                      .shuffle(kShuffleBuffer),
                  true);
  };

  // Counting reads every file, so it is done only when it has to be.
  Data data{.train = settings.counted ? photos(io::tfrecord(files).shuffle(), true) : part(1, 0),
            .task = {{1, settings.size, settings.size, 3}, classes},
            .normalize = normalize_photos()};
  if (!settings.counted) data.part = part;
  std::vector<std::string> test = files_of(paths, "val");
  if (test.empty()) test = files_of(paths, "test");
  if (!test.empty()) data.test = photos(io::tfrecord(test, {.index = settings.counted}), false);
  return data;
}

}  // namespace headrace::train
