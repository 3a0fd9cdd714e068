#include "headrace/image.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/arrays.h"
#include "python/bindings/bindings.h"
#include "python/bindings/options.h"

namespace headrace::python {
namespace {

std::optional<DType> optional_dtype_from(const std::optional<std::string>& name) {
  return name ? std::optional(dtype_named(*name)) : std::nullopt;
}

void bind_image_options(nb::module_& module) {
  using namespace image;
  bind_options(
      module, "DecodeOptions", HEADRACE_OPTION(DecodeOptions, channels),
      HEADRACE_OPTION(DecodeOptions, apply_orientation), HEADRACE_OPTION(DecodeOptions, min_size),
      HEADRACE_OPTION(DecodeOptions, palette_indices), HEADRACE_OPTION(DecodeOptions, max_pixels),
      HEADRACE_OPTION(DecodeOptions, index_bytes),
      HEADRACE_OPTION(DecodeOptions, dtype, optional_dtype_from));
  bind_options(module, "ResizeOptions",
               HEADRACE_OPTION(ResizeOptions, method, enum_from<ResizeMethod>));
  bind_options(module, "RandomCropOptions", HEADRACE_OPTION(RandomCropOptions, padding));
  bind_options(module, "RandomResizedCropOptions", HEADRACE_OPTION(RandomResizedCropOptions, scale),
               HEADRACE_OPTION(RandomResizedCropOptions, ratio),
               HEADRACE_OPTION(RandomResizedCropOptions, method, enum_from<ResizeMethod>));
  bind_options(module, "ColorJitterOptions", HEADRACE_OPTION(ColorJitterOptions, brightness),
               HEADRACE_OPTION(ColorJitterOptions, contrast),
               HEADRACE_OPTION(ColorJitterOptions, saturation),
               HEADRACE_OPTION(ColorJitterOptions, hue));
  bind_options(module, "RandomErasingOptions", HEADRACE_OPTION(RandomErasingOptions, probability),
               HEADRACE_OPTION(RandomErasingOptions, scale),
               HEADRACE_OPTION(RandomErasingOptions, ratio),
               HEADRACE_OPTION(RandomErasingOptions, value),
               HEADRACE_OPTION(RandomErasingOptions, layout, enum_from<Layout>));
  bind_options(module, "MixupOptions", HEADRACE_OPTION(MixupOptions, alpha));
  bind_options(module, "CutmixOptions", HEADRACE_OPTION(CutmixOptions, alpha),
               HEADRACE_OPTION(CutmixOptions, layout, enum_from<Layout>));
  bind_options(module, "NormalizeOptions",
               HEADRACE_OPTION(NormalizeOptions, layout, enum_from<Layout>),
               HEADRACE_OPTION(NormalizeOptions, dtype, dtype_from));
}

}  // namespace

void bind_image(nb::module_& module) {
  using Sides = std::array<std::int64_t, 2>;
  using Values = std::vector<float>;

  bind_image_options(module);
  module.def("decode", &image::decode);
  module.def("resize_shorter_side", [](std::int64_t side, const image::ResizeOptions& options) {
    return image::resize(side, options);
  });
  module.def("resize", [](Sides size, const image::ResizeOptions& options) {
    return image::resize(image::Size(size[0], size[1]), options);
  });
  module.def("center_crop", [](Sides size) { return image::center_crop({size[0], size[1]}); });
  module.def("random_crop", [](Sides size, const image::RandomCropOptions& options) {
    return image::random_crop({size[0], size[1]}, options);
  });
  module.def("random_resized_crop", [](Sides size, const image::RandomResizedCropOptions& options) {
    return image::random_resized_crop({size[0], size[1]}, options);
  });
  module.def("random_flip", &image::random_flip);
  module.def("color_jitter", &image::color_jitter);
  module.def("random_erasing", &image::random_erasing);
  module.def("mixup", &image::mixup);
  module.def("cutmix", &image::cutmix);
  module.def("normalize",
             nb::overload_cast<Values, Values, const image::NormalizeOptions&>(image::normalize));
  module.def("class_names", [](const std::filesystem::path& directory) {
    nb::list names;
    for (const std::string& name : image::class_names(directory)) {
      names.append(checked(PyUnicode_DecodeFSDefault(name.c_str())));
    }
    return names;
  });
}

}  // namespace headrace::python
