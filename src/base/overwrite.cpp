#include "base/overwrite.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <fstream>
#include <mutex>
#include <optional>
#include <set>
#include <tuple>

#include "lungo/error.hpp"

namespace lungo {
namespace {

// The same under every name and link. The time tells it from a later file in the same inode.
using FileId = std::tuple<dev_t, ino_t, time_t, long>;

FileId id_of(const struct stat& file) {
  return {file.st_dev, file.st_ino, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
}

struct Command {
  bool overwrite = false;
  std::set<FileId> inputs;
};

std::mutex command_mutex;
std::optional<Command> running_command;

}  // namespace

Replaces Replaces::output_marked(std::string signature) {
  return {[signature = std::move(signature)](const std::string& path) {
    return peek_file(path).find(signature) != std::string::npos;
  }};
}

Replaces Replaces::locked_file() {
  return {[](const std::string& /*path*/) { return true; }, true};
}

CommandFiles::CommandFiles(bool overwrite) {
  const std::scoped_lock lock(command_mutex);
  running_command = {overwrite};
}

CommandFiles::~CommandFiles() {
  const std::scoped_lock lock(command_mutex);
  running_command.reset();
}

void note_input(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return;
  const std::scoped_lock lock(command_mutex);
  if (running_command) running_command->inputs.insert(id_of(file));
}

bool is_input(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return false;
  const std::scoped_lock lock(command_mutex);
  return running_command && running_command->inputs.contains(id_of(file));
}

void require_replaceable(const std::string& path, const Replaces& replaces) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return;
  if (!S_ISREG(file.st_mode)) {
    throw Error(fmt::format("cannot write `{}`: it is {}", path,
                            S_ISDIR(file.st_mode) ? "a folder" : "a device or a pipe"),
                "give the name of a file");
  }
  std::string help = "choose another name, or remove that file";
  {
    const std::scoped_lock lock(command_mutex);
    if (running_command) {
      if (running_command->overwrite) return;
      help = "choose another place for the output, or pass `--overwrite` to replace it";
      if (!replaces.even_if_read && running_command->inputs.contains(id_of(file)))
        throw Error(fmt::format("writing would replace the input `{}`", path), help);
    }
  }
  if (file.st_size == 0 || (replaces.is_own && replaces.is_own(path))) return;
  throw Error(fmt::format("`{}` exists already{}", path,
                          replaces.is_own ? ", and is no earlier output of this kind" : ""),
              help);
}

std::string peek_file(const std::string& path) {
  std::string start(256, '\0');
  std::ifstream file(path, std::ios::binary);
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  return start;
}

}  // namespace lungo
