#include "tests/support/photos.h"
#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tensor decoded_photo(const std::string& file, const image::DecodeOptions& options = {}) {
  return applied(image::decode(options), Tensor::scalar(file));
}

Strings every_kind_of_jpeg() {
  Strings files;
  for (const bool progressive : {false, true}) {
    for (const auto& [across, down] : {std::pair(1, 1), {2, 1}, {1, 2}, {2, 2}, {4, 1}, {4, 2}}) {
      files.push_back(
          encode_jpeg(make_image(67, 93, 3, files.size()), {across, down, progressive}));
    }
    files.push_back(encode_jpeg(make_image(50, 41, 1), {.progressive = progressive}));
  }
  files.push_back(encode_jpeg(make_image(64, 64, 3), {.restart_interval = 3}));
  files.push_back(encode_jpeg(make_image(1, 1, 3)));
  return files;
}

// The rewrites and the number of threads must change nothing.
void expect_one_result(const Dataset& files, std::int64_t passes) {
  const Op normalize = image::normalize({120, 110, 100}, {60}, {.layout = image::Layout::kCHW});
  const std::vector<std::vector<Op>> recipes = {
      {image::random_resized_crop(24, {.scale = {0.002, 1}}), image::random_flip(), normalize},
      {image::resize(40), image::random_flip(), image::center_crop({21, 30})},
      {image::random_crop(1), image::random_crop({5, 9}, {.padding = 8})},
      {image::random_flip(), image::random_crop(30, {.padding = 15}), image::random_flip(),
       normalize},
      {image::resize(45, {image::ResizeMethod::kBicubic}), image::random_flip(),
       image::random_crop(33, {.padding = 9}), image::random_crop(30)},
      {image::random_resized_crop(31, {.method = image::ResizeMethod::kNearest}),
       image::random_flip(), image::random_crop(20, {.padding = 3}), image::resize(7)},
      {image::random_flip(), image::center_crop(17), image::resize(9),
       image::random_resized_crop(12)}};
  for (const std::vector<Op>& recipe : recipes) {
    Dataset dataset = files.repeat(passes).map(image::decode());
    for (const Op& op : recipe) dataset = dataset.map(op);
    dataset = dataset.batch(3).prefetch();
    const Strings plain = drain(dataset.with_options({.threads = 1, .optimize = false}));
    for (const int threads : {1, 2, 16})
      EXPECT_EQ(drain(dataset.with_options({.threads = threads})), plain);
    EXPECT_EQ(drain(dataset.with_options({.threads = 16, .optimize = false})), plain);
    EXPECT_THAT(plain, ::testing::Contains(::testing::Not(HasSubstr("error"))));
  }
}

TEST(Decode, MatchesLibjpeg) {
  for (const std::string& file : every_kind_of_jpeg()) {
    EXPECT_EQ(contents(decoded_photo(file)), contents(decode_jpeg(file)));
  }
}

TEST(Decode, ConvertsToGreyAndFromCmyk) {
  const auto flat = [](const std::vector<std::uint8_t>& pixel) {
    return encode_jpeg(Tensor(pixel).reshape({1, 1, -1}));
  };
  const auto near = [](int value) {
    return ::testing::AllOf(::testing::Ge(value - 2), ::testing::Le(value + 2));
  };
  EXPECT_THAT(vector_of<std::uint8_t>(decoded_photo(flat({200, 100, 0}), {.channels = 1})),
              ElementsAre(near(118)));
  EXPECT_THAT(vector_of<std::uint8_t>(decoded_photo(flat({255, 128, 0, 128}))),
              ElementsAre(near(128), near(64), near(0)));
  EXPECT_THAT(vector_of<std::uint8_t>(decoded_photo(flat({255, 128, 0, 128}), {.channels = 1})),
              ElementsAre(near(76)));
}

TEST(Decode, NamesTheCause) {
  const std::string file = encode_jpeg(make_image(40, 40, 3));
  EXPECT_ERROR(decoded_photo(""), "decode: the file is empty");
  EXPECT_ERROR(decoded_photo("<html>"), "a web page");
  EXPECT_ERROR(decoded_photo("\xEF\xBB\xBF\r\n<!DOCTYPE html>"), "a web page");
  EXPECT_ERROR(decoded_photo("....ftypavif"), "an AVIF image");
  EXPECT_ERROR(decoded_photo("\xFF\xD8\xFF\xD9"), "cannot decode the JPEG");
  EXPECT_ERROR(decoded_photo(file, {.max_pixels = 1599}), "40 by 40");
  for (std::size_t size = 2; size < file.size(); size += 37)
    EXPECT_ERROR(decoded_photo(file.substr(0, size)), "truncated");
  EXPECT_EQ(contents(decoded_photo(file + "a trailer")), contents(decoded_photo(file)));
}

TEST(Decode, RefusesEndlessScans) {
  std::string file = encode_jpeg(make_image(8, 8, 1), {.progressive = true});
  const std::size_t last_scan = file.rfind("\xFF\xDA");
  const std::string scan = file.substr(last_scan, file.size() - 2 - last_scan);
  for (int i = 0; i < 600; ++i) file.insert(last_scan, scan);
  EXPECT_ERROR(decoded_photo(file), "more than 500 progressive scans");
}

