// A file of the zoo whose variables are being given new values, with its comments kept.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace lungo::scaffold {

/// It relies on the zoo's own way of writing: the variables are in the first `var { }` that starts
/// a line, and `import` starts a line too.
class TemplateFile {
 public:
  /// Its imports of the zoo's blocks become those of a folder that has its own.
  explicit TemplateFile(std::string text);
  static TemplateFile read(const std::string& path);

  bool has(const std::string& variable) const { return find(variable).has_value(); }
  /// As written, if the file has the variable.
  std::optional<std::string> value(const std::string& variable) const;
  std::optional<double> number(const std::string& variable) const;
  std::vector<std::string> variables() const;

  /// Does nothing if the file lacks the variable. `literal` is prototxt.
  void set(const std::string& variable, const std::string& literal);
  /// Declares a variable of a file that it imports, so that `set` reaches it.
  void declare(const std::string& variable);
  /// Replaces the line that starts with `start`, or adds one.
  void set_line(const std::string& start, const std::string& rest);
  void append(const std::string& lines) { text_ += lines; }

  /// What follows `start` on the first line that starts so, if any does.
  std::string rest_of_line(const std::string& start) const;
  std::string net_name() const;
  /// The texts of what it imports, and of what they do, by their paths from `folder`.
  std::map<std::string, std::string> imports(const std::string& folder) const;
  const std::string& text() const { return text_; }

 private:
  struct Variable {
    std::string name;
    std::size_t start = 0;  // Of the value.
    std::size_t length = 0;
  };
  std::vector<Variable> scan() const;
  std::optional<Variable> find(const std::string& variable) const;
  void add_imports(const std::string& folder, const std::string& within,
                   std::map<std::string, std::string>& texts) const;

  std::string text_;
};

/// A prototxt string that reads back as `text`, whatever is in it.
std::string string_literal(const std::string& text);
/// The same for a value of --set, which may be a number or a truth value.
std::string literal_for(const std::string& value);
/// The same for a path, which is written from `folder` so that the two can be moved together.
std::string path_literal(const std::string& path, const std::string& folder);

}  // namespace lungo::scaffold
