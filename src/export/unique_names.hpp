// Names for what an export adds, which keep clear of the user's.
#pragma once

#include <set>
#include <string>

namespace lungo::deploy {

class UniqueNames {
 public:
  /// `wish` if that is free, or else with a number after it.
  std::string take(const std::string& wish) {
    std::string name = wish;
    for (int copy = 2; !taken_.insert(name).second; ++copy)
      name = wish + "_" + std::to_string(copy);
    return name;
  }

 private:
  std::set<std::string> taken_;
};

}  // namespace lungo::deploy