TEST(Fusion, ChangesNoByteAndNoError) {
  Strings files = every_kind_of_jpeg();
  files.push_back(encode_jpeg(make_image(30, 45, 4)));
  files.push_back(files[3].substr(0, files[3].size() - 100));
  files.push_back(files[3]);
  files.back().replace(2000, 4, "\xFF\xC4\x12\x34");  // Damage within the compressed data.
  expect_one_result(Dataset::from_tensor_slices(files).shuffle(), 20);
}

TEST(Fusion, ChangesNothingForRealFiles) {
  SKIP_WITHOUT(test_data("flowers"));
  expect_one_result(
      Dataset::list_files(test_data("flowers/*/*.jpg")).shard(40, 0).map(ops::read_file()), 1);
  expect_one_result(Dataset::list_files(test_data("formats/jpeg/*/*.jpg")).map(ops::read_file()),
                    1);
}

TEST(Folder, LabelsSortedClassesAndPassesOverClutter) {
  const TempDir dir;
  for (const char* name : {"dogs/b.JPG", "dogs/more/a.jpeg", "dogs/.hidden.jpg", "dogs/notes.txt",
                           "chats é/1.jpg", ".git/x.jpg", "top.jpg"}) {
    dir.write(name, "");
  }
  std::filesystem::create_directory_symlink(dir.path(), dir.path() / "dogs/loop");
  EXPECT_THAT(image::class_names(dir.path()), ElementsAre("chats é", "dogs"));
  using ::testing::EndsWith;
  EXPECT_THAT(drain(image::folder(dir.path())),
              ElementsAre(EndsWith("/1.jpg 0"), EndsWith("/b.JPG 1"), EndsWith("/a.jpeg 1")));
  EXPECT_THAT(drain(image::folder(dir.path(), {.classes = {"dogs"}})),
              ::testing::Each(EndsWith(" 0")));
}

TEST(Folder, RefusesOneWithoutImages) {
  const TempDir dir;
  EXPECT_ERROR(image::folder(dir.path() / "none"), "No such file or directory");
  EXPECT_ERROR(image::folder(dir.path()), "has no class folders");
  dir.write("cats/notes.txt", "");
  EXPECT_ERROR(image::folder(dir.path(), {.classes = {"cats"}}), "hold no images");
  EXPECT_ERROR(image::folder(dir.path(), {.classes = {"cats", "cats"}}), "named twice");
  const std::string dog = dir.write("dogs/1.jpg", "");
  EXPECT_ERROR(image::folder(dir.path()), "cats holds no images");
  const Dataset dogs = image::folder(dir.path(), {.classes = {"cats", "dogs"}});
  EXPECT_THAT(drain(dogs), ElementsAre(::testing::EndsWith(" 1")));
  EXPECT_ERROR(first_of(dogs.map(image::decode().on("image"))), "use read_file first");
}

TEST(Folder, ErrorsNameTheirFilesAndSpareOtherBatches) {
  const TempDir dir;
  const std::string photo = encode_jpeg(make_image(20, 20, 3));
  for (int i = 0; i < 10; ++i) dir.write("a/" + std::to_string(i) + ".jpg", photo);
  const Dataset files = image::folder(dir.path());
  const std::string cut = dir.write("a/2.jpg", photo.substr(0, photo.size() - 9));
  std::filesystem::remove(dir.path() / "a/5.jpg");
  const std::string wide = dir.write("a/7.jpg", encode_jpeg(make_image(20, 30, 3)));
  EXPECT_THAT(
      drain(files.map(ops::read_file().on("image"))
                .map(image::decode().on("image"))
                .batch(2)
                .prefetch()),
      ElementsAre(HasSubstr("uint8[2,20,20,3]"),
                  ::testing::AllOf(HasSubstr("decode: the JPEG file is truncated"), HasSubstr(cut)),
                  HasSubstr("a/5.jpg"), HasSubstr("6.jpg but uint8[20,30,3] in " + wide),
                  HasSubstr("uint8[2,20,20,3]")));
}

TEST(Folder, IgnoringABadPhotoNamesItAndKeepsBatchesFull) {
  const TempDir dir;
  for (int i = 0; i < 9; ++i)
    dir.write("a/" + std::to_string(i) + ".jpg", encode_jpeg(make_image(20, 20, 3)));
  const std::string page = dir.write("a/4.jpg", "<html>Not found</html>");
  Warnings warnings;
  Iterator batches = image::folder(dir.path())
                         .map(ops::read_file().on("image"))
                         .map(image::decode().on("image"))
                         .map(image::random_resized_crop(8).on("image"))
                         .ignore_errors({.log_warning = true})
                         .batch(4)
                         .iterator();
  EXPECT_THAT(drain(batches),
              ElementsAre(HasSubstr("uint8[4,8,8,3]"), HasSubstr("uint8[4,8,8,3]")));
  EXPECT_THAT(warnings.take(), ElementsAre(HasSubstr("a web page (" + page + ")")));
  EXPECT_THAT(batches.stats().stages,
              ::testing::Contains(::testing::Field(&StageStats::errors, 1)));
}

TEST(Images, RefuseABatchThatLooksLikeOneImage) {
  const Dataset grey = Dataset::from_tensors(make_image(8, 8, 1).reshape({8, 8})).repeat();
  EXPECT_ERROR(grey.batch(3).prefetch().map(image::random_flip()), "put it before batch");
  EXPECT_EQ(first_of(grey.map(image::normalize(127.5, 127.5)).batch(3)).shape(), (Shape{3, 8, 8}));
}

}  // namespace
}  // namespace headrace::testing
