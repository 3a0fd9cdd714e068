#include "headrace/image.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/arrays.h"
#include "python/bindings.h"

namespace headrace::python {

// A method or a layout is its number in the enum.
void bind_image(nb::module_& module) {
  using image::Layout;
  using image::ResizeMethod;
  using Range = std::array<double, 2>;
  using Sides = std::array<std::int64_t, 2>;

  module.def("decode", [](int channels, bool apply_orientation,
                          std::optional<std::int64_t> min_size, bool palette_indices,
                          std::int64_t max_pixels, std::optional<std::size_t> index_bytes,
                          const std::optional<std::string>& dtype) {
    return image::decode({channels, apply_orientation, min_size, palette_indices, max_pixels,
                          index_bytes, dtype ? std::optional(dtype_named(*dtype)) : std::nullopt});
  });
  module.def("resize_shorter_side", [](std::int64_t side, std::uint8_t method) {
    return image::resize(side, {ResizeMethod{method}});
  });
  module.def("resize", [](Sides size, std::uint8_t method) {
    return image::resize(image::Size(size[0], size[1]), {ResizeMethod{method}});
  });
  module.def("center_crop", [](Sides size) { return image::center_crop({size[0], size[1]}); });
  module.def("random_crop", [](Sides size, std::int64_t padding) {
    return image::random_crop({size[0], size[1]}, {padding});
  });
  module.def("random_resized_crop", [](Sides size, Range scale, Range ratio, std::uint8_t method) {
    return image::random_resized_crop({size[0], size[1]}, {scale, ratio, ResizeMethod{method}});
  });
  module.def("random_flip", &image::random_flip);
  module.def("color_jitter", [](double brightness, double contrast, double saturation, double hue) {
    return image::color_jitter({brightness, contrast, saturation, hue});
  });
  module.def("random_erasing",
             [](double probability, Range scale, Range ratio, double value, std::uint8_t layout) {
               return image::random_erasing({probability, scale, ratio, value, Layout{layout}});
             });
  module.def("mixup", [](double alpha) { return image::mixup({alpha}); });
  module.def("cutmix", [](double alpha, std::uint8_t layout) {
    return image::cutmix({alpha, Layout{layout}});
  });
  module.def("normalize", [](std::vector<float> mean, std::vector<float> deviation,
                             std::uint8_t layout, const std::string& dtype) {
    return image::normalize(std::move(mean), std::move(deviation),
                            {Layout{layout}, dtype_named(dtype)});
  });
  module.def("class_names", [](const std::filesystem::path& directory) {
    nb::list names;
    for (const std::string& name : image::class_names(directory)) {
      names.append(checked(PyUnicode_DecodeFSDefault(name.c_str())));
    }
    return names;
  });
}

}  // namespace headrace::python
