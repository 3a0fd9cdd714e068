// Photos. These need the target headrace::image.
//
// An image is [height, width, channels], or [height, width]. Consecutive operations on one field
// run as a single pass that decodes only the pixels it needs; the result is the same either way.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "headrace/dataset.h"
#include "headrace/dtype.h"
#include "headrace/operation.h"

namespace headrace::image {

// A size in pixels, each side from 1 to 65,535. One number stands for a square.
struct Size {
  Size(std::int64_t side) : height(side), width(side) {}
  Size(std::int64_t rows, std::int64_t columns) : height(rows), width(columns) {}

  std::int64_t height;
  std::int64_t width;
};

// The names of the folders in `directory`, sorted, without hidden ones. Throws if there are none.
std::vector<std::string> class_names(const std::filesystem::path& directory);

struct FolderOptions {
  // The folders to read, in the order of their labels. Default: class_names(directory).
  std::vector<std::string> classes{};
};

// {"image": path, "label": int64} for each image at any depth under each class folder, in sorted
// order. Hidden files and other kinds of file are passed over. Throws if there is no image, or none
// in a class that `options` does not name.
Dataset folder(const std::filesystem::path& directory, const FolderOptions& options = {});

struct DecodeOptions {
  // 3 for RGB or 1 for grey, whatever the file holds.
  int channels = 3;

  // Larger images are refused before any memory is allocated for them.
  std::int64_t max_pixels = std::int64_t{1} << 28;
};

// Turns the bytes of a JPEG file into a uint8 image. EXIF orientation is ignored.
Op decode(const DecodeOptions& options = {});

// Bilinear resizing with antialiasing, for uint8 images of up to 4 channels. The first form scales
// the shorter side to `shorter_side` and keeps the aspect ratio.
Op resize(std::int64_t shorter_side);
Op resize(Size size);

// The middle of the image. A smaller image is an error.
Op center_crop(Size size);

struct RandomResizedCropOptions {
  // Bounds on the crop's share of the area, and on its width over its height.
  std::array<double, 2> scale = {0.08, 1.0};
  std::array<double, 2> ratio = {3.0 / 4, 4.0 / 3};
};

// A random part of the image, resized to `size`: the standard ImageNet augmentation.
Op random_resized_crop(Size size, const RandomResizedCropOptions& options = {});

// Mirrors half of the images left to right.
Op random_flip();

enum class Layout : std::uint8_t { kHWC, kCHW };

struct NormalizeOptions {
  Layout layout = Layout::kHWC;

  // float32, float16 or bfloat16.
  DType dtype = DType::kFloat32;
};

// (pixel - mean) * (1 / std), for uint8 or float32 images. Give one value, or one for each channel,
// in the pixels' own units: 0 to 255 for uint8.
Op normalize(std::vector<float> mean, std::vector<float> std, const NormalizeOptions& options = {});
Op normalize(float mean, float std, const NormalizeOptions& options = {});

}  // namespace headrace::image
