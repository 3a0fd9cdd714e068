#include <algorithm>
#include <functional>
#include <optional>

#include "absl/strings/match.h"
#include "core/numbers.h"
#include "headrace/headrace.h"
#include "storage/paths.h"
#include "tools/train/data/data.h"
#include "tools/train/data/splits.h"

namespace headrace::train {
namespace {

namespace fs = std::filesystem;
using internal::fail;

constexpr std::int64_t kMaxClasses = 1 << 20;

// A file such as t10k-images-idx3-ubyte.gz. Sorted, a plain file comes before its gzipped twin.
std::optional<fs::path> find_idx(const std::vector<fs::path>& paths, const char* contents,
                                 bool test) {
  std::optional<fs::path> found;
  for (const fs::path& path : paths) {
    const std::string name = lower_name(path);
    if (internal::version_of(path).size < 0 || !absl::StrContains(name, "idx") ||
        !absl::StrContains(name, contents) ||
        test != (absl::StrContains(name, "t10k") || absl::StrContains(name, "test"))) {
      continue;
    }
    if (found && name != lower_name(*found) + ".gz") {
      fail(Code::kInvalidArgument, "both ", found->string(), " and ", path.string(),
           " could be meant; keep one data set in the folder");
    }
    found = found.value_or(path);
  }
  return found;
}

// Raises `classes` to cover the labels.
std::optional<Dataset> read_idx_split(const std::vector<fs::path>& paths, bool test,
                                      std::int64_t& classes) {
  const std::optional<fs::path> images_path = find_idx(paths, "images", test);
  if (!images_path) return std::nullopt;
  const std::optional<fs::path> labels_path = find_idx(paths, "labels", test);
  if (!labels_path) fail(Code::kNotFound, images_path->string(), " has no labels file beside it");

  const Tensor images = io::read_idx(*images_path);
  const Tensor labels = io::read_idx(*labels_path);
  const Shape& shape = images.shape();
  if (images.dtype() != DType::kUInt8 || shape.rank() < 3 || shape.rank() > 4 ||
      shape.count() == 0 || !internal::is_integer(labels.dtype()) ||
      labels.shape() != Shape{shape[0]}) {
    fail(Code::kInvalidArgument, "expected uint8 images with one integer label each, but ",
         images_path->string(), " is ", images.spec().to_string(), " and ", labels_path->string(),
         " is ", labels.spec().to_string());
  }
  std::vector<std::int64_t> numbers;
  internal::visit_number(labels.dtype(), [&]<typename T>(T /*type*/) {
    for (const T label : labels.values<T>())
      numbers.push_back(internal::convert<std::int64_t>(label));
  });
  const auto [lowest, highest] = std::ranges::minmax(numbers);
  if (lowest < 0 || highest >= kMaxClasses) {
    fail(Code::kInvalidArgument, labels_path->string(), " has the label ",
         lowest < 0 ? lowest : highest, ", which is not from 0 to ", kMaxClasses - 1);
  }
  classes = std::max(classes, highest + 1);
  return Dataset::from_tensor_slices(
      Element::dict({{"image", images.reshape({shape[0], shape[1], shape[2], -1})},
                     {"label", std::move(numbers)}}));
}

std::optional<Data> load_idx(const std::vector<fs::path>& paths) {
  std::int64_t classes = 0;
  std::optional<Dataset> train = read_idx_split(paths, false, classes);
  std::optional<Dataset> test = read_idx_split(paths, true, classes);
  if (!train) train.swap(test);
  if (!train) return std::nullopt;

  const auto shape_of = [](const Dataset& data) {
    return data.element_spec().value_or(Spec())["image"].shape();
  };
  const Shape shape = shape_of(*train);
  if (test && shape_of(*test) != shape) {
    fail(Code::kInvalidArgument, "the training images are ", shape.to_string(),
         ", but the test images are ", shape_of(*test).to_string());
  }
  const Splits splits = split(*train, test);
  return Data{
      splits.train,
      splits.test,
      {{1, static_cast<int>(shape[0]), static_cast<int>(shape[1]), static_cast<int>(shape[2])},
       static_cast<int>(classes)},
      splits.held_out,
      {},
      image::normalize(0, 255)};
}

bool is_folder(const fs::path& path) { return internal::is_folder(path); }

bool has_folders(const fs::path& path) {
  return is_folder(path) && std::ranges::any_of(list(path), is_folder);
}

// Unpacking an archive often leaves its folders inside one more.
fs::path unwrapped(const fs::path& directory) {
  std::vector<fs::path> folders = list(directory);
  std::erase_if(folders, std::not_fn(is_folder));
  return folders.size() == 1 && has_folders(folders[0]) ? folders[0] : directory;
}

// The test split takes its labels from the training split's classes, of which it may lack some.
Dataset test_photos(const fs::path& directory, const std::vector<std::string>& classes) {
  std::vector<std::int64_t> labels;
  const std::vector<std::string> names = image::class_names(directory);
  for (const std::string& name : names) {
    labels.push_back(std::ranges::find(classes, name) - classes.begin());
    if (labels.back() == std::ssize(classes)) {
      fail(Code::kInvalidArgument, "the class \"", name, "\" is in ", directory.string(),
           " but not in the training folder");
    }
  }
  return image::folder(directory, {names}).map([labels](const Element& photo) {
    return photo.with("label", Tensor::scalar(labels[photo["label"].item<std::int64_t>()]));
  });
}

Data load_photos(const fs::path& directory, const ImageSettings& settings) {
  // A folder of vehicles may have a class called "train", but that holds photos, not folders.
  std::vector<fs::path> paths = list(directory);
  std::erase_if(paths, std::not_fn(has_folders));
  const std::optional<fs::path> train = find_split(paths, "train");
  std::optional<fs::path> test;
  if (train) test = find_split(paths, "val");
  if (train && !test) test = find_split(paths, "test");
  const fs::path root = train ? unwrapped(*train) : directory;
  const std::vector<std::string> classes = image::class_names(root);
  const Splits splits =
      split(image::folder(root),
            test ? std::optional(test_photos(unwrapped(*test), classes)) : std::nullopt);
  const Op read = ops::read_file().on("image");
  return {prepare_photos(splits.train.map(read), settings, true),
          prepare_photos(splits.test.map(read), settings, false),
          {{1, settings.size, settings.size, 3}, static_cast<int>(classes.size())},
          splits.held_out,
          classes,
          normalize_photos()};
}

}  // namespace

Dataset prepare_photos(Dataset photos, const ImageSettings& settings, bool training) {
  const int size = settings.size;
  const double least_area = settings.diet == Diet::kImageNet ? 0.08 : 0.35;
  for (const Op& op : {image::decode(),
                       training ? image::random_resized_crop(size, {.scale = {least_area, 1}})
                                : image::resize(size + size / 8),
                       training ? image::random_flip() : image::center_crop(size)}) {
    photos = photos.map(op.on("image"));
  }
  return photos;
}

Op normalize_photos() {
  return image::normalize({123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F});
}

Data load_images(const fs::path& directory, const ImageSettings& settings) {
  std::optional<Data> files = load_idx(list(directory));
  if (!files) files = load_tfrecords(list(directory), settings);
  return files ? *std::move(files) : load_photos(unwrapped(directory), settings);
}

}  // namespace headrace::train
