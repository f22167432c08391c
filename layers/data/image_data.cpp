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
     .options = {"image_data_param", "transform_param"}});

}  // namespace
}  // namespace lungo
