// Any bytes, as a checkpoint or as its pickle, give weights and a net, or an Error with a remedy.
#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "base/log.hpp"
#include "format/pytorch/yolo_net.hpp"
#include "support/pickles.hpp"
#include "support/zip_file.hpp"

using namespace lungo;

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const auto files = test::pickle::files_of(test::pickle::small_yolo());
  std::ofstream("corpus/checkpoint/pickle") << files.begin()->second;
  std::ofstream("corpus/checkpoint/archive") << test::zip_of(files);
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  if (!pytorch::starts_like_checkpoint(bytes)) {  // Or the checksum would stop every change.
    auto files = test::pickle::files_of({});
    files.begin()->second = bytes;
    bytes = test::zip_of(files);
  }
  for (const bool as_net : {false, true}) {
    try {
      const pytorch::Checkpoint checkpoint(bytes, "input");
      if (as_net) {
        LUNGO_CHECK(!pytorch::yolo_net_in(checkpoint).class_names.empty());
        continue;
      }
      for (const StoredLayer& layer : checkpoint.weights().layers) {
        for (const StoredBlob& blob : layer.blobs)
          LUNGO_CHECK(std::ssize(blob.values) == blob.shape.count());
      }
    } catch (const Error& error) {
      LUNGO_CHECK(!error.diagnostics().front().help.empty());
    }
  }
  return 0;
}
