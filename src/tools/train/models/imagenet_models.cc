#include "tools/train/models/models.h"

namespace headrace::train {
namespace {

using enum Pooling::Kind;

Window same(int side, int stride = 1) { return Window::same(side, side, stride); }

Value normed(Value x, int filters, const Window& window) {
  return x >> Convolution{filters, window} >> BatchNorm{};
}

Value bottleneck(Value x, int filters, int stride) {
  Value y = normed(x, filters, same(1)) >> Relu{};
  y = normed(y, filters, same(3, stride)) >> Relu{};
  y = normed(y, 4 * filters, same(1));
  return (y + (x.dims().channels == 4 * filters ? x : normed(x, 4 * filters, same(1, stride)))) >>
         Relu{};
}

// Inception's convolutions, one after another. Its batch norm has no scale.
Value chain(Value x, std::initializer_list<Convolution> convolutions) {
  for (const Convolution& convolution : convolutions)
    x = x >> convolution >> BatchNorm{.epsilon = 1e-3F, .scale = false} >> Relu{};
  return x;
}

constexpr Window kPoint{1, 1};
constexpr Window kShrink{3, 3, 2};

Value pooled(Value x, int filters) {
  return chain(x >> Pooling{kAverage, same(3)}, {{filters, kPoint}});
}

Value inception_a(Value x, int pooled_filters) {
  return concat({chain(x, {{64, kPoint}}), chain(x, {{48, kPoint}, {64, same(5)}}),
                 chain(x, {{64, kPoint}, {96}, {96}}), pooled(x, pooled_filters)});
}

Value inception_b(Value x, int inner) {
  const Window row = Window::same(1, 7);
  const Window column = Window::same(7, 1);
  return concat(
      {chain(x, {{192, kPoint}}), chain(x, {{inner, kPoint}, {inner, row}, {192, column}}),
       chain(x, {{inner, kPoint}, {inner, column}, {inner, row}, {inner, column}, {192, row}}),
       pooled(x, 192)});
}

Value inception_c(Value x) {
  const Convolution row{384, Window::same(1, 3)};
  const Convolution column{384, Window::same(3, 1)};
  const Value shallow = chain(x, {{384, kPoint}});
  const Value deep = chain(x, {{448, kPoint}, {384}});
  return concat({chain(x, {{320, kPoint}}), chain(shallow, {row}), chain(shallow, {column}),
                 chain(deep, {row}), chain(deep, {column}), pooled(x, 192)});
}

}  // namespace

// He and others, 2015, with the stride on the 3x3 convolution, which is known as version 1.5.
Value resnet50(Value image) {
  Value x = normed(image, 64, same(7, 2)) >> Relu{} >> Pooling{kMax, same(3, 2)};
  for (const auto& [filters, blocks] : {std::pair(64, 3), {128, 4}, {256, 6}, {512, 3}}) {
    for (int block = 0; block < blocks; ++block)
      x = bottleneck(x, filters, block == 0 && filters > 64 ? 2 : 1);
  }
  return x >> Pooling{kAverage};
}

// Simonyan and Zisserman, 2014, without dropout.
Value vgg16(Value image) {
  constexpr float kGain = 2.45F;  // The root of 6 keeps the variance through a ReLU.
  Value x = image;
  for (const auto& [filters, layers] : {std::pair(64, 2), {128, 2}, {256, 3}, {512, 3}, {512, 3}}) {
    for (int layer = 0; layer < layers; ++layer)
      x = x >> Convolution{filters, same(3), kGain} >> Bias{} >> Relu{};
    x = x >> Pooling{kMax, Window::valid(2, 2)};
  }
  return dense(dense(x, 4096, kGain) >> Relu{}, 4096, kGain) >> Relu{};
}

// Szegedy and others, 2015, without the auxiliary classifier or dropout.
Value inception3(Value image) {
  const Pooling shrink{kMax, kShrink};
  Value x = chain(image, {{32, kShrink}, {32, Window::valid(3)}, {64}}) >> shrink;
  x = chain(x, {{80, kPoint}, {192, Window::valid(3)}}) >> shrink;
  for (const int filters : {32, 64, 64}) x = inception_a(x, filters);
  x = concat(
      {chain(x, {{384, kShrink}}), chain(x, {{64, kPoint}, {96}, {96, kShrink}}), x >> shrink});
  for (const int inner : {128, 160, 160, 192}) x = inception_b(x, inner);
  x = concat(
      {chain(x, {{192, kPoint}, {320, kShrink}}),
       chain(x,
             {{192, kPoint}, {192, Window::same(1, 7)}, {192, Window::same(7, 1)}, {192, kShrink}}),
       x >> shrink});
  return inception_c(inception_c(x)) >> Pooling{kAverage};
}

}  // namespace headrace::train
