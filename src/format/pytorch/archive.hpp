// The zip archive that `torch.save` writes: a pickle, and a file for each tensor's storage.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "lungo/shape.hpp"

namespace lungo::pytorch {

class Archive {
 public:
  virtual ~Archive() = default;

  /// A file beside the pickle. Throws Error if it is missing, damaged or longer than `most_bytes`.
  virtual std::string read(const std::string& name, Index most_bytes) const = 0;
  virtual bool has(const std::string& name) const = 0;
  virtual Index bytes() const = 0;
};

/// Throws Error, naming `path`, for one that is damaged or that has no pickle.
std::unique_ptr<const Archive> open_archive(std::string bytes, std::string path);

}  // namespace lungo::pytorch
