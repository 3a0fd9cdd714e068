#include "core/errors.h"
#include "core/tensors.h"
#include "headrace/ops.h"
#include "storage/file.h"

namespace headrace::ops {
namespace {

using namespace internal;

class ReadFile final : public Operation {
 public:
  std::string name() const override { return "read_file"; }
  bool blocks() const override { return true; }

  TensorSpec output_spec(const TensorSpec& input) const override {
    if (!TensorSpec{{}, DType::kBytes}.accepts(input)) {
      fail(Code::kInvalidArgument, "expected one path, but got ", input.to_string());
    }
    return {{}, DType::kBytes};
  }

  Tensor apply(const Tensor& input, OpContext& context) const override {
    const std::string path(input.item<std::string_view>());
    if (path.find('\0') != std::string::npos) {
      fail(Code::kInvalidArgument, "expected a path, but got binary data");
    }
    context.set_file(input);
    const File file(path);
    const Tensor contents = context.build<std::uint8_t>(
        {file.size()},
        [&](std::span<std::uint8_t> out) { file.read(0, std::as_writable_bytes(out)); });
    return Tensors::bytes({static_cast<const char*>(contents.raw_data()), contents.nbytes()},
                          contents);
  }
};

}  // namespace

Op read_file() { return Op(std::make_shared<ReadFile>()); }

}  // namespace headrace::ops
