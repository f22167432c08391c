#include "layers/detection/image_sizes.hpp"

#include <charconv>

#include "base/files.hpp"
#include "base/text.hpp"
#include "data/lines.hpp"

namespace lungo {
namespace {

constexpr Index kMostBytes = Index{256} << 20;

// Takes the last word from `text`. It gives 0 unless that is a number.
float take_last_number(std::string_view& text) {
  const std::size_t start = text.find_last_of(" \t") + 1;
  const char* end = text.data() + text.size();
  int number = 0;
  const bool whole = std::from_chars(text.data() + start, end, number).ptr == end;
  text = without_blanks(text.substr(0, start));
  return whole ? static_cast<float>(number) : 0;
}

}  // namespace

ImageSizes::ImageSizes(const Params& params) {
  const std::string path = params.path("name_size_file");
  require_path(path, "file of names and sizes", params.where("name_size_file"));
  const auto file = read_text_file(path, "file of names and sizes", kMostBytes);
  const char* form = "write a line such as `000001 375 500` for each image, in the data's order";
  for (const Line& line : filled_lines(file->text)) {
    std::string_view rest = line.text;
    const float width = take_last_number(rest);
    const float height = take_last_number(rest);
    if (rest.empty() || height < 1 || width < 1) {
      throw Error(Location{file, line.number}, "this is not a name, a height and a width", form);
    }
    images_.push_back({std::string(rest), height, width});
  }
  if (images_.empty()) throw Error(Location{file}, "the file lists no image", form);

  const Params resize = params.child("resize_param");
  const auto number = [&](const char* field) {
    return static_cast<float>(resize.get<Index>(field));
  };
  const auto mode = resize.get<std::string>("resize_mode");
  if (mode == "FIT_LARGE_SIZE_AND_PAD" && number("height") > 0) {
    padded_aspect_ = number("width") / number("height");
  } else if (mode == "FIT_SMALL_SIZE") {
    height_scale_ = number("height_scale");
    width_scale_ = number("width_scale");
  }
}

Box ImageSizes::in_pixels(Index image, const Box& box) const {
  const float height = images_[image].height;
  const float width = images_[image].width;
  if (height_scale_ > 0 && width_scale_ > 0) {
    return box.scaled(width_scale_, height_scale_).clipped(width, height);
  }
  // The input, in the image's pixels.
  const float across = std::max(width, height * padded_aspect_);
  const float down = padded_aspect_ > 0 ? across / padded_aspect_ : height;
  return box.scaled(across, down)
      .shifted((width - across) / 2, (height - down) / 2)
      .clipped(width, height);
}

}  // namespace lungo
