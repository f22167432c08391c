#include "lungo/predictor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "predict/classes.hpp"
#include "predict/detector.hpp"
#include "predict/selection.hpp"
#include "predict/shared_runner.hpp"
#include "predict/trained_model.hpp"
#include "runtime/opening.hpp"

namespace lungo {
namespace {

std::optional<PixelRange> range_asked_in(const PredictorOptions& options) {
  if (!options.pixel_range) return std::nullopt;
  return PixelRange{options.pixel_range->front(), options.pixel_range->back()};
}

Selection selection_in(const PredictorOptions& options) {
  return {options.threshold, options.nms, options.keep, options.max_detections};
}

std::optional<Shape> size_asked_in(const PredictorOptions& options) {
  if (!options.resize) return std::nullopt;
  const auto [width, height] = *options.resize;
  if (width > 0 && height > 0 && Index{width} * height <= kMaxImagePixels)
    return Shape{height, width};
  throw Error(fmt::format("`resize` is {}x{}", width, height),
              "give a width and a height, such as 640 and 480");
}

const PredictorOptions& checked(const PredictorOptions& options) {
  selection_in(options).check();
  size_asked_in(options);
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
  const Index row = Index{pixels.width} * pixels.channels;
  const Index stride = pixels.stride == 0 ? row : pixels.stride;
  const Index needed = stride * (pixels.height - 1) + row;  // The last row needs no padding.
  if (stride < row || std::ssize(pixels.bytes) < needed ||
      std::ssize(pixels.bytes) > stride * pixels.height) {
    throw Error(fmt::format("the image has {} bytes, and its size needs {}", pixels.bytes.size(),
                            std::max(stride, row) * pixels.height),
                "give its rows without padding, or the bytes from one to the next as `stride`");
  }
  for (Index y = 0; y < pixels.height; ++y)
    std::copy_n(&pixels.bytes[y * stride], row, image.row(y));
  for (std::size_t i = 0; pixels.channels == 3 && !pixels.bgr && i < image.pixels.size(); i += 3)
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
        runner_({with_selection(model_.net, selection_in(options)),
                 {state_},
                 model_.weights,
                 *device_}) {
    require_path(model_.weights.back(), "weights file");
  }

  // A net that takes only arrays never needs it.
  const ImageInput& reader() {
    const std::scoped_lock lock(mutex_);
    if (!reader_) {
      DataDescription data = model_.data(state_);
      selector_.emplace(selection_in(options_), data.class_names, model_.thresholds());
      reader_.emplace(inputs_, std::move(data),
                      ImageOptions{.size = size_asked_in(options_),
                                   .scale = options_.scale,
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
    for (const Detection& found :
         selector_->selected(detections_in(blobs, frame, {to.width, to.height}))) {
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
    if (selection_in(options_).needs_detector())
      throw Error("`keep` and `max_detections` are for detectors, and this net classifies",
                  "use `top`");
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
  SharedRunner runner_;
  std::mutex mutex_;  // For making these two.
  std::optional<ImageInput> reader_;
  std::optional<Selector> selector_;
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
