// Small images and databases for the tests of this folder.
#pragma once

#include <string>
#include <vector>

#include "base/overwrite.hpp"
#include "data/database.hpp"
#include "data/database_writer.hpp"
#include "data/datum.hpp"
#include "lungo/random.hpp"
#include "support/testing.hpp"

namespace lungo::test {

inline Image noise(int width, int height, int channels, int seed = 0) {
  Image image(width, height, channels);
  Index i = 0;
  for (std::uint8_t& value : image.pixels) value = Random(seed).below(i++, 256);
  return image;
}

inline std::string integer_bytes(std::uint32_t value, int size, bool big_endian = false) {
  std::string bytes;
  for (int i = 0; i < size; ++i) {
    bytes += static_cast<char>(value >> 8 * (big_endian ? size - 1 - i : i));
  }
  return bytes;
}

inline Datum encoded(std::string file, int label = 0) {
  return {.bytes = std::move(file), .label = label, .encoded = true};
}

inline std::string write_records(const std::string& path, const std::vector<std::string>& records) {
  const CommandFiles replacing(/*overwrite*/ true);
  DatabaseWriter writer(path);
  Index i = 0;
  for (const std::string& record : records) writer.put(record_key(i++, 1, ""), record);
  writer.commit();
  return path;
}

inline std::string write_datums(const std::string& path, const std::vector<Datum>& datums) {
  std::vector<std::string> records;
  records.reserve(datums.size());
  for (const Datum& datum : datums) records.push_back(serialize(datum));
  return write_records(path, records);
}

}  // namespace lungo::test
