// Arrow's objects may take the GIL when they are released, so each is kept in a Python capsule,
// which Ref lets go of on a thread that has the GIL.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "io/arrow/arrow_sources.h"
#include "python/bindings/bindings.h"

namespace headrace::python {
namespace {

using namespace internal;
using Names = std::vector<std::string>;

// Its methods require the GIL, and let go of it while the producer works.
class BatchStream {
 public:
  explicit BatchStream(const nb::object& capsule)
      : stream_(static_cast<ArrowArrayStream*>(
            PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"))),
        owner_(capsule) {
    if (stream_ == nullptr) checked(nullptr);
    if (stream_->release == nullptr) fail(Code::kFailedPrecondition, "the Arrow stream is closed");
  }

  ArrowColumns columns(const Names& wanted, const io::Defaults& defaults) const {
    ArrowOwner<ArrowSchema> schema;
    call([&] { return stream_->get_schema(stream_, &schema); });
    return in_stage(kFromArrow, [&] { return ArrowColumns(schema, wanted, defaults); });
  }

  ArrowBatch next(const ArrowColumns& columns) const {
    auto array = std::make_unique<ArrowOwner<ArrowArray>>();
    call([&] { return stream_->get_next(stream_, array.get()); });
    if (array->release == nullptr) return {};
    in_stage(kFromArrow, [&] { columns.check(*array); });
    nb::capsule owner(array.get(), [](void* held) noexcept {
      delete static_cast<ArrowOwner<ArrowArray>*>(held);
    });
    const ArrowArray* batch = array.release();
    return {std::make_shared<Ref>(std::move(owner)), batch};
  }

 private:
  void call(const auto& method) const {
    int status = 0;
    run_user_code([&] {
      const NoGil no_gil;
      status = method();
      return Py_None;
    });
    check_status(*stream_, status);
  }

  ArrowArrayStream* stream_;
  Ref owner_;
};

// Requires the GIL. The pass takes the GIL once for each batch.
ArrowPass pass_over(const nb::object& capsule, const Names& wanted, const io::Defaults& defaults) {
  const BatchStream stream(capsule);
  return {stream.columns(wanted, defaults), [stream](const ArrowColumns& columns) {
            const Gil gil;
            release_dropped();
            return stream.next(columns);
          }};
}

Dataset from_table(const nb::object& capsule, const Names& wanted, const nb::dict& defaults) {
  return arrow_table(pass_over(capsule, wanted, defaults_from(defaults)));
}

// `start()` gives the capsule for a pass. `sample` is only asked for its schema.
Dataset from_stream(const nb::object& sample, nb::object start, const Names& wanted,
                    const nb::dict& values) {
  const io::Defaults defaults = defaults_from(values);
  return arrow_stream(BatchStream(sample).columns(wanted, defaults), [start = Ref(std::move(start)),
                                                                      wanted, defaults] {
    const Gil gil;
    return pass_over(checked(run_user_code([&] { return PyObject_CallNoArgs(start.get().ptr()); })),
                     wanted, defaults);
  });
}

}  // namespace

void bind_arrow(nb::module_& module) {
  using namespace nb::literals;
  module.def("from_arrow_table", &from_table, "stream"_a, nb::kw_only(), "columns"_a, "defaults"_a);
  module.def("from_arrow_stream", &from_stream, "sample"_a, "start"_a, nb::kw_only(), "columns"_a,
             "defaults"_a);
}

}  // namespace headrace::python
