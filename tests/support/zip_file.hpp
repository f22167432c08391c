// A zip archive whose files are stored as they are, as `torch.save` writes it.
#pragma once

#include <map>
#include <string>

#include "base/checksum.hpp"

namespace lungo::test {

inline std::string zip_of(const std::map<std::string, std::string>& files) {
  const auto number = [](std::size_t value, std::size_t bytes) {
    return std::string(reinterpret_cast<const char*>(&value), bytes);
  };
  std::string stored;
  std::string directory;
  for (const auto& [name, bytes] : files) {
    // The version needed, the flags, the method and the time, the checksum, and then the sizes.
    const std::string header = number(20, 2) + number(0, 8) + number(checksum(bytes), 4) +
                               number(bytes.size(), 4) + number(bytes.size(), 4) +
                               number(name.size(), 4);
    directory.append("PK\1\2").append(number(20, 2)).append(header).append(10, 0);
    directory.append(number(stored.size(), 4)).append(name);
    stored.append("PK\3\4").append(header).append(name).append(bytes);
  }
  return stored + directory + "PK\5\6" + number(0, 4) + number(files.size(), 2) +
         number(files.size(), 2) + number(directory.size(), 4) + number(stored.size(), 4) +
         number(0, 2);
}

}  // namespace lungo::test
