#include <png.h>
#include <webp/encode.h>

#include "tests/support/helpers.h"
#include "tests/support/image_files.h"
#include "tests/support/photos.h"

namespace headrace::testing {
namespace {

using namespace std::string_literals;
using ::testing::ElementsAre;

Tensor decoded(const std::string& file, const image::DecodeOptions& options = {}) {
  return applied(image::decode(options), Tensor::scalar(file));
}

// With a `palette` of RGB colours, `image` holds indices.
std::string encode_png(const Tensor& image, const std::vector<std::uint8_t>& palette = {}) {
  constexpr png_uint_32 kPngFormats[] = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                         PNG_FORMAT_RGBA};
  png_image png{.version = PNG_IMAGE_VERSION};
  png.height = image.shape()[0];
  png.width = image.shape()[1];
  png.format = palette.empty() ? kPngFormats[image.shape()[2] - 1] : PNG_FORMAT_RGB_COLORMAP;
  png.colormap_entries = palette.size() / 3;
  std::string file(2 * image.nbytes() + 2048, '\0');
  std::size_t size = file.size();
  png_image_write_to_memory(&png, file.data(), &size, 0, image.raw_data(), 0, palette.data());
  return file.substr(0, size);
}

std::string encode_webp(const Tensor& rgb) {
  const auto height = static_cast<int>(rgb.shape()[0]);
  const auto width = static_cast<int>(rgb.shape()[1]);
  std::uint8_t* bytes = nullptr;
  const std::size_t size =
      WebPEncodeLosslessRGB(rgb.data<std::uint8_t>(), width, height, 3 * width, &bytes);
  std::string file(reinterpret_cast<const char*>(bytes), size);
  WebPFree(bytes);
  return file;
}

std::string with_orientation(std::string jpeg, char orientation) {
  return jpeg.insert(2,
                     "\xFF\xE1\0\x1E"
                     "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s +
                         orientation + "\0\0"s);
}

TEST(Formats, AreToldApartByContentAndCropAlike) {
  const Tensor image = make_image(37, 51, 3);
  const Op crop = image::center_crop({9, 20});
  for (const std::string& file : {encode_png(image), encode_webp(image)}) {
    EXPECT_EQ(contents(decoded(file)), contents(image));
    EXPECT_EQ(contents(first_of(
                  Dataset::from_tensors(Tensor::scalar(file)).map(image::decode()).map(crop))),
              contents(applied(crop, image)));
    EXPECT_ERROR(decoded(file, {.max_pixels = 100}), "51 by 37");
    for (std::size_t size = 12; size < file.size() - 12; size += 23)
      EXPECT_ERROR(decoded(file.substr(0, size)), "truncated");
  }
}

TEST(Formats, OfEveryOtherKindHaveTheSameLimitsAndErrors) {
  Rng rng(0);
  for (const std::string& file : four_colour_files()) {
    SCOPED_TRACE(file.substr(0, 2));
    const Tensor pixels = decoded(file);
    EXPECT_THAT(vector_of<std::uint8_t>(pixels),
                ElementsAre(255, 0, 0, 0, 255, 0, 0, 0, 255, 255, 255, 255));
    EXPECT_ERROR(decoded(file, {.max_pixels = 3}), "2 by 2");
    for (std::size_t size = 8; size < file.size() - 4; ++size)
      EXPECT_ERROR(decoded(file.substr(0, size)), "truncated") << size;
    for (int trial = 0; trial < 5 * fuzz_rounds(); ++trial) {
      EXPECT_THAT(error_of([&] { decoded(damaged(file, rng), {.max_pixels = 1 << 16}); }),
                  ::testing::AnyOf("no error", ::testing::StartsWith("decode")));
    }
  }
}

TEST(Formats, RefuseASizeThatWouldOverflowWhateverTheLimit) {
  EXPECT_ERROR(decoded("P6 4294853786 1431693603 255\n" + std::string(50'000, 'x'),
                       {.max_pixels = INT64_MAX}),
               "max_pixels");
}

TEST(Formats, GiveTheChannelsThatAreAskedFor) {
  const auto pixel = [](const std::vector<std::uint8_t>& values) {
    return Tensor(values).reshape({1, 1, -1});
  };
  const auto values = [](const std::string& file, const image::DecodeOptions& options) {
    return vector_of<std::uint8_t>(decoded(file, options));
  };
  const std::string rgba = encode_png(pixel({200, 100, 0, 7}));
  EXPECT_THAT(values(rgba, {}), ElementsAre(200, 100, 0));
  EXPECT_THAT(values(rgba, {.channels = 4}), ElementsAre(200, 100, 0, 7));
  EXPECT_THAT(values(rgba, {.channels = 1}), ElementsAre(118));
  EXPECT_THAT(values(encode_png(pixel({9, 7})), {}), ElementsAre(9, 9, 9));
  EXPECT_THAT(values(encode_webp(pixel({200, 100, 0})), {.channels = 1}), ElementsAre(118));
  EXPECT_THAT(values(encode_jpeg(pixel({80})), {.channels = 4}), ElementsAre(80, 80, 80, 255));

  const std::string mask = encode_png(pixel({2}), {0, 0, 0, 128, 0, 0, 0, 128, 0});
  EXPECT_THAT(values(mask, {}), ElementsAre(0, 128, 0));
  EXPECT_THAT(values(mask, {.channels = 1, .palette_indices = true}), ElementsAre(2));
  EXPECT_ERROR(values(rgba, {.channels = 1, .palette_indices = true}), "not indices");
  EXPECT_ERROR(image::decode({.palette_indices = true}), "needs channels=1");
}

TEST(Formats, KeepSixteenBitsOnRequestAndNeverDropThemFromGreyUnasked) {
  const std::vector<std::uint16_t> levels = {0, 1, 300, 65535};
  png_image png{
      .version = PNG_IMAGE_VERSION, .width = 4, .height = 1, .format = PNG_FORMAT_LINEAR_Y};
  std::string file(1024, '\0');
  std::size_t size = file.size();
  png_image_write_to_memory(&png, file.data(), &size, 0, levels.data(), 0, nullptr);
  EXPECT_ERROR(decoded(file), "set dtype");
  EXPECT_EQ(vector_of<std::uint16_t>(decoded(file, {.channels = 1, .dtype = DType::kUInt16})),
            levels);
  EXPECT_THAT(vector_of<std::uint16_t>(
                  decoded(file, {.channels = 4, .dtype = DType::kUInt16}).row(0).row(2)),
              ElementsAre(300, 300, 300, 65535));
  EXPECT_THAT(vector_of<std::uint8_t>(decoded(file, {.channels = 1, .dtype = DType::kUInt8})),
              ElementsAre(0, 0, 1, 255));
  const std::string narrow =
      encode_png(Tensor(std::vector<std::uint8_t>{2, 255}).reshape({1, 2, 1}));
  EXPECT_THAT(vector_of<std::uint16_t>(decoded(narrow, {.channels = 1, .dtype = DType::kUInt16})),
              ElementsAre(514, 65535));
  EXPECT_THAT(vector_of<std::uint16_t>(decoded(
                  narrow, {.channels = 1, .palette_indices = true, .dtype = DType::kUInt16})),
              ElementsAre(2, 255));
}

TEST(Formats, NeedNoEndMarkerButEveryBlock) {
  const Tensor image = make_image(160, 90, 3);
  const std::string png = encode_png(image);
  EXPECT_EQ(contents(decoded(png.substr(0, png.size() - 12))), contents(image));
  for (const JpegStyle& style : {JpegStyle{}, {.progressive = true}, {.restart_interval = 3}}) {
    const std::string file = encode_jpeg(image, style);
    const std::string zeros(20'000, '\0');
    EXPECT_EQ(contents(decoded(file.substr(0, file.size() - 2) + zeros)), contents(decoded(file)));
    const std::string most = file.substr(0, file.size() * 9 / 10);
    for (const std::string& bad : {most + "\xFF\xD9", most + zeros}) {
      for (const std::size_t index_bytes : {0, 1 << 20}) {
        const Dataset whole = Dataset::from_tensors(Tensor::scalar(bad))
                                  .map(image::decode({.index_bytes = index_bytes}));
        EXPECT_ERROR(first_of(whole), "truncated");
        EXPECT_ERROR(first_of(whole.map(image::center_crop(8))), "truncated");
      }
    }
  }
}

TEST(Folders, ForValidationTakeTheirLabelsFromTheOneForTraining) {
  const TempDir dir;
  for (const char* name : {"train/cat/1.jpg", "train/dog/1.bmp", "train/fox/1.TIFF",
                           "val/fox/1.png", "test/cow/1.png", "test/fox/1.png", "other/fox/1.png"})
    dir.write(name, "");
  const auto label_in = [&](const char* name, const Strings& classes = {}) {
    return value_of(first_of(image::folder(dir.path() / name, {classes}))["label"]);
  };
  EXPECT_EQ(image::folder(dir.path() / "train").cardinality(), 3);
  EXPECT_EQ(label_in("val/"), 2);
  EXPECT_THAT(image::class_names(dir.path() / "val"), ElementsAre("cat", "dog", "fox"));
  EXPECT_ERROR(label_in("test"), "has the class \"cow\"");
  EXPECT_EQ(label_in("other"), 0);
  EXPECT_EQ(label_in("other", {"ant", "fox"}), 1);
  EXPECT_ERROR(label_in("train", {"cat", "dgo"}), "correct the name");
}

TEST(Formats, DecodeOrFailWhenDamaged) {
  Rng rng(0);
  const Tensor image = make_image(24, 30, 3);
  for (const std::string& file : {encode_png(image), encode_webp(image),
                                  with_orientation(encode_jpeg(image, {.progressive = true}), 6)}) {
    int refused = 0;
    for (int trial = 0; trial < 400; ++trial) {
      const std::string error = error_of(
          [&] { decoded(damaged(file, rng), {.apply_orientation = true, .max_pixels = 1 << 20}); });
      EXPECT_THAT(error, ::testing::AnyOf("no error", ::testing::StartsWith("decode(")));
      refused += error != "no error" ? 1 : 0;
    }
    EXPECT_GT(refused, 20);
  }
}

TEST(Orientation, IsAppliedOnlyWhenAskedFor) {
  const std::string plain = encode_jpeg(make_image(20, 33, 3));
  const Tensor stored = decoded(plain);
  // For each orientation, the stored pixel that is shown at the top left, and then to its right.
  const int corners[8][4] = {{0, 0, 0, 1}, {0, 32, 0, 31}, {19, 32, 19, 31}, {19, 0, 19, 1},
                             {0, 0, 1, 0}, {19, 0, 18, 0}, {19, 32, 18, 32}, {0, 32, 1, 32}};
  const Op upright = image::decode({.apply_orientation = true});
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const std::string file = with_orientation(plain, orientation);
    EXPECT_EQ(contents(decoded(file)), contents(stored));
    const Tensor shown = applied(upright, Tensor::scalar(file));
    EXPECT_EQ(shown.shape(), (orientation < 5 ? Shape{20, 33, 3} : Shape{33, 20, 3}));
    const int* corner = corners[orientation - 1];
    EXPECT_EQ(contents(shown.row(0).row(0)), contents(stored.row(corner[0]).row(corner[1])));
    EXPECT_EQ(contents(shown.row(0).row(1)), contents(stored.row(corner[2]).row(corner[3])));
    const Dataset crops = Dataset::from_tensors(Tensor::scalar(file))
                              .repeat(20)
                              .map(upright)
                              .map(image::random_crop({5, 8}));
    EXPECT_EQ(drain(crops), drain(crops.with_options({.optimize = false})));
  }
  EXPECT_EQ(contents(applied(upright, Tensor::scalar(with_orientation(plain, 9)))),
            contents(stored));
}

TEST(MinSize, ShrinksAJpegButNotBelowIt) {
  const Tensor image = make_image(160, 250, 3);
  for (const auto& [least, shape] : {std::pair(81, Shape{160, 250, 3}),
                                     {80, {80, 125, 3}},
                                     {21, {40, 63, 3}},
                                     {1, {20, 32, 3}}}) {
    for (const int sampling : {1, 2}) {
      const Dataset photos =
          Dataset::from_tensors(Tensor::scalar(encode_jpeg(image, {sampling, sampling})))
              .repeat(30)
              .map(image::decode({.min_size = least}));
      EXPECT_EQ(first_of(photos).shape(), shape);
      const Dataset crops = photos.map(image::random_resized_crop(8, {.scale = {0.001, 1}}));
      EXPECT_EQ(drain(crops), drain(crops.with_options({.optimize = false})));
    }
  }
  EXPECT_EQ(decoded(encode_png(image), {.min_size = 1}).shape(), image.shape());
}

}  // namespace
}  // namespace headrace::testing
