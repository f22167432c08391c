// Labelled images that are a file each.
#pragma once

#include <string>
#include <vector>

#include "data/image_list.hpp"
#include "data/source.hpp"

namespace lungo {

/// Throws Error, in the form that faults.hpp describes.
std::string read_image_file(const std::string& path);

class ImageFiles final : public Source {
 public:
  /// `list` is the file that names them, if one does.
  explicit ImageFiles(std::vector<LabelledFile> files, std::string list = {})
      : files_(std::move(files)), list_(std::move(list)) {}

  Index size() const override { return static_cast<Index>(files_.size()); }
  Datum read(Index i) const override;
  int label(Index i) const override { return files_[i].label; }
  std::string describe(Index i) const override;
  std::string file(Index i) const override { return files_[i].path; }
  std::string name(Index i) const override { return files_[i].name; }
  std::vector<std::string> missing_files() const override;

 private:
  std::vector<LabelledFile> files_;
  std::string list_;
};

}  // namespace lungo
