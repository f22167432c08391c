// TensorBoard's event files, which are checksummed records one after another.
#pragma once

#include "train/logs/entry.hpp"

namespace lungo {

/// TensorBoard reads the files that have this in their names, in the order of those names.
constexpr const char* kEventsPrefix = "events.out.tfevents.";

/// The start of a file. It makes a running TensorBoard forget what earlier files have told it.
std::string first_events(double time);

/// A record with the entry's scalars.
std::string event_of(const LogEntry& entry);

}  // namespace lungo
