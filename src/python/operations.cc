#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "headrace/image.h"
#include "headrace/ops.h"
#include "headrace/text.h"
#include "python/arrays.h"
#include "python/bindings.h"

namespace headrace::python {

void bind_operations(nb::module_& module) {
  using namespace nb::literals;
  using Range = std::array<double, 2>;
  using Sides = std::array<std::int64_t, 2>;

  nb::class_<Op>(module, "Op", "A native operation for `Dataset.map`. It runs without the GIL.")
      .def("on", nb::overload_cast<std::string>(&Op::on, nb::const_), "field"_a,
           "Applies it to one field of a dict or tuple. Chain calls to go deeper.")
      .def("on", nb::overload_cast<std::size_t>(&Op::on, nb::const_), "field"_a)
      .def("__repr__", [](const Op& self) { return "<Op " + self.operation()->name() + ">"; });

  module.def("read_file", &ops::read_file);
  module.def("cast", [](const std::string& dtype) { return ops::cast(dtype_named(dtype)); });
  module.def("rescale", &ops::rescale);
  module.def("one_hot", &ops::one_hot);
  module.def("reshape", &ops::reshape);
  module.def("decode_raw",
             [](const std::string& dtype) { return ops::decode_raw(dtype_named(dtype)); });

  module.def("wordpiece", [](const std::filesystem::path& file, bool lowercase,
                             bool add_special_tokens, std::optional<std::int64_t> max_length) {
    return text::wordpiece(file, {lowercase, add_special_tokens, max_length});
  });
  module.def("sentencepiece", [](const std::filesystem::path& file, bool add_bos, bool add_eos,
                                 std::optional<std::int64_t> max_length) {
    return text::sentencepiece(file, {add_bos, add_eos, max_length});
  });

  module.def("decode", [](int channels, std::int64_t max_pixels) {
    return image::decode({channels, max_pixels});
  });
  module.def("resize_shorter_side", [](std::int64_t side) { return image::resize(side); });
  module.def("resize", [](Sides size) { return image::resize(image::Size(size[0], size[1])); });
  module.def("center_crop", [](Sides size) { return image::center_crop({size[0], size[1]}); });
  module.def("random_resized_crop", [](Sides size, Range scale, Range ratio) {
    return image::random_resized_crop({size[0], size[1]}, {scale, ratio});
  });
  module.def("random_flip", &image::random_flip);
  module.def("normalize", [](std::vector<float> mean, std::vector<float> deviation,
                             bool channels_first, const std::string& dtype) {
    const auto layout = channels_first ? image::Layout::kCHW : image::Layout::kHWC;
    return image::normalize(std::move(mean), std::move(deviation), {layout, dtype_named(dtype)});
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
