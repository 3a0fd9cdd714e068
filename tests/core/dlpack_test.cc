// Reads the results through DLPack's own header.
#include "headrace/dlpack.h"

#include <dlpack/dlpack.h>

#include "tests/support/helpers.h"

namespace headrace::testing {
namespace {

struct Delete {
  void operator()(DLManagedTensor* managed) const { managed->deleter(managed); }
};
using Shared = std::unique_ptr<DLManagedTensor, Delete>;

TEST(DLPack, DescribesTheTensorWithoutCopyingIt) {
  const Tensor tensor = Tensor(std::vector<std::int16_t>(24)).reshape({2, 3, 4});
  const Shared shared(to_dlpack(tensor));
  const DLTensor& array = shared->dl_tensor;
  EXPECT_EQ(array.data, tensor.raw_data());
  EXPECT_EQ(array.device.device_type, kDLCPU);
  EXPECT_EQ(Ints(array.shape, array.shape + array.ndim), (Ints{2, 3, 4}));
  EXPECT_EQ(Ints(array.strides, array.strides + array.ndim), (Ints{12, 4, 1}));
  EXPECT_EQ(array.byte_offset, 0);
}

TEST(DLPack, NamesEachKindOfNumber) {
  const auto type_of = [](auto value) {
    const DLDataType type = Shared(to_dlpack(Tensor::scalar(value)))->dl_tensor.dtype;
    return Ints{type.code, type.bits, type.lanes};
  };
  EXPECT_EQ(type_of(std::int64_t{}), (Ints{kDLInt, 64, 1}));
  EXPECT_EQ(type_of(std::uint8_t{}), (Ints{kDLUInt, 8, 1}));
  EXPECT_EQ(type_of(Float16{}), (Ints{kDLFloat, 16, 1}));
  EXPECT_EQ(type_of(BFloat16{}), (Ints{kDLBfloat, 16, 1}));
  EXPECT_EQ(type_of(double{}), (Ints{kDLFloat, 64, 1}));
  EXPECT_ERROR(Shared(to_dlpack(Tensor::scalar("text"))), "cannot hold byte strings");
}

TEST(DLPack, HoldsTheValuesUntilTheDeleterRuns) {
  auto values = std::make_shared<float>(7);
  Shared shared(to_dlpack(Tensor::wrap({{1}, DType::kFloat32}, values.get(), values)));
  EXPECT_EQ(values.use_count(), 2);
  shared = nullptr;
  EXPECT_EQ(values.use_count(), 1);

  shared.reset(to_dlpack(Tensor::scalar(2.5F)));
  EXPECT_EQ(*static_cast<float*>(shared->dl_tensor.data), 2.5F);
}

}  // namespace
}  // namespace headrace::testing
