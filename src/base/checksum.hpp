// CRC-32, which tells a damaged file from a whole one.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace lungo {

/// Of the values, and of those that gave `before`.
std::uint32_t checksum(std::span<const float> values, std::uint32_t before);
std::uint32_t checksum(std::string_view bytes, std::uint32_t before = 0);
std::uint32_t checksum_of_file(const std::string& path, std::string_view what);

}  // namespace lungo
