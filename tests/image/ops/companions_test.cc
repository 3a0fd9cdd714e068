#include "tests/support/helpers.h"
#include "tests/support/photos.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using Floats = std::vector<float>;

const Companions kAll{
    .boxes = "boxes", .masks = {"mask", "instances"}, .labels = {"labels", "names"}};

// Object k, from 1 to 3, fills a box of an image with 80 * k, and of a mask with k.
Element scene() {
  constexpr std::int64_t kHeight = 48;
  constexpr std::int64_t kWidth = 64;
  const Floats boxes = {2, 4, 20, 16, 30, 2, 60, 22, 10, 28, 44, 46};
  std::vector<std::uint8_t> pixels(kHeight * kWidth);
  Ints mask(pixels.size());
  std::vector<bool> instances(3 * pixels.size());
  for (std::size_t k = 0; k < 3; ++k) {
    for (auto y = static_cast<int>(boxes[4 * k + 1]); y < static_cast<int>(boxes[4 * k + 3]); ++y) {
      for (auto x = static_cast<int>(boxes[4 * k]); x < static_cast<int>(boxes[4 * k + 2]); ++x) {
        pixels[y * kWidth + x] = 80 * (mask[y * kWidth + x] = static_cast<std::int64_t>(k) + 1);
        instances[k * pixels.size() + y * kWidth + x] = true;
      }
    }
  }
  return Element::dict({{"image", Tensor(pixels).reshape({kHeight, kWidth, 1})},
                        {"mask", Tensor(mask).reshape({kHeight, kWidth})},
                        {"instances", Tensor(instances).reshape({3, kHeight, kWidth})},
                        {"boxes", Tensor(boxes).reshape({3, 4})},
                        {"labels", Ints{1, 2, 3}},
                        {"names", Strings{"1", "2", "3"}}});
}

// Every pixel is of the object whose box its centre lies in.
void expect_consistent(const Element& moved) {
  const std::int64_t width = moved["image"].shape()[1];
  const auto pixels = moved["image"].values<std::uint8_t>();
  const auto labels = moved["labels"].values<std::int64_t>();
  ASSERT_EQ(moved["instances"].shape(),
            (Shape{std::ssize(labels), moved["image"].shape()[0], width}));
  ASSERT_EQ(moved["boxes"].shape(), (Shape{std::ssize(labels), 4}));
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    const std::int64_t object = moved["mask"].values<std::int64_t>()[i];
    ASSERT_EQ(pixels[i], 80 * object);
    ASSERT_TRUE(object == 0 || std::ranges::count(labels, object) == 1);
    const std::int64_t row = static_cast<std::int64_t>(i) / width;
    const double x = static_cast<double>(i % width) + 0.5;
    const double y = static_cast<double>(row) + 0.5;
    for (std::size_t k = 0; k < labels.size(); ++k) {
      const float* box = moved["boxes"].data<float>() + 4 * k;
      const double depth = std::min({x - box[0], y - box[1], box[2] - x, box[3] - y});
      ASSERT_TRUE(std::abs(depth) < 1e-3 || (depth > 0) == (object == labels[k]));
      ASSERT_EQ(moved["instances"].values<bool>()[k * pixels.size() + i], object == labels[k]);
      ASSERT_EQ(moved["names"].values<std::string_view>()[k], std::to_string(labels[k]));
    }
  }
}

TEST(Companions, FollowTheImageThroughEveryMove) {
  constexpr auto kNearest = image::ResizeMethod::kNearest;
  const std::vector<std::vector<Op>> recipes = {
      {image::random_resized_crop({30, 41}, {.method = kNearest}), image::random_flip()},
      {image::random_flip(), image::random_crop({20, 30}, {.padding = 25}),
       image::resize(33, {kNearest})},
      {image::resize({70, 50}, {kNearest}), image::center_crop(40), image::random_crop(15)}};
  for (const std::vector<Op>& recipe : recipes) {
    Dataset dataset = Dataset::from_tensors(scene()).repeat(40);
    for (const Op& op : recipe) dataset = dataset.map(op.on("image", kAll));
    int dropped = 0;
    for (const Element& moved : dataset) {
      expect_consistent(moved);
      dropped += moved["labels"].shape()[0] < 3 ? 1 : 0;
    }
    EXPECT_GT(dropped, 5);
    const Dataset batches = dataset.padded_batch(4);
    EXPECT_EQ(drain(batches), drain(batches.with_options({.optimize = false})));
  }
}

