#include "data/datum_dataset.hpp"
#include "data/feeds/source_layer.hpp"
#include "data/feeds/transform_options.hpp"

namespace lungo {
namespace {

FeedSpec image_source(const LayerSpec& spec) {
  const Params data = spec.params.child("image_data_param");
  const ImageList list{data.path("source"), data.path("root_folder"), data.get<int>("new_width"),
                       data.get<int>("new_height")};
  if ((list.width == 0) != (list.height == 0)) {
    throw Error(data.where(list.width == 0 ? "new_height" : "new_width"),
                "it has only one of `new_height` and `new_width`", "give both, or neither");
  }
  Transform transform = transform_of(spec);
  transform.force_color = data.get<bool>("is_color");
  transform.force_gray = !transform.force_color;
  return {.dataset = open_image_list(list, transform, data.where("source")),
          .batch_size = batch_size_in(data),
          .shuffle = data.get<bool>("shuffle"),
          .most_skip = data.get<Index>("rand_skip")};
}

class ImageData : public SourceLayer {
 public:
  explicit ImageData(const LayerSpec& spec) : SourceLayer(image_source(spec), spec.outputs) {}
};

const RegisterLayer<ImageData> kImageData(
    {.name = "ImageData",
     .summary = "Batches of images and labels from a list of files.",
     .inputs = {0},
     .outputs = {1, 2},
     .options = {"image_data_param", "transform_param"},
     .schema = R"(
  optional string source = 1;  // A text file with a path and a label on each line.
  optional float scale = 2 [default = 1];  // Old nets' form of `transform_param`'s.
  optional string mean_file = 3;  // Old nets' form of `transform_param`'s.
  optional uint32 batch_size = 4 [default = 1];  // Images in a batch.
  optional uint32 crop_size = 5 [default = 0];  // Old nets' form of `transform_param`'s.
  optional bool mirror = 6 [default = false];  // Old nets' form of `transform_param`'s.
  // Starts after a random number of images, below this.
  optional uint32 rand_skip = 7 [default = 0];
  optional bool shuffle = 8 [default = false];  // Takes a new order in each epoch.
  optional uint32 new_height = 9 [default = 0];  // With `new_width`, the size to resize to.
  optional uint32 new_width = 10 [default = 0];  // See `new_height`.
  optional bool is_color = 11 [default = true];  // Three channels, or else one.
  optional string root_folder = 12 [default = ""];  // Goes before each listed path.)",
     .has_gradient = false,
     .role = LayerRole::kImageList});

}  // namespace
}  // namespace lungo
