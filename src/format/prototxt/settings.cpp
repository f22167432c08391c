#include "format/prototxt/settings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/spelling.hpp"
#include "base/text.hpp"
#include "format/prototxt/schema.hpp"

namespace lungo::prototxt {
namespace {

// People copy values from prototxt, quotes and all.
std::string_view unquoted(std::string_view text) {
  const bool quoted = text.size() >= 2 && text.front() == text.back() &&
                      (text.front() == '"' || text.front() == '\'');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

}  // namespace

Settings::Settings(const std::string& text) {
  const auto flag = std::make_shared<SourceFile>(SourceFile{"--set", text});
  const auto place_of = [&](std::string_view part) {
    return Location{flag, 1, static_cast<int>(part.data() - text.data()) + 1};
  };
  for (std::size_t start = 0; start < text.size();) {
    std::size_t end = std::min(text.find(',', start), text.size());
    const std::size_t open = text.find_first_not_of(" \t", text.find('=', start) + 1);
    if (open < end && text[open] == '[' && text.find(']', open) != std::string::npos)
      end = std::min(text.find(',', text.find(']', open)), text.size());
    const std::string_view item = trimmed(std::string_view(text).substr(start, end - start));
    start = end + 1;
    if (item.empty()) continue;
    const std::size_t equals = item.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      throw Error(place_of(item), fmt::format("`--set` takes name=value, not `{}`", item),
                  "write `--set=classes=3,widths=[16,32]`; only a list can hold a comma");
    }
    const std::string_view value = trimmed(item.substr(equals + 1));
    settings_.push_back({std::string(trimmed(item.substr(0, equals))), std::string(unquoted(value)),
                         place_of(unquoted(value)),
                         value.starts_with('[') && value.ends_with(']')});
  }
}

Items Settings::Setting::fields() const {
  if (!is_list) return {make_field(name, Kind::kComputed, value, at)};
  Items items;
  for (const std::string& item : split_list(value.substr(1, value.size() - 2)))
    items.push_back(make_field(name, Kind::kComputed, std::string(unquoted(item)), at));
  if (items.empty()) throw Error(at, "this list is empty", "give it at least one item");
  return items;
}

const Settings::Setting* Settings::for_variable(const std::string& name) {
  variables_.insert(name);
  const Setting* last = nullptr;
  for (Setting& setting : settings_) {
    if (setting.name != name) continue;
    setting.used = true;
    last = &setting;
  }
  return last;
}

void Settings::apply_to_solver(Message& solver) {
  saw_solver_ = true;
  const MessageType& type = message_type("SolverParameter");
  std::set<std::string> replaced;
  for (Setting& setting : settings_) {
    if (variables_.contains(setting.name) || !has_scalar_field(type, setting.name)) continue;
    // The settings of a repeated field add up, and together replace the file's values.
    if (replaced.insert(setting.name).second || !has_repeated_field(type, setting.name)) {
      solver.take(setting.name);
    }
    std::ranges::move(setting.fields(), std::back_inserter(solver.fields));
    setting.used = true;
  }
}

void Settings::require_used() const {
  const std::vector<std::string> variables(variables_.begin(), variables_.end());
  std::vector<std::string> names = variables;
  const MessageType& solver = message_type("SolverParameter");
  for (const std::string& name : field_names(solver)) {
    if (saw_solver_ && has_scalar_field(solver, name)) names.push_back(name);
  }
  const std::string otherwise = variables.empty()
                                    ? "declare it in the file, as in `var { classes: 10 }`"
                                    : "the variables are " + quoted_list(variables, "and");
  std::vector<Diagnostic> faults;
  for (const Setting& setting : settings_) {
    if (setting.used) continue;
    faults.push_back({fmt::format("`--set` names `{}`, which is no variable{}", setting.name,
                                  saw_solver_ ? " and no field of a solver" : ""),
                      {},
                      {},
                      suggest(setting.name, names, otherwise)});
  }
  if (!faults.empty()) throw Error(faults);
}

}  // namespace lungo::prototxt
