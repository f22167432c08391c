// The formats, one to a file, and what their readers share.
#pragma once

#include <string>
#include <vector>

#include "data/image_list.hpp"
#include "data/sources/source.hpp"

namespace lungo::sources {

/// Of the copies that `lungo predict` draws on, which are no data.
constexpr const char* kDrawnSuffix = ".drawn.jpg";

SourceFormat mnist_format();
SourceFormat cifar10_format();
SourceFormat cifar100_format();
SourceFormat list_format();
SourceFormat folders_format();
SourceFormat voc_format();
SourceFormat coco_format();
SourceFormat labelme_format();
SourceFormat yolo_format();
SourceFormat pairs_format();

bool is_folder(const std::string& path);

struct FolderEntry {
  std::string name;
  bool is_folder = false;
};

/// Sorted by name, without hidden files, drawn copies and what file managers leave behind.
std::vector<FolderEntry> entries_in(const std::string& folder);
std::vector<std::string> names_in(const std::string& folder);

/// The folders such as `train` that hold a folder for each class.
std::vector<std::string> class_folder_splits(const std::string& path);

/// Whether `options` asks for the training split of a folder, and not for the test split.
bool wants_training_split(const SourceOptions& options);

/// Throws Error if `options` names a split, since its path is a single file.
void refuse_split_of_file(const SourceOptions& options);

/// One name on each line of a text file.
std::vector<std::string> read_class_names(const std::string& path);

/// Throws Error, in the form that faults.hpp describes.
std::string read_picture_file(const std::string& path);

/// Warns "3 <noun>s <fault>, such as `path`", unless there are no paths.
void warn_of(const std::vector<std::string>& paths, std::string_view noun, std::string_view fault,
             const std::string& help = {});

/// Pictures that are a file each.
class PictureFiles : public Source {
 public:
  /// `list` is the file that names them, if one does.
  explicit PictureFiles(std::vector<LabelledFile> files, std::string list = {})
      : files_(std::move(files)), list_(std::move(list)) {}

  Index size() const override { return static_cast<Index>(files_.size()); }
  Datum read(Index i) const override;
  std::string describe(Index i) const override;
  std::string name(Index i) const override { return files_[i].name; }
  std::vector<std::string> missing_files() const override;

 private:
  std::vector<LabelledFile> files_;
  std::string list_;
};

}  // namespace lungo::sources
