#include "format/wrong_files.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/files.hpp"
#include "base/units.hpp"
#include "format/foreign_files.hpp"
#include "format/long_messages.hpp"
#include "proto/stored.pb.h"

namespace lungo {
namespace {

bool parse_state(const std::string& bytes, pb::SolverState& state) {
  return state.ParseFromString(bytes) && state.has_iter() && state.has_learned_net();
}

// A state starts with a number, and its path can pass for a V1 layer.
bool parse_weights(const std::string& bytes, pb::StoredNet& net) {
  return !bytes.starts_with('\x08') && net.ParseFromString(bytes) &&
         net.layer_size() + net.layers_size() > 0;
}

bool parse_blob(const std::string& bytes, pb::BlobProto& blob) {
  return blob.ParseFromString(bytes) &&
         (blob.data_size() + blob.double_data_size() > 0 || blob.has_raw_data());
}

// The file of the same snapshot with the other extension, if there is one.
std::string sibling(const std::string& path, const char* extension) {
  const std::filesystem::path other = std::filesystem::path(path).replace_extension(extension);
  std::error_code ignored;
  return std::filesystem::exists(other, ignored) ? other.string() : std::string();
}

[[noreturn]] void refuse(const std::string& path, const std::string& bytes, const char* kind,
                         std::initializer_list<int> long_fields) {
  constexpr const char* kCopyAgain = "check the path, and copy or download the file again";
  constexpr std::size_t kShortestText = 16;
  if (bytes.empty()) throw Error(fmt::format("`{}` is empty", path), kCopyAgain);
  refuse_foreign_file(path, bytes, kind);
  if (bytes.size() >= kShortestText && !looks_binary(bytes)) {
    throw Error(fmt::format("`{}` is text, not {}", path, kind),
                "a net's prototxt goes with `--model`, and a solver's with `--solver`");
  }
  Index missing = 0;
  pb::BlobProto ignored;
  read_long_message(path, long_fields, nullptr, ignored, &missing);
  if (missing > 0) {
    throw Error(fmt::format("`{}` is cut short: it has {}, and needs at least {} more", path,
                            format_bytes(std::ssize(bytes)), format_bytes(missing)),
                "copy or download the file again");
  }
  throw Error(fmt::format("`{}` is not {}, or is damaged", path, kind), kCopyAgain);
}

}  // namespace

void refuse_as_blob(const std::string& path) {
  refuse(path, read_file(path, "blob file", kMostMessageBytes), "a .binaryproto",
         {pb::BlobProto::kDataFieldNumber});
}

void refuse_as_weights(const std::string& path) {
  const std::string bytes = read_file(path, "weights file", kMostMessageBytes);
  if (pb::SolverState state; parse_state(bytes, state)) {
    const std::string weights = sibling(path, ".caffemodel");
    throw Error(fmt::format("`{}` is a solver state, not weights", path),
                fmt::format("resume from it with `--snapshot={}`, or give `--weights` {}", path,
                            weights.empty() ? "a .caffemodel" : "`" + weights + "`"));
  }
  if (pb::BlobProto blob; parse_blob(bytes, blob)) {
    throw Error(fmt::format("`{}` is a single blob, such as a mean image, not weights", path),
                "name it as `mean_file` in the net, and give `--weights` a .caffemodel");
  }
  refuse(path, bytes, "a .caffemodel",
         {pb::StoredNet::kLayerFieldNumber, pb::StoredNet::kLayersFieldNumber});
}

void refuse_as_state(const std::string& path) {
  const std::string bytes = read_file(path, "solver state", kMostMessageBytes);
  if (pb::StoredNet net; parse_weights(bytes, net)) {
    const std::string state = sibling(path, ".solverstate");
    throw Error(fmt::format("`{}` holds weights, not a solver state", path),
                fmt::format("start from it with `--weights={}`, or resume with `--snapshot={}`",
                            path, state.empty() ? "FILE.solverstate" : state));
  }
  refuse(path, bytes, "a .solverstate", {pb::SolverState::kHistoryFieldNumber});
}

}  // namespace lungo