TEST(Companions, AreDecodedAndMovedIntoABatch) {
  const Tensor file = Tensor::scalar(encode_jpeg(make_image(64, 80, 3)));
  const Element sample = Element::tuple(
      {file,
       Element::dict({{"mask", file}, {"boxes", Tensor(Ints{8, 0, 80, 64}).reshape({1, 4})}})});
  const Companions companions{.boxes = "1.boxes", .masks = "1.mask"};
  const Dataset batches = Dataset::from_tensors(sample)
                              .repeat(6)
                              .map(image::decode({.channels = 1}).on(1).on("mask"))
                              .map(image::decode({.min_size = 32}).on(0, companions))
                              .map(image::random_flip().on(0, companions))
                              .batch(3);
  const Element batch = first_of(batches);
  EXPECT_EQ(batch[1]["mask"].shape(), (Shape{3, 32, 40, 1}));
  EXPECT_THAT(vector_of<float>(batch[1]["boxes"].tensor().row(0)),
              ::testing::AnyOf(ElementsAre(4, 0, 40, 32), ElementsAre(0, 0, 36, 32)));
  EXPECT_EQ(drain(batches), drain(batches.with_options({.optimize = false})));
}

TEST(Companions, AreInTheSpecAndTheFingerprint) {
  const Dataset scenes = Dataset::from_tensors(scene()).repeat();
  const Dataset crops = scenes.map(image::random_crop(8).on("image", kAll));
  const Spec spec = *crops.element_spec();
  EXPECT_EQ(spec["boxes"].tensor().to_string(), "float32[?,4]");
  EXPECT_EQ(spec["labels"].tensor().to_string(), "int64[?]");
  EXPECT_EQ(spec["mask"].tensor().to_string(), "int64[8,8]");
  EXPECT_ERROR(scenes.map(image::random_crop(8).on("image")).iterator(saved_after(crops, 1)),
               "pipeline");
}

TEST(Companions, RefuseLikelySlips) {
  const auto flipped = [](const std::string& field, const Tensor& value) {
    return first_of(Dataset::from_tensors(scene().with(field, value))
                        .map(image::random_flip().on("image", kAll)));
  };
  EXPECT_ERROR(flipped("boxes", Tensor(Floats{20, 4, 6, 6}).reshape({1, 4})),
               "is [20, 4, 6, 6], but a box is left, top");
  Warnings warnings;
  flipped("boxes", Tensor(Floats(12, 0.5)).reshape({3, 4}));
  EXPECT_THAT(warnings.take(), ElementsAre(::testing::HasSubstr("must be in pixels")));
  EXPECT_ERROR(flipped("boxes", Floats{1, 2, 3, 4}), "shape [count,4]");
  EXPECT_ERROR(flipped("labels", Ints{1, 2}), "there are 3 boxes, but \"labels\" is int64[2]");
  EXPECT_ERROR(flipped("labels", Tensor::scalar(1)), "a row for each box");
  EXPECT_ERROR(flipped("mask", make_image(5, 5, 1)), "the image is 48x64, but the mask");
  EXPECT_ERROR(flipped("mask", Tensor::scalar("x")), "decode it first");
  EXPECT_ERROR(
      Dataset::from_tensors(scene()).map(image::random_flip().on("image", {.boxes = "box"})),
      "no tensor \"box\"");
  EXPECT_ERROR(image::random_flip().on("image", {.labels = "labels"}), "labels go with boxes");
  EXPECT_ERROR(image::random_flip().on("image", {.masks = {"a", "a"}}), "named twice");
  EXPECT_ERROR(image::random_flip().on(2, {.boxes = {0}, .masks = {1, 0}}), "named twice");
  EXPECT_ERROR(image::normalize(1, 2).on("image", kAll), "moves no pixels");
}

}  // namespace
}  // namespace headrace::testing
