#include "format/prototxt.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>

#include "base/number.hpp"
#include "base/text.hpp"
#include "format/absent_layers.hpp"
#include "format/plugins.hpp"
#include "format/prototxt/expansion.hpp"
#include "format/prototxt/imports.hpp"
#include "format/prototxt/limits.hpp"
#include "format/prototxt/parser.hpp"
#include "format/prototxt/schema.hpp"
#include "format/prototxt/schema_check.hpp"
#include "format/prototxt/scope.hpp"
#include "format/prototxt/upgrade.hpp"

namespace lungo {
namespace prototxt {
namespace {

enum class Role { kNet, kSolver };

const MessageType& type_of(Role role) {
  return message_type(role == Role::kNet ? "NetParameter" : "SolverParameter");
}

// Nothing if the fields could belong to either kind of file, or belong to both.
std::optional<Role> evident_role(const Message& root) {
  const MessageType& net = type_of(Role::kNet);
  const MessageType& solver = type_of(Role::kSolver);
  const auto has_field_only_of = [&](const MessageType& one, const MessageType& other) {
    return std::any_of(root.fields.begin(), root.fields.end(), [&](const Field& field) {
      return has_field(one, field.name) && !has_field(other, field.name);
    });
  };
  const bool like_net = has_field_only_of(net, solver);
  if (like_net == has_field_only_of(solver, net)) return std::nullopt;
  return like_net ? Role::kNet : Role::kSolver;
}

Role decide_role(const Message& root, std::optional<Role> wanted) {
  const std::optional<Role> found = evident_role(root);
  if (!wanted || !found || wanted == found) return wanted.value_or(found.value_or(Role::kNet));
  const std::string& path = root.at.file->path;
  if (found == Role::kNet) {
    throw Error(fmt::format("`{}` is a net, not a solver", path),
                "give it to `--model`, or name it as `net` in a solver file");
  }
  throw Error(fmt::format("`{}` is a solver, not a net", path),
              "give it to `--solver`, or give the file that it names as `net`");
}

// Before the check, since a plugin adds to the schema.
void load_plugins_named_in(Message& root) {
  std::vector<Message*> files = inline_nets(root);
  files.insert(files.begin(), &root);
  for (const Message* message : files) {
    for (const Field* line : message->all("plugin"))
      require_allowed_plugin(line->as_text(), path_in(*line), line->at);
  }
}

// A layer that Lungo lacks often has fields that it lacks too, and the layer is the better reason.
void check_with_reasons(Message& root, Role role, bool ignore_unknown_fields) {
  try {
    check_against_schema(root, type_of(role), ignore_unknown_fields);
  } catch (const Error& error) {
    std::vector<Diagnostic> faults;
    std::set<std::string> types;
    for (const Field* layer : root.all("layer")) {
      const Field* type = layer->message ? layer->message->find("type") : nullptr;
      if (type == nullptr || !types.insert(type->text).second) continue;
      if (const auto fault = absence_of(type->text, type->at)) faults.push_back(*fault);
    }
    faults.insert(faults.end(), error.diagnostics().begin(), error.diagnostics().end());
    throw Error(faults);
  }
}

using Variables = std::map<std::string, std::string>;

// That leaves out lists, formulas, and paths, which are nobody else's business.
Variables plain_variables(const Message& root, const Settings& settings) {
  Variables variables;
  for (const auto& [name, items] : variables_in(root, "var"))
    variables[name] = items.size() == 1 ? items[0].text : "";
  for (const Settings::Setting& setting : settings.all()) {
    if (variables.contains(setting.name)) variables[setting.name] = setting.value;
  }
  std::erase_if(variables, [](const auto& variable) {
    const std::string& value = variable.second;
    const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
    return !parse_number<double>(value) &&
           (value.empty() || !std::ranges::all_of(value, is_letter));
  });
  return variables;
}

Params load(const std::shared_ptr<const SourceFile>& file, std::optional<Role> wanted,
            Settings& settings, bool ignore_unknown_fields, Variables& variables) {
  Budget text_budget(kMaxValuesRead);
  Message root = parse(file, text_budget);
  const bool plain = !uses_additions(root);
  resolve_imports(root, text_budget);
  const Role role = decide_role(root, wanted);

  variables = plain_variables(root, settings);
  if (!plain) root = expand(root, settings);
  load_plugins_named_in(root);
  for (const Message* net : role == Role::kNet ? std::vector{&root} : inline_nets(root)) {
    for (const char* form : {"layer", "layers"}) {
      const std::vector<const Field*> layers = net->all(form);
      if (layers.size() > kMaxLayers) throw too_many_layers(layers[kMaxLayers]->name_at);
    }
  }
  if (role == Role::kSolver) settings.apply_to_solver(root);

  // Upgrades may rely on a valid tree, and the second check binds the fields that they make.
  check_with_reasons(root, role, ignore_unknown_fields);
  if (role == Role::kNet ? upgrade_net(root) : upgrade_solver(root)) {
    check_against_schema(root, type_of(role), ignore_unknown_fields);
  }
  return Params(std::make_shared<Message>(std::move(root)));
}

std::shared_ptr<const SourceFile> from_disk(const std::string& path, std::string_view what) {
  auto file = read_text_file(path, what, kMaxTextBytes);
  if (file->text.find_first_not_of(" \t\n") == std::string::npos) {
    throw Error(fmt::format("{} `{}` is empty", what, path), "check that it was saved");
  }
  return file;
}

std::shared_ptr<const SourceFile> from_memory(const std::string& text, const std::string& name) {
  return std::make_shared<SourceFile>(SourceFile{name, decode_text(text)});
}

}  // namespace
}  // namespace prototxt

using prototxt::from_disk;
using prototxt::from_memory;
using prototxt::load;
using prototxt::Role;

PrototxtReader::PrototxtReader(const std::string& settings, bool ignore_unknown_fields)
    : settings_(settings), ignore_unknown_fields_(ignore_unknown_fields) {}

Params PrototxtReader::read_net(const std::string& path) {
  return load(from_disk(path, "net file"), Role::kNet, settings_, ignore_unknown_fields_,
              variables_);
}

Params PrototxtReader::read_solver(const std::string& path) {
  return load(from_disk(path, "solver file"), Role::kSolver, settings_, ignore_unknown_fields_,
              variables_);
}

Params PrototxtReader::read_net_or_solver(const std::string& path) {
  return load(from_disk(path, "prototxt file"), std::nullopt, settings_, ignore_unknown_fields_,
              variables_);
}

Params PrototxtReader::parse_net(const std::string& text, const std::string& name) {
  return load(from_memory(text, name), Role::kNet, settings_, ignore_unknown_fields_, variables_);
}

Params PrototxtReader::parse_solver(const std::string& text, const std::string& name) {
  return load(from_memory(text, name), Role::kSolver, settings_, ignore_unknown_fields_,
              variables_);
}

void PrototxtReader::require_settings_used() const {
  settings_.require_used();
}

std::vector<std::string> given_fields(const Params& params) {
  std::vector<std::string> names;
  for (const prototxt::Field& field : params.message().fields) {
    if (names.empty() || names.back() != field.name) names.push_back(field.name);
  }
  return names;
}

std::vector<std::string> block_names(const Params& net) {
  return net.message().block_names;
}

}  // namespace lungo
