// The operations of modern recipes. tests/python/frameworks compares their pixels with
// torchvision's.
#include <hwy/targets.h>

#include "tests/support/helpers.h"
#include "tests/support/photos.h"

namespace headrace::testing {
namespace {

using image::ResizeMethod;

std::vector<Op> every_edit() {
  return {image::trivial_augment(),
          image::rand_augment(3, 20, {.method = ResizeMethod::kNearest, .fill = {7}}),
          image::random_affine({.degrees = {-90, 90},
                                .translate = {0.3, 0.3},
                                .scale = {0.3, 2},
                                .shear_x = {-30, 30},
                                .method = ResizeMethod::kBilinear,
                                .fill = {99}}),
          image::gaussian_blur({5, 23}),
          image::grayscale(3),
          image::sharpness(2),
          image::color_jitter({0.5, 0.5, 0.5, 0.1}),
          image::random_flip({.vertical = true}),
          image::random_crop(20, {.pad_if_needed = true, .fill = {3}}),
          image::random_crop(19, {.padding = 10, .fill = {200}}),
          image::random_resized_crop(17)};
}

Tensor floats(const std::vector<float>& values, const std::vector<std::int64_t>& shape) {
  return Tensor(values).reshape(shape);
}

TEST(Edits, GiveTheSameBytesOnEveryInstructionSet) {
  std::optional<Strings> expected;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    Strings results;
    for (const Tensor& image :
         {make_image(23, 41, 3), make_image(35, 18, 1), make_image(1, 1, 3)}) {
      for (const Op& op : every_edit())
        std::ranges::move(drain(Dataset::from_tensors(image).repeat(30).map(op)),
                          std::back_inserter(results));
    }
    if (!expected) expected = results;
    EXPECT_TRUE(results == expected) << hwy::TargetName(target);
    EXPECT_THAT(results, ::testing::Not(::testing::Contains(::testing::StartsWith("error"))));
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Edits, AreTheSameFusedInAnyOrder) {
  const std::vector<Op> edits = every_edit();
  Rng rng(0);
  for (int trial = 0; trial < 150; ++trial) {
    Dataset photos = Dataset::from_tensors(Tensor::scalar(encode_jpeg(make_image(30, 45, 3))))
                         .repeat(4)
                         .map(image::decode());
    for (int step = 0; step < 4; ++step)
      photos = photos.map(edits[rng.integer(0, std::ssize(edits))]);
    photos = photos.map(image::normalize(1, 2, {.layout = image::Layout::kCHW}))
                 .map(image::random_erasing({.layout = image::Layout::kCHW}))
                 .batch(2);
    ASSERT_EQ(drain(photos), drain(photos.with_options({.optimize = false}))) << trial;
  }
}

TEST(Clips, TakeOneDrawForAllTheirFrames) {
  const std::vector<Element> frames = {make_image(20, 24, 3, 1), make_image(20, 24, 3, 2)};
  const Dataset batch =
      Dataset::from_tensors(frames[0]).concatenate(Dataset::from_tensors(frames[1])).batch(2);
  const Element clip = first_of(batch);
  std::vector<Op> edits = every_edit();
  edits.push_back(ops::chain({image::normalize(1, 2), image::random_erasing({.probability = 1})}));
  for (const Op& op : edits) {
    for (std::int64_t skipped = 0; skipped < 5; ++skipped) {
      const auto edited = [&](const Element& input) {
        return first_of(Dataset::from_tensors(input).repeat().skip(skipped).map(op));
      };
      for (const int frame : {0, 1})
        EXPECT_EQ(contents(edited(clip).tensor().row(frame)), contents(edited(frames[frame])))
            << op.operation()->name();
    }
    EXPECT_ERROR(batch.map(op), "put it before batch");
    EXPECT_ERROR(first_of(batch.map([](const Element& same) { return same; }).map(op)),
                 "put it before batch");
  }
}

TEST(Clips, AreMadeByWindow) {
  const Dataset frames = Dataset::from_tensors(make_image(20, 24, 3)).repeat(4);
  const Op crop = ops::chain({image::random_crop(8), ops::maybe(image::random_flip())});
  const Tensor clip = first_of(frames.window(4).map(crop)).tensor();
  EXPECT_EQ(clip.shape(), (Shape{4, 8, 8, 3}));
  EXPECT_EQ(contents(clip.row(0)), contents(clip.row(3)));
  EXPECT_ERROR(frames.window(2).batch(2).map(crop), "put it before batch");
  EXPECT_ERROR(first_of(frames.map(ops::reshape({20, 72})).window(4).map(image::random_flip())),
               "last dimension of 1");
}

TEST(Padding, HasItsFillAndOnlyWhereItIsNeeded) {
  const Dataset sample = Dataset::from_tensors(
      Element::dict({{"image", Tensor(std::vector<std::uint8_t>{1, 2, 3}).reshape({1, 1, 3})},
                     {"mask", Tensor(Ints{5}).reshape({1, 1})}}));
  const auto crop = [](double mask_fill) {
    return image::random_crop({1, 2},
                              {.pad_if_needed = true, .fill = {7, 8, 9}, .mask_fill = mask_fill})
        .on("image", {.masks = "mask"});
  };
  int on_the_left = 0;
  for (const Element& padded : sample.repeat(200).map(crop(-1))) {
    const bool is_left = vector_of<std::int64_t>(padded["mask"].tensor()) == Ints{5, -1};
    EXPECT_EQ(vector_of<std::uint8_t>(padded["image"].tensor()),
              (is_left ? std::vector<std::uint8_t>{1, 2, 3, 7, 8, 9}
                       : std::vector<std::uint8_t>{7, 8, 9, 1, 2, 3}));
    on_the_left += is_left ? 1 : 0;
  }
  EXPECT_NEAR(on_the_left, 100, 30);
  EXPECT_ERROR(first_of(sample.map(crop(0.5))), "mask_fill is 0.5, which int64 cannot hold");
  EXPECT_ERROR(sample.map(image::random_crop(2, {.padding = 1, .fill = {256}}).on("image")),
               "uint8 cannot hold");
  EXPECT_ERROR(sample.map(image::trivial_augment({.fill = {1, 2}}).on("image")),
               "2 values, but the image has 3");
}

TEST(Keypoints, FollowTheImageAndTheirBoxes) {
  const Dataset sample = Dataset::from_tensors(
      Element::dict({{"image", make_image(10, 20, 3)},
                     {"boxes", floats({0, 0, 4, 4, 6, 2, 18, 8}, {2, 4})},
                     {"points", floats({1, 1, 2, 2, 2, 2, 7, 3, 2, 17, 4, 1}, {2, 2, 3})}}));
  const Companions companions{.boxes = "boxes", .keypoints = "points"};
  const auto points_after = [&](const Op& op) {
    return vector_of<float>(first_of(sample.map(op.on("image", companions)))["points"].tensor());
  };
  EXPECT_EQ(points_after(image::center_crop(10)), (std::vector<float>{2, 3, 2, 12, 4, 0}));
  EXPECT_EQ(points_after(image::random_flip({.probability = 1, .keypoint_order = {1, 0}})),
            (std::vector<float>{17, 2, 2, 18, 1, 2, 2, 4, 1, 12, 3, 2}));
  EXPECT_EQ(points_after(image::random_flip({.vertical = true, .probability = 1})),
            (std::vector<float>{1, 8, 2, 2, 7, 2, 7, 6, 2, 17, 5, 1}));
  EXPECT_EQ(points_after(image::random_affine({.degrees = {90, 90}})),
            (std::vector<float>{12, 2, 2, 11, 12, 0}));
  EXPECT_ERROR(points_after(image::random_flip({.keypoint_order = {0}})),
               "keypoint_order has 1 numbers");
  EXPECT_ERROR(image::random_flip({.keypoint_order = {1, 1}}), "each keypoint once");
}

TEST(Resize, KeepsTheLongerSideWithinMaxSize) {
  const Op resize = image::resize(20, {.max_size = 30});
  EXPECT_EQ(applied(resize, make_image(10, 12, 3)).shape(), (Shape{20, 24, 3}));
  EXPECT_EQ(applied(resize, make_image(40, 10, 3)).shape(), (Shape{30, 7, 3}));
  EXPECT_ERROR(image::resize({2, 3}, {.max_size = 30}), "one number");
  EXPECT_ERROR(image::resize(40, {.max_size = 30}), "at least the size");
}

}  // namespace
}  // namespace headrace::testing
