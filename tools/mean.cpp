// lungo mean
#include "data/mean.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "data_flags.hpp"
#include "flags.hpp"
#include "verb.hpp"

namespace lungo::tool {
namespace {

bool is_mean_file(const std::string& path) {
  try {
    return !peek_weights(path) && read_blob(path).shape.rank() >= 3;
  } catch (const Error&) {
    return false;
  }
}

// Before the long work, and so that a slip of the hand cannot replace a database or a net.
void require_place_for_mean(const std::string& path) {
  std::error_code ignored;
  if (path.ends_with(".mdb") || std::filesystem::is_directory(path, ignored)) {
    throw Error(fmt::format("`{}` is a folder or a database, and cannot be the mean file", path),
                "name a file such as `mean.binaryproto`");
  }
  require_replaceable(path, {is_mean_file, true});
  require_writable_folder(parent_folder(path), "the mean file's folder");
}

void run_mean(const Arguments& arguments) {
  const bool writes_file = arguments.size() > 1;
  if (writes_file) require_place_for_mean(arguments[1]);
  const Mean mean = compute_mean(
      arguments[0], {.per_pixel = writes_file, .gray = FLAGS_gray, .threads = FLAGS_threads});
  if (writes_file) write_blob(arguments[1], mean.pixels, {is_mean_file, true});

  if (FLAGS_json) {
    print_json({{"records", mean.records}, {"mean_values", mean.channels}});
    return;
  }
  for (const double value : mean.channels) fmt::print("mean_value: {:.6g}\n", value);
}

const RegisterVerb kMean({
    .name = "mean",
    .summary = "Prints the mean of each channel of an LMDB, and writes its mean image.",
    .synopsis = "LMDB [OUT.binaryproto]",
    .example = "lungo mean train_lmdb mean.binaryproto",
    .flags = {"gray", "threads", "overwrite", "json"},
    .min_arguments = 1,
    .max_arguments = 2,
    .run = run_mean,
});

}  // namespace
}  // namespace lungo::tool
