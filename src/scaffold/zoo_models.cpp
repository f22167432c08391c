#include "scaffold/zoo_models.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "format/zoo.hpp"

namespace lungo::scaffold {

std::string required_zoo() {
  const std::optional<std::string> zoo = zoo_folder();
  if (!zoo) throw Error("the zoo is not beside this copy of Lungo", "install Lungo again");
  return *zoo;
}

std::vector<ZooModel> zoo_models() {
  constexpr Index kMostBytes = 1 << 20;
  std::vector<ZooModel> models;
  for (const auto& entry : std::filesystem::directory_iterator(required_zoo())) {
    const std::filesystem::path net = entry.path() / "net.prototxt";
    if (!std::filesystem::exists(net)) continue;
    const std::string text = read_text_file(net, "model file", kMostBytes)->text;
    const std::size_t start = text.find_first_not_of("# ");
    models.push_back(
        {entry.path().filename(), entry.path(), text.substr(start, text.find('\n') - start)});
  }
  std::sort(models.begin(), models.end(),
            [](const ZooModel& a, const ZooModel& b) { return a.name < b.name; });
  return models;
}

bool is_zoo_model(const std::string& name) {
  return std::ranges::count(zoo_models(), name, &ZooModel::name) > 0;
}

ZooModel zoo_model(const std::string& name) {
  std::vector<std::string> names;
  for (const ZooModel& model : zoo_models()) {
    if (model.name == name) return model;
    names.push_back(model.name);
  }
  throw Error(fmt::format("the zoo has no model `{}`", visible(name)),
              suggest(name, names, "`lungo new` lists them"));
}

}  // namespace lungo::scaffold
