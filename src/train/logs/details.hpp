// What training leaves for `lungo report` beside the log. The form of these files is no promise.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lungo/shape.hpp"

namespace lungo {

/// In bytes, of a layer of the training net as it runs.
struct LayerMemory {
  std::string name;
  std::string type;
  Index weights = 0;
  Index tops = 0;
  // The activations, gradients and workspaces of all layers that are alive while this one runs.
  Index in_forward = 0;
  Index in_backward = 0;
};

struct RunDetails {
  std::string net;
  std::string device;
  Index last_iteration = 0;
  Index memory = 0;  ///< Of the whole process.
  std::vector<LayerMemory> layers;
};

struct ClassCurve {
  std::string output;
  Index label = 0;
  double overlap = 0;
  std::vector<double> precisions;
};

/// The images are JPEGs, in base64.
struct TestImage {
  std::string title;
  std::string ground_truth;
  std::string predicted;
  std::string image;       ///< A detector's has the ground truth drawn on it.
  std::string detections;  ///< Empty for a classifier.
  bool is_wrong = false;   ///< For a classifier.
};

/// Of the first test net's latest test.
struct TestDetails {
  Index iteration = 0;
  std::vector<ClassCurve> curves;
  std::vector<TestImage> images;
};

/// Each replaces its file in the folder of the logs at one stroke, or throws Error.
void write_details(const std::string& folder, const RunDetails& details);
void write_details(const std::string& folder, const TestDetails& details);

/// Nothing if the file is not there, or with a warning if it cannot be read.
std::optional<RunDetails> read_run_details(const std::string& folder);
std::optional<TestDetails> read_test_details(const std::string& folder);

}  // namespace lungo
