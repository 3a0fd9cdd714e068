// Photos. These need the target headrace::image.
//
// An image is [height, width, channels], or [height, width]. Consecutive operations on one field
// run as a single pass that decodes only the pixels it needs; the result is the same either way.
// Decoding and the geometric operations take Companions, which then follow the same random draw.
// An operation on one image also takes a clip, [frames, height, width, channels], and makes one
// draw for all its frames.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "headrace/dataset.h"
#include "headrace/dtype.h"
#include "headrace/operation.h"

#pragma GCC visibility push(default)
namespace headrace::image {

// A size in pixels, each side from 1 to 65,535. One number stands for a square.
struct Size {
  Size(std::int64_t side) : height(side), width(side) {}
  Size(std::int64_t rows, std::int64_t columns) : height(rows), width(columns) {}

  bool operator==(const Size&) const = default;

  std::int64_t height;
  std::int64_t width;
};

// The bounds of a number that is drawn uniformly.
struct Range {
  bool operator==(const Range&) const = default;

  double low = 0;
  double high = 0;
};

// The classes that folder() gives labels to: the names of the folders in `directory`, sorted,
// without hidden ones. For a folder such as "val" or "test" that lacks some classes of the training
// folder beside it, they are that folder's. Throws if there are none, or if the two cannot agree.
std::vector<std::string> class_names(const std::filesystem::path& directory);

struct FolderOptions {
  // The folders to read, in the order of their labels. Some may be absent. Default:
  // class_names(directory).
  std::vector<std::string> classes{};
};

// {"image": path, "label": int64} for each image at any depth under each class folder, in sorted
// order. Hidden files and other kinds of file are passed over. Throws if there is no image, or none
// in a class that `options` does not name.
Dataset folder(const std::filesystem::path& directory, const FolderOptions& options = {});

struct DecodeOptions {
  // 3 for RGB, 1 for grey or 4 for RGBA, whatever the file holds.
  int channels = 3;

  // Whether to turn the image upright, as its EXIF data says.
  bool apply_orientation = false;

  // Decodes a JPEG at a half, a quarter or an eighth of its size, if no side then falls below this.
  std::optional<std::int64_t> min_size{};

  // Whether a file gives the numbers that it stores, as a mask of classes should. It must then have
  // a palette, or be grey. Needs channels = 1.
  bool palette_indices = false;

  // Larger images are refused before any memory is allocated for them.
  std::int64_t max_pixels = std::int64_t{1} << 28;

  // The limit on this Op's index of JPEG files in memory, which makes them quicker from their
  // second visit on and changes no pixel. 0 turns it off, and that in the cache folder too.
  // Default: 1/32 of the memory that the process may use.
  std::optional<std::size_t> index_bytes{};

  // uint8 or uint16. Levels are scaled to its range, unless they are palette_indices. Default:
  // uint8, but a grey image of 16 bits is an error, since its levels are often depths or ids.
  std::optional<DType> dtype{};
};

// Turns the bytes of a JPEG, PNG, WebP, GIF, TIFF, BMP, PPM, PGM or PBM file into an image.
Op decode(const DecodeOptions& options = {});

// Nearest takes any image. The others antialias, and take uint8 or uint16 images of up to 4
// channels.
enum class ResizeMethod : std::uint8_t { kNearest, kBilinear, kBicubic };

struct ResizeOptions {
  ResizeMethod method = ResizeMethod::kBilinear;

  // For the first form: if the longer side would be over this, it is scaled to this instead.
  std::optional<std::int64_t> max_size{};
};

// The first form scales the shorter side to `shorter_side`, and keeps the aspect ratio.
Op resize(std::int64_t shorter_side, const ResizeOptions& options = {});
Op resize(Size size, const ResizeOptions& options = {});

// The middle of the image. A smaller image is an error.
Op center_crop(Size size);

struct RandomCropOptions {
  // Pixels that are put all round the image first.
  std::int64_t padding = 0;

  // Whether an image that is still too small gets what it lacks on both sides, and is no error.
  bool pad_if_needed = false;

  // The padding of the image, as one level or one for each channel, and of its masks. Default: 0.
  std::vector<double> fill{};
  double mask_fill = 0;
};

// A part of that size, anywhere in the image. A smaller image is an error.
Op random_crop(Size size, const RandomCropOptions& options = {});

struct RandomResizedCropOptions {
  // Bounds on the crop's share of the area, and on its width over its height.
  std::array<double, 2> scale = {0.08, 1.0};
  std::array<double, 2> ratio = {3.0 / 4, 4.0 / 3};

  ResizeMethod method = ResizeMethod::kBilinear;
};

// A random part of the image, resized to `size`: the standard ImageNet augmentation.
Op random_resized_crop(Size size, const RandomResizedCropOptions& options = {});

struct RandomFlipOptions {
  bool vertical = false;  // Top to bottom, in place of left to right.
  double probability = 0.5;

