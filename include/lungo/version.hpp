// The build reads the version from here. A plugin loads only into the version it was built for.
#pragma once

#define LUNGO_VERSION "0.2.0"
