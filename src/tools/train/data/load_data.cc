#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/errors.h"
#include "headrace/headrace.h"
#include "storage/paths.h"
#include "tools/train/settings.h"

namespace headrace::train {
namespace {

using internal::fail;

Data read_data(const ModelRecipe& recipe, const Settings& settings, bool counted) {
  const std::filesystem::path& directory = settings.data_dir;
  const TextSettings& text = settings.text;
  if (recipe.diet == Diet::kText)
    return directory.empty() ? synthetic_text() : load_text(directory, text);
  if (!(text.vocab.empty() && text.text_column.empty() && text.label_column.empty()))
    fail(Code::kInvalidArgument, recipe.name, " is not a model of text; pass --model=text_cnn");
  if (recipe.diet == Diet::kTable)
    return directory.empty() ? synthetic_table() : load_table(directory);
  const ImageSettings images{settings.image_size > 0 ? settings.image_size : recipe.image_size,
                             recipe.diet, settings.num_classes, counted};
  if (directory.empty()) return synthetic_images(images);
  try {
    return load_images(directory, images);
  } catch (const Error& error) {
    if (error.code() != Code::kNotFound || internal::is_missing_path(directory / "train.csv"))
      throw;
    fail(Code::kNotFound, directory.string(),
         " has no images; for its train.csv, pass --model=text_cnn");
  }
}

// The noise comes through the pipeline, so that a resumed run draws the same.
Dataset with_noise(const Dataset& examples) {
  return examples.map(
      [](const Element& example, Rng& rng) {
        const Tensor noise = Tensor::build<float>({kNoiseWidth}, [&](std::span<float> out) {
          for (float& value : out) value = static_cast<float>(rng.normal());
        });
        return Element::dict({{"image", example["image"]}, {"noise", noise}});
      },
      {.num_parallel_calls = kAutotune});
}

// Shows at a glance if the wrong folders were taken for classes.
std::string listing(std::span<const std::string> names) {
  const auto shown = names.first(std::min<std::size_t>(names.size(), 6));
  if (shown.empty()) return "";
  return absl::StrCat(" (", absl::StrJoin(shown, ", "),
                      shown.size() < names.size() ? ", ...)" : ")");
}

}  // namespace

Data load_data(const ModelRecipe& recipe, const Settings& settings, bool counted) {
  Data data = read_data(recipe, settings, counted);
  if (settings.image_size > 0 && data.normalize && data.task.example.height != settings.image_size)
    fail(Code::kInvalidArgument, "images from idx files are not resized; leave out --image_size");
  if (recipe.diet == Diet::kUnlabelled) {
    return {.train = with_noise(data.train),
            .task = {data.task.example},
            .normalize = image::normalize(127.5, 127.5)};
  }
  if (settings.num_classes > 0 && settings.num_classes < data.task.classes) {
    fail(Code::kInvalidArgument, "the data has the label ", data.task.classes - 1,
         ", but --num_classes is ", settings.num_classes);
  }
  if (data.task.classes > 0) data.task.classes = std::max(data.task.classes, settings.num_classes);
  if (data.task.classes == 1)
    fail(Code::kInvalidArgument, "there is only one class, so there is nothing to learn");
  return data;
}

std::string describe(const Data& data, const Settings& settings) {
  const auto& [example, classes, tokens] = data.task;
  std::string text = settings.data_dir.empty() ? "synthetic, " : "";
  if (data.train.cardinality() >= 0) absl::StrAppend(&text, data.train.cardinality(), " ");
  text += "training ";
  if (data.test && data.test->cardinality() >= 0)
    absl::StrAppend(&text, "and ", data.test->cardinality(),
                    data.held_out ? " held-out " : " test ");
  if (tokens > 0) {
    absl::StrAppendFormat(&text, "texts, with a vocabulary of %d", tokens - 1);
  } else if (data.normalize) {
    absl::StrAppendFormat(&text, "images of %dx%dx%d", example.height, example.width,
                          example.channels);
  } else {
    text += "rows";
  }
  if (classes > 0) absl::StrAppend(&text, ", in ", classes, " classes", listing(data.class_names));
  return text;
}

}  // namespace headrace::train
