#include "scaffold/template_file.hpp"

#include <fmt/core.h>

#include <cmath>
#include <filesystem>

#include "base/number.hpp"
#include "base/text.hpp"

namespace lungo::scaffold {
namespace {

constexpr Index kMostBytes = 1 << 20;
constexpr std::string_view kVariables = "\nvar {";
constexpr std::string_view kImport = "\nimport: \"";
constexpr std::string_view kBlocks = "../blocks/";

std::size_t end_of_value(const std::string& text, std::size_t at) {
  if (at < text.size() && text[at] == '[') {
    while ((at = text.find_first_of("\"#]", at)) != std::string::npos && text[at] != ']')
      at = text[at] == '#' ? text.find('\n', at) : end_of_value(text, at);
    return at == std::string::npos ? at : at + 1;
  }
  if (at >= text.size() || text[at] != '"') return text.find_first_of(" \t\n}", at);
  for (++at; at < text.size(); at += text[at] == '\\' ? 2 : 1) {
    if (text[at] == '"') return at + 1;
  }
  return std::string::npos;
}

}  // namespace

TemplateFile::TemplateFile(std::string text) : text_(std::move(text)) {
  const std::string zoo_import = fmt::format("{}{}", kImport, kBlocks);
  for (std::size_t at = 0; (at = text_.find(zoo_import, at)) != std::string::npos;)
    text_.erase(at + kImport.size(), kBlocks.find('/') + 1);
}

TemplateFile TemplateFile::read(const std::string& path) {
  return TemplateFile(read_text_file(path, "model file", kMostBytes)->text);
}

std::vector<TemplateFile::Variable> TemplateFile::scan() const {
  std::vector<Variable> found;
  std::size_t at = text_.find(kVariables);
  if (at == std::string::npos) return found;
  at += kVariables.size();
  while ((at = text_.find_first_not_of(" \t\n", at)) != std::string::npos && text_[at] != '}') {
    if (text_[at] == '#') {
      at = text_.find('\n', at);
      continue;
    }
    const std::size_t colon = text_.find(':', at);
    const std::size_t start = text_.find_first_not_of(' ', colon + 1);
    const std::size_t end = end_of_value(text_, start);
    if (colon == std::string::npos || end == std::string::npos) break;
    found.push_back({text_.substr(at, colon - at), start, end - start});
    at = end;
  }
  return found;
}

std::optional<TemplateFile::Variable> TemplateFile::find(const std::string& variable) const {
  for (const Variable& each : scan()) {
    if (each.name == variable) return each;
  }
  return std::nullopt;
}

std::vector<std::string> TemplateFile::variables() const {
  std::vector<std::string> names;
  for (const Variable& each : scan()) names.push_back(each.name);
  return names;
}

std::optional<std::string> TemplateFile::value(const std::string& variable) const {
  const std::optional<Variable> found = find(variable);
  return found ? std::optional(text_.substr(found->start, found->length)) : std::nullopt;
}

std::optional<double> TemplateFile::number(const std::string& variable) const {
  return parse_number<double>(value(variable).value_or(""));
}

void TemplateFile::set(const std::string& variable, const std::string& literal) {
  if (const std::optional<Variable> found = find(variable))
    text_.replace(found->start, found->length, literal);
}

void TemplateFile::declare(const std::string& variable) {
  const std::size_t at = text_.find(kVariables);
  if (at != std::string::npos && !has(variable))
    text_.insert(at + kVariables.size(), fmt::format(" {}: 0 ", variable));
}

void TemplateFile::set_line(const std::string& start, const std::string& rest) {
  const std::size_t at = text_.find('\n' + start);
  if (at == std::string::npos) {
    return append(fmt::format("{}{}{}\n", text_.ends_with('\n') ? "" : "\n", start, rest));
  }
  const std::size_t from = at + 1 + start.size();
  text_.replace(from, text_.find('\n', from) - from, rest);
}

std::string TemplateFile::rest_of_line(const std::string& start) const {
  const std::size_t at = ('\n' + text_).find('\n' + start);
  if (at == std::string::npos) return {};
  return text_.substr(at + start.size(), text_.find('\n', at) - at - start.size());
}

std::string TemplateFile::net_name() const {
  const std::string rest = rest_of_line("name: \"");
  return rest.substr(0, rest.find('"'));
}

void TemplateFile::add_imports(const std::string& folder, const std::string& within,
                               std::map<std::string, std::string>& texts) const {
  namespace fs = std::filesystem;
  for (std::size_t at = 0; (at = text_.find(kImport, at)) != std::string::npos;) {
    at += kImport.size();
    const fs::path path =
        (fs::path(within) / text_.substr(at, text_.find('"', at) - at)).lexically_normal();
    // Any other is found in the zoo or by its whole path, wherever the importer is.
    if (path.is_absolute() || path.string().starts_with("..") || texts.contains(path) ||
        !fs::exists(folder / path))
      continue;
    const TemplateFile imported = read(folder / path);
    texts[path] = imported.text();
    imported.add_imports(folder, path.parent_path(), texts);
  }
}

std::map<std::string, std::string> TemplateFile::imports(const std::string& folder) const {
  std::map<std::string, std::string> texts;
  add_imports(folder, "", texts);
  return texts;
}

std::string literal_for(const std::string& value) {
  if (value.starts_with('[') && value.ends_with(']')) {
    std::string list;
    for (const std::string& item : split_list(value.substr(1, value.size() - 2)))
      list.append(list.empty() ? "" : ", ").append(literal_for(item));
    return fmt::format("[{}]", list);
  }
  const bool is_number = std::isfinite(parse_number<double>(value).value_or(NAN));
  return is_number || value == "true" || value == "false" ? value : string_literal(value);
}

std::string string_literal(const std::string& text) {
  std::string literal = "\"";
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (text.compare(i, 2, "${") == 0) literal += '$';
    if (byte == '"' || byte == '\\') literal += '\\';
    literal += byte < ' ' ? fmt::format("\\{:03o}", byte) : std::string(1, text[i]);
  }
  return literal + '"';
}

std::string path_literal(const std::string& path, const std::string& folder) {
  namespace fs = std::filesystem;
  if (fs::path(path).is_absolute()) return string_literal(path);
  const std::string relative =
      string_literal(fs::proximate(fs::absolute(path), fs::absolute(folder)));
  return fmt::format("\"${{here}}/{}", relative.substr(1));
}

}  // namespace lungo::scaffold
