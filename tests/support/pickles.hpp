// Pickles as PyTorch writes them, and a small YOLO of the known blocks in an arrangement of its
// own.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "lungo/shape.hpp"

namespace lungo::test::pickle {

/// Each of these gives the instructions that make one value.
using Code = std::string;
using Entries = std::vector<std::pair<std::string, Code>>;

Code integer(Index value);
Code real(double value);
Code text(const std::string& value);
Code tuple(const std::vector<Code>& items);
Code dict(const Entries& entries);
Code call(const std::string& module, const std::string& name, const std::vector<Code>& arguments);
/// Over the storage `0`, whose values are 0.01, 0.02 and so on. By default it is contiguous.
Code tensor(const std::vector<Index>& sizes, Index offset = 0, std::vector<Index> strides = {});
/// `type` has its Python module before it.
Code module(const std::string& type, Entries attributes, const Entries& children = {},
            const Entries& parameters = {});

/// For two classes, `cat` and `dog`, with two levels. `second` is its second module's class.
Code small_yolo(const std::string& second = "ultralytics.nn.modules.block.C2f");

/// The files of a checkpoint with this value.
std::map<std::string, std::string> files_of(const Code& value);

}  // namespace lungo::test::pickle
