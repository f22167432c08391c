#include "data/window_dataset.hpp"
#include "data/feeds/source_layer.hpp"
#include "data/feeds/transform_options.hpp"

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
     .options = {"window_data_param", "transform_param"}});

}  // namespace
}  // namespace lungo
