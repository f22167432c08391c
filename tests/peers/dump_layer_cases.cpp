// Writes every layer case into a folder, for compare_layers_with_caffe.py: NAME.prototxt, and
// NAME.given, NAME.plain and NAME.optimised, which are weights files with a layer for each array.
#include <filesystem>
#include <iostream>

#include "base/files.hpp"
#include "format/stored_files.hpp"
#include "verify/trial.hpp"

namespace lungo::verify {
namespace {

constexpr std::uint64_t kSeed = 3;

void write_arrays(const std::string& path, const Arrays& arrays) {
  StoredWeights file;
  for (const auto& [name, array] : arrays) {
    file.layers.push_back({name, "", {{array.shape, array.values}}});
  }
  write_weights(path, file);
}

void dump(const LayerCase& layer, const std::string& folder) {
  const std::string stem = folder + "/" + layer.name;
  std::filesystem::create_directories(parent_folder(stem));
  const Specimen specimen = specimen_of(layer);
  const std::string phase = layer.phase == Phase::kTrain ? "TRAIN" : "TEST";
  write_file(stem + ".prototxt", "state { phase: " + phase + " }\n" + specimen.prototxt());

  const auto plain = open_cpu({.optimize = false});
  Trial trial(specimen, *plain, false, kSeed);
  write_arrays(stem + ".given", trial.given());
  write_arrays(stem + ".plain", trial.run());
  write_arrays(stem + ".optimised", run_case(layer, *open_cpu({}), true, kSeed));
}

}  // namespace
}  // namespace lungo::verify

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: dump_layer_cases FOLDER\n";
    return 2;
  }
  try {
    for (const auto& layer : lungo::layer_cases()) lungo::verify::dump(layer, argv[1]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
