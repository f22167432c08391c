#include "scaffold/zoo_models.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "format/zoo.hpp"
#include "scaffold/template_file.hpp"

namespace lungo::scaffold {
namespace {

void add_family(const ZooModel& family, const TemplateFile& net, std::vector<ZooModel>& models) {
  std::string scales = net.value("scales").value_or("");
  std::erase_if(scales, [](char c) { return c == '[' || c == ']' || c == '"'; });
  for (const std::string& scale : scales.empty() ? std::vector{scales} : split_list(scales)) {
    ZooModel model = family;
    model.name += scale;
    if (!scale.empty()) model.variables["scale"] = scale;
    if (net.value("masks") == "false") {
      model.variables["masks"] = "false";
      models.push_back(model);
      model.name += "-seg";
      model.variables["masks"] = "true";
    }
    models.push_back(model);
  }
}

}  // namespace

std::string required_zoo() {
  const std::optional<std::string> zoo = zoo_folder();
  if (!zoo) throw Error("the zoo is not beside this copy of Lungo", "install Lungo again");
  return *zoo;
}

std::vector<ZooModel> zoo_models() {
  std::vector<ZooModel> models;
  for (const auto& entry : std::filesystem::directory_iterator(required_zoo())) {
    const std::filesystem::path net = entry.path() / "net.prototxt";
    if (!std::filesystem::exists(net)) continue;
    const TemplateFile file = TemplateFile::read(net);
    add_family({entry.path().filename(), entry.path(), file.net_name(), file.rest_of_line("# ")},
               file, models);
  }
  std::ranges::stable_sort(models, {}, &ZooModel::folder);
  return models;
}

std::optional<ZooModel> zoo_model_of_net(const std::string& net_name,
                                         const NamedValues& variables) {
  const auto differs = [&](const auto& own) {
    return variables.contains(own.first) && variables.at(own.first) != own.second;
  };
  for (const ZooModel& model : zoo_models()) {
    if (model.net_name == net_name && std::ranges::none_of(model.variables, differs)) return model;
  }
  return std::nullopt;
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
