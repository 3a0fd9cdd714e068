// From a JPEG's coefficients to its pixels, in SIMD. The arithmetic is that of libjpeg's accurate
// integer transform and its "fancy" upsampling, so the results are libjpeg's, bit for bit.
#pragma once

#include <cstddef>
#include <cstdint>

namespace headrace::image {

// False on a processor with no SIMD that these functions could use. Do not call them then.
bool can_make_samples();

// Every row that these functions read or write needs kRowSlack bytes after its end.

// A row of blocks of one component. Block i is at
// `first + i / across * mcu_size + i % across * 64`.
struct BlockRow {
  const std::int16_t* first;
  std::size_t count;
  std::size_t across;  // 1 or 2.
  std::size_t mcu_size;
  const std::uint16_t* quantization;  // 64 factors, in rows.
};

// Writes the blocks' 8 rows of samples, `pitch` bytes apart.
void inverse_dct(const BlockRow& blocks, std::uint8_t* out, std::size_t pitch);

// A row of subsampled chroma, which is interpolated between the two stored rows that it lies
// between. They are the same row unless the chroma is subsampled down the image.
struct ChromaRow {
  const std::uint8_t* nearer;
  const std::uint8_t* farther;
  std::size_t count;  // Of stored samples.
};

// Writes 2 * count samples. The stored rows must have a sample before their first, and one after
// their last.
void upsample_across(const ChromaRow& row, bool is_subsampled_down, std::uint8_t* out);

// Writes `count` samples.
void upsample_down(const ChromaRow& row, bool is_lower, std::uint8_t* out);

// Writes `count` pixels of RGB, or of opaque RGBA. `out` needs kRowSlack pixels of slack.
void ycbcr_to_rgb(const std::uint8_t* y, const std::uint8_t* cb, const std::uint8_t* cr,
                  std::size_t count, int channels, std::uint8_t* out);

}  // namespace headrace::image
