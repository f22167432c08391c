#include "scaffold/staged_data.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "data/database_writer.hpp"
#include "scaffold/run_data.hpp"

namespace lungo::scaffold {

namespace fs = std::filesystem;

StagedData::StagedData(const fs::path& run)
    : run_(run), folder_(run / ".converting"), is_new_run_(!fs::exists(run)) {
  require_writable_folder(run, "the output folder");
  const std::string name = run / "converting";
  lock_ = FileLock::try_lock(name);
  if (!lock_) {
    throw Error(
        fmt::format("{} is converting data into `{}`", FileLock::holder_of(name), run.string()),
        "wait for it, or choose another `--out`");
  }
  fs::remove_all(folder_);  // A process that was killed may have left it.
}

StagedData::~StagedData() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
  lock_.reset();
  if (is_new_run_) fs::remove(run_, ignored);  // Only if it is empty.
}

void StagedData::publish() const {
  for (const std::string& file : files()) {
    const fs::path to = run_ / file;
    fs::create_directories(to.parent_path());
    require_replaceable(to);
    if (fs::exists(folder_ / file)) {
      fs::rename(folder_ / file, to);
    } else {
      fs::remove(to);  // It would describe the old data.
    }
    sync_parent_folder(to);
  }
}

std::vector<std::string> StagedData::files() {
  std::vector<std::string> all;
  for (const char* database : {kTrainDatabase, kTestDatabase}) {
    for (const char* file : {"data.mdb", "lock.mdb", kClassNamesFile, kCategoryIdsFile,
                             kLabelMapFile, kPixelRangeFile})
      all.push_back(fs::path(database) / file);
  }
  return all;
}

}  // namespace lungo::scaffold
