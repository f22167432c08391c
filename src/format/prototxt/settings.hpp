// What --set changes.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "format/prototxt/tree.hpp"

namespace lungo::prototxt {

class Settings {
 public:
  struct Setting {
    std::string name;
    std::string value;
    Location at;  ///< Of the value, in the flag's text.
    bool is_list = false;
    bool used = false;

    Items fields() const;
  };

  /// Takes "a=1,b=x,c=[2,3]".
  explicit Settings(const std::string& text);

  const std::vector<Setting>& all() const { return settings_; }

  /// The last setting of a variable that a file declares, or null.
  const Setting* for_variable(const std::string& name);

  /// Puts into the solver each setting that names one of its fields and no variable.
  void apply_to_solver(Message& solver);

  /// Throws Error for the settings that neither of the above has used.
  void require_used() const;

 private:
  std::vector<Setting> settings_;
  std::set<std::string> variables_;
  bool saw_solver_ = false;
};

}  // namespace lungo::prototxt
