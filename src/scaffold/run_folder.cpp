#include "scaffold/run_folder.hpp"

#include <algorithm>
#include <filesystem>

#include "base/files.hpp"

namespace lungo::scaffold {

void require_room(const std::string& folder, const Texts& texts,
                  const std::vector<std::string>& others) {
  require_creatable_folder(folder, "the output folder");
  // Backwards, so that the net or the solver is named, and not one of their blocks.
  for (auto text = texts.rbegin(); text != texts.rend(); ++text)
    require_replaceable(std::filesystem::path(folder) / text->first);
  for (const std::string& name : others) require_replaceable(std::filesystem::path(folder) / name);
}

void write_texts(const std::string& folder, const Texts& texts) {
  for (const auto& [name, text] : texts) {
    const std::string path = std::filesystem::path(folder) / name;
    require_writable_folder(parent_folder(path), "the output folder");
    write_file(path, text);
  }
}

StoredWeights loaded_layers(const Model& model, const MatchedWeights& matched) {
  const Graph& graph = model.net().graph();
  StoredWeights stored{.net_name = graph.name, .by_lungo = true};
  for (const LayerWeights& layer : graph.layers) {
    if (std::ranges::count(matched.report.loaded, layer.name) == 0) continue;
    stored.layers.push_back({layer.name, layer.type, {}});
    for (std::size_t i = 0; i < layer.weights.size(); ++i)
      stored.layers.back().blobs.push_back({layer.shapes[i], matched.values.at(layer.weights[i])});
  }
  return stored;
}

}  // namespace lungo::scaffold
