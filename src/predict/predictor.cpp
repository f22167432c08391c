#include "lungo/predictor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "predict/classes.hpp"
#include "predict/detector.hpp"
#include "predict/trained_model.hpp"
#include "runtime/opening.hpp"

namespace lungo {
namespace {

std::optional<PixelRange> range_asked_in(const PredictorOptions& options) {
  if (!options.pixel_range) return std::nullopt;
  return PixelRange{options.pixel_range->front(), options.pixel_range->back()};
}

const PredictorOptions& checked(const PredictorOptions& options) {
  if (!(options.threshold >= 0 && options.threshold <= 1))
    throw Error(fmt::format("`threshold` is {}", options.threshold), "make it from 0 to 1");
  if (options.top < 1) throw Error(fmt::format("`top` is {}", options.top), "make it 1 or more");
  if (options.threads < 0 || options.threads > kMostThreads) {
    throw Error(fmt::format("`threads` is {}", options.threads),
                fmt::format("make it from 0 to {}", kMostThreads));
  }
  if (const auto range = range_asked_in(options); range && !range->is_usable()) {
    throw Error(fmt::format("`pixel_range` is {}", pixel_range_text(*range)),
                "give two rising numbers, such as 0 and 4095");
  }
  return options;
}

Image image_of(const Predictor::Pixels& pixels) {
  if (pixels.channels != 1 && pixels.channels != 3) {
    throw Error(fmt::format("the image has {} channels", pixels.channels),
                "give it 1 for grey, or 3 for red, green and blue");
  }
  Image image(pixels.width, pixels.height, pixels.channels);
  if (pixels.bytes.size() != image.pixels.size()) {
    throw Error(fmt::format("the image has {} bytes, and its size needs {}", pixels.bytes.size(),
                            image.pixels.size()),
                "give its rows without padding");
  }
  std::ranges::copy(pixels.bytes, image.pixels.begin());
  for (std::size_t i = 0; pixels.channels == 3 && i < image.pixels.size(); i += 3)
    std::swap(image.pixels[i], image.pixels[i + 2]);
  return image;
}

}  // namespace

class Predictor::Engine {
 public:
  // The device comes first, since it loads the plugins that the net may need.
  Engine(const std::function<TrainedModel()>& open, const PredictorOptions& options)
      : options_(checked(options)),
        device_(open_embedded_device(options.gpu, options.threads)),
        model_(open()),
        state_(state_of(model_.net, Phase::kTest)),
        inputs_(inputs_of(model_.net, state_)),
        runner_(model_.net, {state_}, model_.weights, *device_) {
    require_path(model_.weights.back(), "weights file");
  }

  // A net that takes only arrays never needs it.
  const ImageInput& reader() {
    if (!reader_) {
      reader_.emplace(inputs_, model_.data(state_),
                      ImageOptions{.scale = options_.scale,
                                   .mean_values = options_.mean,
                                   .rgb = options_.rgb,
                                   .pixel_range = range_asked_in(options_)});
    }
    return *reader_;
  }

  Prediction predict(Image image) {
    Prediction prediction{image.width, image.height};
    const PreparedImage prepared = reader().prepare(std::move(image));
    const Blobs blobs = runner_.run(prepared.inputs);
    if (find_detections(blobs) != nullptr) {
      add_detections(blobs, prepared.frame, prediction);
    } else if (const auto* scores = find_class_scores(blobs)) {
      add_classes(*scores, prediction);
    } else {
      throw Error(model_.net.where(), "the net gives neither detections nor class scores",
                  "give it arrays with `run`, which returns its outputs as they are");
    }
    return prediction;
  }

  Blobs run(const std::map<std::string, Array>& arrays) {
    std::vector<std::string> wanted;
    std::vector<std::string> given;
    for (const NetInput& input : inputs_) wanted.push_back(input.name);
    for (const auto& entry : arrays) given.push_back(entry.first);
    if (!std::ranges::is_permutation(wanted, given)) {
      throw Error(model_.net.where(),
                  fmt::format("the net takes {}, and got {}",
                              wanted.empty() ? "no input" : quoted_list(wanted, "and"),
                              given.empty() ? "nothing" : quoted_list(given, "and")),
                  "give one array for each input, under its name");
    }
    return runner_.run(arrays);
  }

 private:
  void add_detections(const Blobs& blobs, const augment::Frame& frame, Prediction& to) const {
    for (const Detection& found : detections_in(blobs, frame, {to.width, to.height})) {
      if (found.score < options_.threshold) break;
      const Box& box = found.box;
      to.objects.push_back({found.label,
                            name_of(found.label, reader_->data().class_names),
                            found.score,
                            {box.xmin, box.ymin, box.xmax, box.ymax}});
      if (found.mask)
        to.objects.back().mask = found.mask->pasted(box, to.width, to.height).pixels();
    }
  }

  void add_classes(const Blobs::value_type& scores, Prediction& to) const {
    const bool softmax = feeds_softmax_loss(model_.net, scores.first);
    for (const ClassScore& best : best_classes(scores.second.values, options_.top, softmax)) {
      to.objects.push_back({static_cast<int>(best.label),
                            name_of(best.label, reader_->data().class_names),
                            best.score,
                            {0, 0, static_cast<float>(to.width), static_cast<float>(to.height)}});
    }
  }

  PredictorOptions options_;
  std::unique_ptr<Backend> device_;
  TrainedModel model_;
  NetState state_;
  std::vector<NetInput> inputs_;
  NetRunner runner_;
  std::optional<ImageInput> reader_;
};

Predictor::Predictor(const std::string& model, const std::string& weights,
                     const PredictorOptions& options)
    : engine_(std::make_unique<Engine>(
          [&] { return pair_up(read_lone_net(model, options.set), {weights}); }, options)) {}

Predictor::Predictor(const std::string& model, const PredictorOptions& options)
    : engine_(std::make_unique<Engine>([&] { return open_model(model, options.set); }, options)) {}

Predictor::Predictor(Predictor&& other) noexcept = default;
Predictor& Predictor::operator=(Predictor&& other) noexcept = default;
Predictor::~Predictor() = default;

Prediction Predictor::predict(const std::string& image_file) {
  require_path(image_file, "image");
  return engine_->predict(engine_->reader().read(image_file));
}

Prediction Predictor::predict(const Pixels& pixels) {
  const int wanted = engine_->reader().channels();
  return engine_->predict(with_channels(image_of(pixels), wanted > 0 ? wanted : pixels.channels));
}

std::map<std::string, Predictor::Blob> Predictor::run(std::map<std::string, Blob> inputs) {
  std::map<std::string, Array> arrays;
  for (auto& [name, blob] : inputs) {
    if (std::ssize(blob.values) != blob.shape.count()) {
      throw Error(fmt::format("input `{}` has {} values, and shape {} needs {}", name,
                              blob.values.size(), blob.shape.str(), blob.shape.count()));
    }
    arrays[name] = {blob.shape, std::move(blob.values)};
  }
  std::map<std::string, Blob> outputs;
  for (auto& [name, array] : engine_->run(arrays))
    outputs[name] = {array.shape, std::move(array.values)};
  return outputs;
}

}  // namespace lungo
