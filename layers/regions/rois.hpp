// The rows in which blobs hold regions, and checks of the region layers' bottoms and options.
#pragma once

#include "boxes/box.hpp"
#include "layers/layer_file.hpp"

namespace lungo {

/// A region of interest, in pixels of the net's input. One that names no image is empty.
struct RoiRow {
  static constexpr int kValues = 5;
  float image = -1;
  Box box;

  constexpr bool is_among(Index images) const {
    return image >= 0 && image < static_cast<float>(images);
  }
  constexpr bool is_of(Index number) const {
    return is_among(number + 1) && static_cast<Index>(image) == number;
  }
};

/// In the same pixels. The anchors of one level follow each other.
struct AnchorRow {
  static constexpr int kValues = 5;
  float level = 0;
  Box box;
};

/// A row of `im_info`: an image's size before padding.
struct InfoRow {
  static constexpr int kValues = 3;
  float height = 0;
  float width = 0;
  float scale = 0;
};

/// Rounded down, and kept from 0 to `most`. NaN gives 0.
constexpr Index whole_within(float value, Index most) {
  if (!(value > 0)) return 0;
  return value < static_cast<float>(most) ? static_cast<Index>(value) : most;
}

/// For test cases. Each names one of four images, and many of their boxes are inside out.
inline Draw some_rois() {
  return labels({40, 5}, 4);
}

/// The number of rows in a bottom. Throws Error unless its last axis has `values`.
Index row_count(const Declaration& d, int input, int values, const char* what);
/// Throws Error unless a bottom has this many values. `what` says what they are.
void require_count(const Declaration& d, int input, Index count, const char* what);
/// Throws Error unless a bottom has four axes.
const Shape& images_at(const Declaration& d, int input);
/// For a layer that reads `inputs`, and writes all of its outputs, on the host.
void declare_host_work(Declaration& d, std::initializer_list<int> inputs);
/// No bottom has a gradient.
void declare_no_gradients(Declaration& d);

/// These throw Error for a value that is out of range.
Index positive_count(const Params& params, const char* field);
float positive_number(const Params& params, const char* field);
float ratio_in(const Params& params, const char* field);
std::vector<float> positive_numbers(const Params& params, const char* field,
                                    std::vector<float> fallback);

}  // namespace lungo
