// What the manual's C++ uses without saying where it comes from.
#pragma once

#include <headrace/headrace.h>

#include <fstream>

namespace hr = headrace;

struct CUstream_st;  // NOLINT(readability-identifier-naming)
extern CUstream_st* my_stream;
extern CUstream_st* stream;
extern std::vector<float> my_floats;
extern hr::Dataset batches;
extern hr::Dataset dataset;
extern hr::Device device;
extern hr::Iterator iterator;

void launch_my_kernel(const float* images, CUstream_st* on);
std::optional<hr::Element> read_sensor();
void step(const hr::Element& batch);
void step(const std::uint8_t* images, const std::int64_t* labels);
