#include "headrace/headrace.h"
#include "tools/train/data/data.h"

namespace headrace::train {
namespace {

constexpr std::int64_t kExamples = 256;

// Whole numbers from `least` to `most`.
template <typename T>
Tensor random_values(const Shape& shape, std::uint64_t least, std::uint64_t most) {
  Rng rng(most);
  return Tensor::build<T>(shape, [&](std::span<T> out) {
    for (T& value : out) value = static_cast<T>(least + rng.bits() % (most + 1 - least));
  });
}

Dataset labelled(const char* field, const Tensor& values, int classes) {
  const Tensor labels = random_values<std::int64_t>({kExamples}, 0, classes - 1);
  return Dataset::from_tensor_slices(Element::dict({{field, values}, {"label", labels}})).shuffle();
}

}  // namespace

Data synthetic_images(const ImageSettings& settings) {
  const Dims example{1, settings.size, settings.size, settings.diet == Diet::kUnlabelled ? 1 : 3};
  const int classes = settings.classes > 0 ? settings.classes : 1000;
  const Shape shape{kExamples, example.height, example.width, example.channels};
  return {.train = labelled("image", random_values<std::uint8_t>(shape, 0, 255), classes),
          .task = {example, classes},
          .normalize = image::normalize(127.5, 127.5)};
}

Data synthetic_text() {
  constexpr Task kTask{.example = {1, 1, 1, 1}, .classes = 100, .tokens = 30'000};
  return {.train = labelled("text", random_values<float>({kExamples, 32}, 1, kTask.tokens - 1),
                            kTask.classes),
          .task = kTask};
}

}  // namespace headrace::train
