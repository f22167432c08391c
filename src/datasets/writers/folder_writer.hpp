// What the writers of images and annotation files share.
#pragma once

#include <filesystem>
#include <set>

#include "base/signals.hpp"
#include "datasets/writers/writer.hpp"

namespace lungo::datasets {

/// Fills a folder aside, which becomes `folder` on commit. It never replaces one that holds
/// anything, since people go on labelling in these.
class FolderWriter : public DatasetWriter {
 public:
  explicit FolderWriter(const std::string& folder);
  ~FolderWriter() override;

  bool writes_files() const final { return true; }
  std::string start(const Split& split, const std::vector<Split>& splits) override;
  void put(Index position, Sample sample) final;
  void commit(const std::vector<DatabaseNotes>& notes) final;

 protected:
  /// The image is written already, as `images/<split>/<name>`.
  virtual void annotate(const std::filesystem::path& name, const Sample& sample) = 0;
  /// With the names of the classes, from the background's.
  virtual void finish(const std::vector<std::string>& names) = 0;

  /// So far. The whole of a dataset has an empty name.
  const std::vector<std::string>& splits() const { return splits_; }
  /// Without waiting for the disk, which `commit` does once for all.
  void write(const std::filesystem::path& relative, std::string_view bytes,
             bool appends = false) const;

 private:
  std::filesystem::path free_name(const Sample& sample, Index position);

  std::optional<StopDeferred> stop_;  // Once there is something to remove.
  std::filesystem::path folder_;
  std::filesystem::path aside_;
  std::vector<std::string> splits_;
  std::set<std::string> stems_;  // Of this split, with their case folded.
};

}  // namespace lungo::datasets
