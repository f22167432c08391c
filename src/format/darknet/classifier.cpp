#include "format/darknet/classifier.hpp"

#include <fmt/core.h>

#include "base/log.hpp"

namespace lungo::darknet {

std::string classifier_text(const Section& net, const Section& softmax, Body& body,
                            Omissions& omissions) {
  if (net.integer("width", {}) != net.integer("height", {})) {
    throw Error(net.where("height"), "Lungo can import only a classifier of square images",
                "make `width` and `height` the same");
  }
  for (const char* key : {"letter_box", "mosaic", "hue", "saturation", "exposure", "resize_step"})
    omissions.add(net, key, "a classifier's training only crops and flips");
  const double temperature = softmax.amount("temperature", 1);
  if (temperature == 0) throw softmax.wrong_value("temperature", "a number above 0");
  const std::string name = body.name();
  const FeatureMap scores = body.add_head(softmax);
  const Index classes = Shape{scores.channels, scores.height, scores.width}.count();
  if (classes == scores.channels) body.rewrite_width(classes, "classes");
  log_info("Darknet cuts a square from the middle of an image, and `predict` stretches the whole");
  return fmt::format(R"(import: "../blocks/darknet_classifier.prototxt"
{}
var {{
  classes: {}
  train_data: ""
  test_data: ""
  batch: 32
  test_batch: 1
  size: {}
  epsilon: 1e-5
}}

layer {{ name: "data" type: "DarkPhotos" top: "data" top: "label" with {{ grey: {} flip: {} }} }}

{}
layer {{ name: "{}" type: "DarkSoftmax" bottom: ["{}", "label"] with {{ temperature: {} }} }}
)",
                     body.imports(), classes, net.integer("width", {}),
                     net.integer("channels", 3) == 1, net.integer("flip", 1, 0) > 0, body.text(),
                     name, scores.blob, temperature);
}

}  // namespace lungo::darknet
