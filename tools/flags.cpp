#include "flags.hpp"

DEFINE_bool(ignore_unknown_fields, false, "Warn of a field that Lungo lacks, and go on without it");
DEFINE_bool(json, false, "Print the result as one JSON object");
DEFINE_string(model, "", "The net's prototxt");
DEFINE_string(out, "", "The folder to write in, or for `export` and `quantize` the file");
DEFINE_bool(overwrite, false,
            "Replace files that are in the way; training still keeps a run's own aside");
DEFINE_string(solver, "", "The solver's prototxt");
DEFINE_string(set, "",
              "Variables to change, or with --solver its fields, as name=value,name=value");
DEFINE_string(plugin, "", "Libraries of layers to load, separated by commas");
DEFINE_int32(threads, 0, "CPU threads; 0 means one for each core");