  // A mirrored left eye is a right eye. After a flip, keypoint i is the one that was number
  // keypoint_order[i]. By default they keep their order.
  std::vector<std::int64_t> keypoint_order{};
};

// Mirrors some of the images.
Op random_flip(const RandomFlipOptions& options = {});

// From here to color_jitter, operations take uint8 RGB or grey, and have torchvision's results. The
// first two also take an alpha channel.

struct RandomAffineOptions {
  Range degrees{};  // Clockwise.

  // The image moves either way by up to these shares of its width and its height.
  std::array<double, 2> translate{};

  Range scale = {1, 1};
  Range shear_x{};  // In degrees.
  Range shear_y{};
  ResizeMethod method = ResizeMethod::kNearest;  // Or bilinear.

  // As for random_crop.
  std::vector<double> fill{};
  double mask_fill = 0;
};

// Shears, turns and scales the image about its middle, and then moves it. It keeps its size.
Op random_affine(const RandomAffineOptions& options);

struct GaussianBlurOptions {
  Range sigma = {0.1, 2};
};

// Each side of the kernel is odd.
Op gaussian_blur(Size kernel, const GaussianBlurOptions& options = {});

struct GrayscaleOptions {
  // Whether to round to the nearest level, as Pillow does. torchvision rounds a tensor's down.
  bool as_pillow = false;
};

// The result has 1 channel, or 3 that are equal.
Op grayscale(int num_output_channels = 1, const GrayscaleOptions& options = {});

// Inverts each level from `threshold` up.
Op solarize(double threshold = 128);

// Keeps that many of each level's highest bits.
Op posterize(int bits);

// These spread each channel's levels from 0 to 255: so that they are about equally common, or in
// proportion.
Op equalize();
Op autocontrast();

// 0 blurs a little, 1 changes nothing, and 2 sharpens.
Op sharpness(double factor);

struct AutoAugmentOptions {
  std::int64_t num_magnitude_bins = 31;
  ResizeMethod method = ResizeMethod::kBilinear;  // Or nearest.

  // As for random_crop.
  std::vector<double> fill{};
  double mask_fill = 0;
};

// One of fourteen edits of geometry or colour, at a random strength: TrivialAugmentWide.
Op trivial_augment(const AutoAugmentOptions& options = {});

// `num_ops` of those edits in turn, at a `magnitude` below num_magnitude_bins: RandAugment.
Op rand_augment(std::int64_t num_ops = 2, std::int64_t magnitude = 9,
                const AutoAugmentOptions& options = {});

struct ColorJitterOptions {
  // Each is multiplied by a factor that is up to this far from 1, and not below 0.
  double brightness = 0;
  double contrast = 0;
  double saturation = 0;

  // It is turned either way by up to this share of the circle, at most 0.5.
  double hue = 0;
};

// Varies those of a uint8 RGB or grey image, in a random order.
Op color_jitter(const ColorJitterOptions& options);

enum class Layout : std::uint8_t { kHWC, kCHW };

struct RandomErasingOptions {
  double probability = 0.5;

  // Bounds on the rectangle's share of the area, and on its width over its height.
  std::array<double, 2> scale = {0.02, 0.33};
  std::array<double, 2> ratio = {0.3, 3.3};

  double value = 0;
  Layout layout = Layout::kHWC;  // Of the input.
};

// Fills a random rectangle of some images with one value.
Op random_erasing(const RandomErasingOptions& options = {});

// These two take a batch of uint8 or float images, and float labels such as one_hot gives:
// mixup().on("image", {.labels = "label"}). Each row is mixed with the one before it, in shares
// that are drawn for the batch from the distribution Beta(alpha, alpha).

struct MixupOptions {
  double alpha = 0.2;
};

// Blends the images.
Op mixup(const MixupOptions& options = {});

struct CutmixOptions {
  double alpha = 1;
  Layout layout = Layout::kHWC;  // Of the input.
};

// Pastes a rectangle from the other image.
Op cutmix(const CutmixOptions& options = {});

struct NormalizeOptions {
  Layout layout = Layout::kHWC;

  // float32, float16 or bfloat16.
  DType dtype = DType::kFloat32;
};

// (pixel - mean) * (1 / std), for a uint8 or float32 image or a batch of them. Give one value, or
// one for each channel, in the pixels' own units: 0 to 255 for uint8. Straight after to_device, it
// runs on the GPU, with the same result.
Op normalize(std::vector<float> mean, std::vector<float> std, const NormalizeOptions& options = {});
Op normalize(float mean, float std, const NormalizeOptions& options = {});

}  // namespace headrace::image
#pragma GCC visibility pop
