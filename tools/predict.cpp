#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/text.hpp"
#include "flags.hpp"
#include "format/npy.hpp"
#include "model_argument.hpp"
#include "net_flags.hpp"
#include "output_files.hpp"
#include "predict/image_input.hpp"
#include "predict_images.hpp"
#include "predict_videos.hpp"
#include "video/video.hpp"
#include "viewer.hpp"

DEFINE_string(blobs, "", "The blobs to give, separated by commas; by default the net's outputs");

namespace lungo::tool {
namespace {

using Json = nlohmann::ordered_json;

Json predict_arrays(NetRunner& runner, const std::vector<NetInput>& inputs,
                    const Arguments& files) {
  for (const char* flag : {"mean", "scale", "rgb", "resize", "pixel_range", "tile", "tile_size"}) {
    if (flag_was_given(flag))
      throw UsageError(fmt::format("`--{}` prepares images, and an array is used as it is", flag));
  }
  refuse_flags_of_detectors();
  std::map<std::string, Array> arrays;
  std::vector<std::string> changed_shapes;
  if (files.size() != inputs.size()) {
    std::vector<std::string> names;
    for (const NetInput& input : inputs) names.push_back(input.name);
    throw Error(fmt::format("the net takes {}, and got {}", quoted_list(names, "and"),
                            counted(std::ssize(files), "array")),
                "give one .npy for each input, in that order; stack samples along the first axis");
  }
  for (std::size_t i = 0; i < files.size(); ++i) {
    room_beside_file(files[i], memory_limit());
    StoredBlob array = read_npy(files[i]);
    if (inputs[i].shape && inputs[i].shape != array.shape) {
      changed_shapes.push_back(fmt::format(
          "`{}` has shape {}, and the net declares {}: the batch, and then the channels", files[i],
          array.shape.str(), inputs[i].shape->str()));
    }
    if (!std::ranges::all_of(array.values, [](float value) { return std::isfinite(value); })) {
      throw Error(fmt::format("`{}` holds values that are not finite", files[i]),
                  "replace them, as `numpy.nan_to_num` does");
    }
    arrays[inputs[i].name] = {array.shape, std::move(array.values)};
  }
  Blobs blobs;
  try {
    blobs = runner.run(arrays);
  } catch (Error& error) {
    for (const std::string& note : changed_shapes) error = error.with_note(note);
    throw;
  }
  return {{"blobs", save_blobs(blobs, FLAGS_out)}};
}

void run_predict(const Arguments& model_and_inputs) {
  const Selection selection = selection_in_flags();
  if (FLAGS_model.empty() && FLAGS_weights.empty() && model_and_inputs.size() < 2)
    throw UsageError("give a run's folder or a model file, and then the images");
  Arguments arguments = model_and_inputs;
  const TrainedModel model = take_model(arguments);
  if (arguments.empty()) throw UsageError("give the images after the run's folder");
  const auto arrays = std::ranges::count_if(arguments, [](const std::string& file) {
    return file.ends_with(".npy") || file.ends_with(".npz");
  });
  if (arrays > 0 && arrays < std::ssize(arguments))
    throw UsageError("give either arrays or images, not both");
  const auto videos = std::ranges::count_if(arguments, video::names_video);
  if (videos > 0 && videos < std::ssize(arguments))
    throw UsageError("give either videos or images, not both");
  if (video::names_video(FLAGS_out))
    throw UsageError("`--out` names a folder",
                     "the drawn video is written in it, under the name of its source");
  if (videos == 0 && flag_was_given("track"))
    throw UsageError("`--track` follows objects through a video",
                     "give a video file, /dev/video0 or a camera's URL");

  const std::unique_ptr<Backend> device = open_device(device_options());
  const Params net = with_selection(model.net, selection);
  NetOptions options = net_options(net, Phase::kTest);
  options.keep = split_list(FLAGS_blobs);
  const std::vector<NetInput> inputs = require_inputs_of(net, options.state);
  if (!FLAGS_out.empty() && !flag_was_given("to"))
    require_writable_folder(FLAGS_out, "the output folder");
  NetRunner runner(net, options, model.weights, *device, memory_limit());
  if (videos > 0) return predict_videos(model, options.state, runner, arguments);
  if (arrays == 0) return predict_images(model, options.state, runner, arguments);
  const Json result = predict_arrays(runner, inputs, arguments);
  if (FLAGS_json) print_json(result);
}

const RegisterVerb kPredict(
    {.name = "predict",
     .summary = "Runs a trained net on images, videos or cameras, or on arrays in .npy files.",
     .synopsis =
         "RUN | MODEL_FILE | --model=FILE --weights=FILE [--out=DIR] [--blobs=a,b] INPUT...",
     .example = "lungo predict run photo.jpg --out=seen",
     .flags = with_net_flags({"model",       "weights",   "out",   "blobs", "top",
                              "labels",      "resize",    "mean",  "scale", "rgb",
                              "pixel_range", "threshold", "nms",   "keep",  "max_detections",
                              "tile",        "tile_size", "track", "to",    "overwrite"}),
     .min_arguments = 1,
     .max_arguments = std::numeric_limits<int>::max(),
     .run = run_predict});

}  // namespace
}  // namespace lungo::tool
