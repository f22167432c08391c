// Runs a trained net inside a program, which needs to link only lungo::runtime.
//
//   lungo::Predictor predictor("run/best.caffemodel");
//   for (const auto& object : predictor.predict("photo.jpg").objects) use(object.name, object.box);
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lungo/error.hpp"
#include "lungo/shape.hpp"

namespace lungo {

/// Each is as the flag of that name in `lungo predict`.
struct PredictorOptions {
  std::optional<int> gpu;
  int threads = 0;
  std::string set;
  std::optional<float> threshold;  ///< By default the model's own for each class, or else 0.25.
  int top = 5;

  // For a deploy file, which does not say how its images were prepared.
  std::vector<float> mean;
  std::optional<float> scale;
  bool rgb = false;
  /// In image files of more than 8 bits, the values that become 0 and 255.
  std::optional<std::array<double, 2>> pixel_range;

  // For a detector.
  std::optional<float> nms;
  std::vector<std::string> keep;
  std::optional<int> max_detections;
  std::optional<std::array<int, 2>> resize;  ///< Width and height, for any net that takes another.
};

struct Prediction {
  /// What a detector finds, or one of a classifier's best classes, which spans the image.
  struct Object {
    int label = 0;
    std::string name;  ///< The label as text, if the net's files do not name its classes.
    float score = 0;
    std::array<float, 4> box{};  ///< Left, top, right and bottom, in the image's pixels.
    /// If the net gives masks: 0 or 1 for each pixel of the image, row by row.
    std::vector<std::uint8_t> mask;
  };

  int width = 0;
  int height = 0;
  std::vector<Object> objects;  ///< Best first.
};

/// Every fault in the files or the inputs throws Error. Any number of threads may use one at once.
class Predictor {
 public:
  /// Rows from the top. A pixel is one grey byte, or red, green and blue.
  struct Pixels {
    std::span<const std::uint8_t> bytes;
    int width = 0;
    int height = 0;
    int channels = 3;
    int stride = 0;    ///< Bytes from one row to the next, if there is padding between them.
    bool bgr = false;  ///< Blue comes first, as OpenCV has it.
  };
  /// In Caffe's order.
  struct Blob {
    Shape shape;
    std::vector<float> values;
  };

  /// `model` is a model file or a run's folder. The net is compiled, and the weights read, for the
  /// first input.
  explicit Predictor(const std::string& model, const PredictorOptions& options = {});
  /// `model` is a net's prototxt.
  Predictor(const std::string& model, const std::string& weights,
            const PredictorOptions& options = {});
  Predictor(Predictor&& other) noexcept;
  Predictor& operator=(Predictor&& other) noexcept;
  ~Predictor();

  /// The image is prepared as the net's own data layer prepares one for a test.
  Prediction predict(const std::string& image_file);
  Prediction predict(const Pixels& pixels);
  /// From the net's inputs, as they are, to its outputs.
  std::map<std::string, Blob> run(std::map<std::string, Blob> inputs);

 private:
  class Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace lungo
