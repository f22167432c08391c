// The zip archive that `torch.save` writes: a pickle, and a file for each tensor's storage.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "lungo/shape.hpp"

struct zip;

namespace lungo::pytorch {

class Archive {
 public:
  /// Throws Error, naming `path`, for one that is damaged or that has no pickle.
  Archive(std::string bytes, std::string path);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  /// A file beside the pickle. Throws Error if it is missing, damaged or longer than `most_bytes`.
  std::string read(const std::string& name, Index most_bytes) const;
  bool has(const std::string& name) const;
  Index bytes() const { return std::ssize(bytes_); }

 private:
  std::string bytes_;
  std::string path_;
  std::unique_ptr<zip, void (*)(zip*)> zip_;
  std::string folder_;
};

}  // namespace lungo::pytorch
