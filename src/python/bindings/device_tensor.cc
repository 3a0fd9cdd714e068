#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <optional>
#include <type_traits>

#include "core/dlpack.h"
#include "python/bindings/bindings.h"
#include "python/bindings/elements.h"

namespace headrace::python {
namespace {

using namespace internal;
using namespace nb::literals;
using Pair = std::pair<int, int>;

Pair location_of(const Tensor& tensor) {
  const dlpack::Location location = dlpack::location_of(tensor);
  return {location.type, location.index};
}

template <typename Managed>
nb::object capsule_of(const Tensor& tensor) {
  static constexpr const char* kName =
      std::is_same_v<Managed, dlpack::Versioned> ? "dltensor_versioned" : "dltensor";
  Managed* managed = dlpack::share<Managed>(tensor);
  PyObject* capsule = PyCapsule_New(managed, kName, [](PyObject* self) {
    // A consumer renames the capsule, and then calls the deleter itself.
    if (PyCapsule_IsValid(self, kName) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, kName));
    unused->deleter(unused);
  });
  if (capsule == nullptr) managed->deleter(managed);
  return checked(capsule);
}

nb::object share(const Tensor& tensor, std::optional<std::intptr_t> stream,
                 std::optional<Pair> max_version, std::optional<Pair> device,
                 std::optional<bool> copy) {
  if (copy.value_or(false) || device.value_or(location_of(tensor)) != location_of(tensor)) {
    throw nb::buffer_error("a batch is only shared where it is; share it, then copy that");
  }
  if (!tensor.device().is_cpu()) call_helper("check_gpu_consumer");
  // DLPack's 1 and 2 are also CUDA's handles for the two default streams, and -1 means no ordering.
  if (stream.value_or(0) < -1) throw nb::value_error("the stream must be -1 or more");
  if (stream != -1) tensor.use_on(stream_at(stream.value_or(1)));
  return max_version && max_version->first >= 1 ? capsule_of<dlpack::Versioned>(tensor)
                                                : capsule_of<dlpack::Unversioned>(tensor);
}

}  // namespace

nb::object wrap_tensor(const Tensor& tensor) { return nb::cast(tensor, nb::rv_policy::copy); }

void bind_device_tensor(nb::module_& module) {
  nb::class_<Device>(module, "Device", "Where tensors live: the host, or one GPU.")
      .def(nb::new_([](const std::string& name) { return Device::parse(name); }), "name"_a,
           R"(Reads "cpu", "cuda" or "cuda:1", and raises if that GPU cannot be used.)")
      .def_static("best", &Device::best,
                  "The local rank's GPU, which it makes current, or the host if there is none.")
      .def_static("cpu", &Device::cpu, "The host.")
      .def_static("cuda", &Device::cuda, "index"_a = -1, "That GPU, or by default the current one.")
      .def_prop_ro("is_cpu", &Device::is_cpu, "Whether this is the host.")
      .def_prop_ro("index", &Device::index, "The GPU's number, or 0 for the host.")
      .def_prop_ro("name", &Device::name, R"("cpu" or, for instance, "cuda:0".)")
      .def("__reduce__",
           [](nb::handle self) {
             return nb::make_tuple(self.type(), nb::make_tuple(nb::str(self)));
           })
      .def("__str__", &Device::name)
      .def("__repr__", [](Device self) { return "Device('" + self.name() + "')"; })
      .def(
          "__eq__", [](Device self, Device other) { return self == other; }, nb::is_operator())
      .def("__hash__", [](Device self) { return self.is_cpu() ? -2 : self.index(); });

  const auto spec_field = [](const char* name) {
    return
        [name](const Tensor& self) -> nb::object { return spec_to_python(self.spec()).attr(name); };
  };
  nb::class_<Tensor>(
      module, "DeviceTensor",
      "A tensor on a GPU. Pass it to `torch.from_dlpack` or `jax.dlpack.from_dlpack`.")
      .def_prop_ro("shape", spec_field("shape"))
      .def_prop_ro("dtype", spec_field("dtype"))
      .def_prop_ro("device", &Tensor::device)
      .def(
          "use_on",
          [](const Tensor& self, nb::handle stream) {
            self.use_on(stream_at(nb::cast<std::uintptr_t>(call_helper("stream_address", stream))));
          },
          "stream"_a,
          "Makes `stream` wait for the values, and keeps the memory until its work is done.")
      .def("__dlpack__", &share, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", &location_of)
      .def("__repr__", [](const Tensor& self) {
        return "<DeviceTensor " + self.spec().to_string() + " on " + self.device().name() + ">";
      });
}

}  // namespace headrace::python
