#include "data/feeds/source_layer.hpp"
#include "data/feeds/transform_options.hpp"
#include "data/window_dataset.hpp"

namespace lungo {
namespace {

// The system's file cache does what `cache_images` asks for.
FeedSpec window_source(const LayerSpec& spec) {
  const Params data = spec.params.child("window_data_param");
  const auto mode = data.get<std::string>("crop_mode");
  if (mode != "warp" && mode != "square") {
    throw Error(data.where("crop_mode"), "there is no `crop_mode` called `" + mode + "`",
                "use `warp` or `square`");
  }
  const WindowSampling sampling{.file = data.path("source"),
                                .root = data.path("root_folder"),
                                .batch_size = batch_size_in(data),
                                .object_overlap = data.get<float>("fg_threshold"),
                                .background_overlap = data.get<float>("bg_threshold"),
                                .object_share = data.get<float>("fg_fraction"),
                                .context = data.get<Index>("context_pad"),
                                .square = mode == "square"};
  if (!(sampling.object_share >= 0 && sampling.object_share <= 1)) {
    throw Error(data.where("fg_fraction"), "its `fg_fraction` is out of range",
                "make it from 0 to 1");
  }
  if (const Params transform = spec.params.child("transform_param");
      augment::photo_options_of(transform))
    throw Error(transform.where(), "WindowData neither distorts, erases nor crops at random",
                "remove those fields");
  return {open_window_dataset(sampling, transform_of(spec), data.where("source")),
          sampling.batch_size};
}

class WindowData : public SourceLayer {
 public:
  explicit WindowData(const LayerSpec& spec) : SourceLayer(window_source(spec), spec.outputs) {}
};

const RegisterLayer<WindowData> kWindowData(
    {.name = "WindowData",
     .summary = "Warped windows of objects and of background, for R-CNN.",
     .inputs = {0},
     .outputs = {2},
     .options = {"window_data_param", "transform_param"},
     .schema = R"(
  optional string source = 1;  // The file that lists each image's windows.
  optional float scale = 2 [default = 1];  // As `transform_param`'s, which it replaces.
  optional string mean_file = 3;  // Old nets' form of `transform_param`'s.
  optional uint32 batch_size = 4;  // Windows in a batch.
  optional uint32 crop_size = 5 [default = 0];  // Old nets' form of `transform_param`'s.
  optional bool mirror = 6 [default = false];  // Old nets' form of `transform_param`'s.
  optional float fg_threshold = 7 [default = 0.5];  // An overlap from this up is an object.
  optional float bg_threshold = 8 [default = 0.5];  // An overlap below this is background.
  optional float fg_fraction = 9 [default = 0.25];  // The objects' share of a batch.
  optional uint32 context_pad = 10 [default = 0];  // Pixels of context on each side of a crop.
  optional string crop_mode = 11 [default = "warp"];  // `warp`, or `square` to widen first.
  optional bool cache_images = 12 [default = false];  // Ignored: the system caches files.
  optional string root_folder = 13 [default = ""];  // Goes before each listed path.)",
     .has_gradient = false});

}  // namespace
}  // namespace lungo
